"""For each exercise, slips that a learner might make, as edits to its solution."""

# The course's slips end with a few words that their hint must have.
SLIPS = {
    "find_odd_samples": [
        ("Counter(shapes).most_common(1)[0]", "shapes[0], 0", "sample 0"),
        ("usual, _ =", "usual =", "Every sample"),
        ("[0].shape", "[0].shape[1:]", "whole shapes"),
        ("shape != usual", "shape != usaul", "Did you mean `usual`"),
    ],
    "load_snapshot": [('.convert("RGB")', "", "channels"), ("[96, 128]", "96", "both sides")],
    "multi_hot_collate": [
        ("features, tags = zip(*batch)", "features, tags = batch[0], batch[0]", ""),
        ("len(batch), 5", "len(batch), 6", "5 tags"),
        ("5)", "5, dtype=torch.int64)", "dtype"),
        ("[row, own_tags]", "[:, own_tags]", "Row i"),
    ],
    "to_sample": [
        ('str(record["path"])', 'record["path"]', "Path"),
        ('torch.tensor(record["color"])', 'record["color"]', "transposed"),
        ('.get("weight", 1.0)', '["weight"]', "Not every record"),
        ('torch.tensor(record.get("weight", 1.0))', 'record.get("weight", 1.0)', "float64"),
    ],
    "resize_pair": [
        ("(64, 64)", "64", "shorter side"),
        ("(64, 64)", "64, 64", "tuple"),
        ("tv_tensors.Mask(mask)", "mask", "Wrap"),
        ("tv_tensors.Mask", "tv_tensors.Image", "blended"),
    ],
    "letterbox_with_boxes": [
        (" + torch.tensor([left, top, left, top])", "", "margin"),
        ("boxes * scale", "boxes", "wrong size"),
        ("letterbox(image, 64)", "TF.resize(image, [64, 64])", "one scale"),
    ],
    "random_crop_pair": [
        ("pad_if_needed=True, ", "", "smaller"),
        ("Mask: 255", "Mask: 0", "fill="),
        ("(image), tv", "(image)), crop(tv", "one call"),
    ],
    "crop_detection": [
        (", v2.SanitizeBoundingBoxes()", "", "Sanitize"),
        ('target["labels"]', "labels", "label"),
        ('{"boxes": boxes, "labels": labels}', "boxes, labels", "dict"),
        ("image.shape[1:]", "(32, 32)", "canvas_size"),
    ],
    "unet_collate": [
        (", value=255", "", "255"),
        ("math.ceil", "math.floor", "Round"),
        ("(image, height", "(image[0], height", "axis of size 3 is missing"),
    ],
    "predict_masks": [
        ("[:height, :width]", "", "Slice"),
        (".argmax(dim=1)", "", "argmax"),
        ("dim=1", "dim=0", "argmax"),
    ],
    "yolo_collate": [
        ("(labels, index)", "(labels, 0)", "Column 0"),
        ("[:, None]", "", "column"),
        ("torch.cat(rows)", "torch.stack(rows)", ""),
    ],
    "move_batch": [
        (" if torch.is_tensor(value) else value", "", "Not every value"),
        ("key: move(value)", "key: value", "every tensor"),
    ],
    "bucket_by_width": [
        (" + list(buckets.values())", "", "not full"),
        ("// 12", "// 100", "narrower"),
        ("// 12", "// 1", "wider"),
        ("list(buckets.values())", "[buckets.values()]", "one by one"),
    ],
    "read_in_order": [
        ("list(WidthBuckets(widths, 32))", "WidthBuckets(widths, 32)", "each loop"),
        ("WidthBuckets(widths, 32)", "WidthBuckets(torch.ones(len(widths)), 32)", "similar width"),
    ],
    "tagging_collate": [
        ("-100", "0", "-100"),
        ("), mask, tags", "), ~mask, tags", "Invert"),
        ("), mask, tags", "), pad_sequence(tokens, True) != 0, tags", "real token too"),
        ("(tokens, batch_first=True)", "(tokens)", "batch_first"),
    ],
    "summarize": [
        (", src_key_padding_mask=~length_mask(lengths)", "", "Attention is reading"),
        ("~", "", "Invert"),
        ("masked_mean(outputs, lengths)", "outputs.mean(dim=1)", "real frames only"),
    ],
    "load_pages": [
        ("ImageOps.exif_transpose(file)", "file", "exif_transpose"),
        ("Image.alpha_composite(paper, image)", "image", "transparent"),
        ("except OSError", "except KeyError", "cut short"),
        (" / 255", "", "255"),
    ],
    "cut_lines": [
        ("[20, width]", "20", "both numbers"),
        ("page[:, y1", "page[0, y1", ""),
        ("[20, width]", "[20, x2 - x1]", "same factor"),
    ],
    "collate_lines": [
        ("images.lengths", "images.sizes", "extra axis"),
        ("images.lengths, targets, lengths", "lengths, targets, images.lengths", "pixels"),
    ],
    "train_step": [
        ("/ count", "/ len(part[0])", "all parts together"),
        ("    optimizer.zero_grad()\n", "", "zero_grad"),
        ("    optimizer.step()", "        optimizer.step()", "Step once"),
    ],
    "read_receipts": [
        ("in receipts.items()}", "in receipts.items() if lines}", "blank"),
        ("texts[name][row]", "texts[name][-1 - row]", "file and row"),
        ("batch_size=32", "batch_size=1", "batches of 32"),
    ],
    "restore_boxes": [
        ("boxes - shift) * scale", "boxes * scale - shift)"),
        ("[left, top]", "[top, left]"),
    ],
    "mean_over_samples": [
        ("(totals / mask.sum(dim=1)).mean()", "totals.sum() / mask.sum()"),
        ("losses.masked_fill(~mask, 0)", "(losses * mask)"),
    ],
    "masked_log": [
        ("values.masked_fill(~mask, 1).log()", "torch.where(mask, values.log(), 0)"),
        ("values.masked_fill(~mask, 1).log()", "(values + 1e-9).log() * mask"),
    ],
    "heaviest_batch": [
        ("len(batch) * max", "max"),
        ("len(batch) * max", "sum"),
    ],
    "mend_image": [("image.dtype == torch.uint8", "image.max() > 1"), ("[:3]", "")],
    "answer_collate": [
        ("[-100] * len(prompt)", "prompt", "under the prompt"),
        ("torch.ones_like(row)", "(row != END).long()", "real token"),
        ("padding_value=-100", "padding_value=END", "the padding"),
    ],
    "full_blocks": [(" - size + 1", ""), (" + 1", ""), ("[*document, end]", "document")],
    "audit": [("> 1", "== 2"), ("range(count) if times[i] == 0", "times if times[i] == 0")],
    "graph_collate": [
        ("+= len(nodes)", "= len(nodes)", "all the nodes"),
        ("+= len(nodes)", "+= len(edges.unique())", "no edge"),
        ("shifted, dim=1", "shifted", "axis 1"),
    ],
    "attention_pool": [
        (".masked_fill(~mask, -torch.inf).softmax(dim=1)", ".softmax(dim=1) * mask", "too late"),
        ("-torch.inf", "0", "-torch.inf"),
    ],
}
