"""For each exercise, slips that a learner might make, as edits to its solution."""

SLIPS = {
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
    "count_shapes": [
        ("(len(batch), size)", "size"),
        ("choice >= longest", "choice > longest"),
    ],
    "differing_axes": [
        ("second))", "second), 1)"),
        ("a != b", "a < b"),
        ("[axis for", "[a for"),
    ],
    "odd_ones": [
        ("image.shape", "image.numel()"),
        ("!= usual", "!= shapes[0]"),
        ("image.shape", "image.shape[1:]"),
    ],
    "untranspose": [
        ("dim=1", "dim=0"),
        ("stack(positions, dim=1)", "cat(positions).view(-1, len(positions))"),
    ],
    "multi_hot": [
        ("vector[labels] = 1", "for label in labels: vector[label] += 1"),
        ("zeros(classes)", "zeros(classes, dtype=torch.int64)"),
    ],
    "resized_size": [
        ("return ", "return None if height == width else "),
        ("min(", "max("),
        ("min(height, width)", "height"),
    ],
    "resize_xywh": [("[x, y, x, y]", "[y, x, y, x]"), ("[x, y, x, y]", "[x, y, 1, 1]")],
    "crop_pair": [
        ("height - size + 1", "max(1, height - size)"),
        ("mask[rows, columns]", "mask[:size, :size]"),
    ],
    "crop_boxes": [
        ("labels[keep]", "labels"),
        ("[left, top, left, top]", "[top, left, top, left]"),
        (" & ", " | "),
    ],
    "unpad": [
        ("(height, width) in", "(width, height) in"),
        ("[:, :height, :width]", "[:height, :width]"),
    ],
    "masked_max": [("-torch.inf", "-10"), ("-torch.inf", "-1e9"), ("~mask", "mask")],
    "collate_tagged": [
        ('torch.tensor(fields["label"])', 'fields["label"]'),
        ("{**fields,", '{**fields, "tags": sum(fields["tags"], []),'),
    ],
    "split_boxes": [("range(batch_size)", "rows[:, 0].unique()"), (", 1:]", "]")],
    "orientation_batches": [
        ("height > width", "height >= width"),
        ("grouped(upright", "grouped(sizes"),
    ],
    "restore_order": [
        ("torch.cat(outputs)", "torch.cat([o[: len(plan[0])] for o in outputs])"),
        ("order.argsort()", "order"),
        ("[order.argsort()]", ""),
    ],
    "last_frames": [("lengths - 1", "-1"), ("torch.arange(len(outputs))", ":")],
    "pad_left": [
        (', padding_side="left"', ""),
        ("torch.arange(tokens.shape[1]) >= starts[:, None]", "tokens != value"),
    ],
    "combined_loss": [
        ("(losses * counts).sum() / counts.sum()", "losses.mean()"),
        ("counts.sum()", "len(counts)"),
    ],
    "masked_standardise": [
        ("(features - mean) * mask", "features - mean"),
        ("(features * mask).sum", "features.sum"),
    ],
    "rank_weight": [(" / len(counts)", ""), ("sum(counts) / len(counts)", "max(counts)")],
    "count_bytes": [("batch.nbytes", "4 * batch.numel()"), ("list | tuple", "list")],
    "mend_image": [("image.dtype == torch.uint8", "image.max() > 1"), ("[:3]", "")],
    "clashing_samples": [("order[start],", "order[0],"), ("step *", "(step - 1) *")],
    "clear_winner": [("min(runs) >", "max(runs) >"), ("if all(", "if any(")],
    "positions_from": [(" - 1", ""), (" * mask", "")],
    "full_blocks": [(" - size + 1", ""), (" + 1", ""), ("[*document, end]", "document")],
    "audit": [("> 1", "== 2"), ("range(count) if times[i] == 0", "times if times[i] == 0")],
    "resume_point": [("done < length", "done <= length"), ("-= length", "-= lengths[0]")],
    "frame_indices": [("2 * part + 1", "2 * part"), ("* length", "* (length - 1)")],
    "join_edges": [("+= count", "= count"), ("+= count", "+= len(pairs.unique())")],
    "relative_gap": [("alone).abs()", "alone)"), ("alone.abs().max()", "alone.max()")],
    "masked_softmax": [("-torch.inf", "-1e9"), ("-torch.inf", "0")],
    "pixels_computed": [
        ("(max(sides) for sides in zip(*batch))", "max(batch)"),
        ("height + -height % multiple", "height + multiple - height % multiple"),
    ],
}
