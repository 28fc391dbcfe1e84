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
        ("corners - offset) * scale", "corners * scale - offset)"),
        ("[left, top]", "[top, left]"),
    ],
    "in_dataset_order": [
        ("[by_index[index] for index in sorted(by_index)]", "list(by_index.values())"),
        ("sorted(by_index)", "sorted(index for pairs in per_rank for index, _ in pairs)"),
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
    "combined_loss": [
        ("(losses * counts).sum() / counts.sum()", "losses.mean()"),
        ("counts.sum()", "len(counts)"),
    ],
    "masked_standardise": [
        ("(features - mean) * mask", "features - mean"),
        ("(features * mask).sum", "features.sum"),
    ],
    "mend_image": [("image.dtype == torch.uint8", "image.max() > 1"), ("[:3]", "")],
    "clashing_samples": [("order[start],", "order[0],"), ("step *", "(step - 1) *")],
    "positions_from": [(" - 1", ""), (" * mask", "")],
    "full_blocks": [(" - size + 1", ""), (" + 1", ""), ("[*document, end]", "document")],
    "audit": [("> 1", "== 2"), ("range(count) if times[i] == 0", "times if times[i] == 0")],
    "frame_indices": [("2 * part + 1", "2 * part"), ("* length", "* (length - 1)")],
    "join_edges": [("+= count", "= count"), ("+= count", "+= len(pairs.unique())")],
    "relative_gap": [("alone).abs()", "alone)"), ("alone.abs().max()", "alone.max()")],
    "masked_softmax": [("-torch.inf", "-1e9"), ("-torch.inf", "0")],
}
