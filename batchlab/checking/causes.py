"""For the module in which a batch first differs, the likely cause and the change to make."""

import re
from typing import NamedTuple

from torch import nn

LESSON = "guides/batch_size_changes_my_results.ipynb#"
LOSSES = "guides/losses_and_gradients.ipynb#"


class Cause(NamedTuple):
    kind: str  # "random", "samples" or "padding"; "left" is padding at the start
    classes: str  # a pattern for the name of the module's class, or of one that it derives from
    text: str
    section: str


# The first that applies is taken.
CAUSES = [
    Cause("random", "Drop|Stochastic",
          "It is random, as dropout is in training mode. Call model.eval().",
          "Dropout-and-BatchNorm-in-train-mode"),
    Cause("random", "",
          "It is random: the same sample gives another result each time. Call model.eval(), and "
          "look for a dropout that ignores the mode, or for noise or sampling.",
          "Dropout-and-BatchNorm-in-train-mode"),
    Cause("samples", "BatchNorm",
          "BatchNorm is taking its statistics across the samples, as it does in training mode. "
          "Call model.eval(), and keep track_running_stats on.",
          "Dropout-and-BatchNorm-in-train-mode"),
    Cause("samples", "RNNBase|Attention|Transformer",
          "Other samples affect this one: it probably reads along the batch axis as if that were "
          "time. Check batch_first.", "Softmax-on-the-wrong-axis"),
    Cause("samples", "",
          "Other samples, or its place among them, affect this one. Look for a softmax, a mean, "
          "a reshape or an index along the batch axis, or a sort that is not undone.",
          "Softmax-on-the-wrong-axis"),
    Cause("padding", "RNNBase",
          "It reads the padding as if it were data. Pack the batch with pack_padded_sequence.",
          "A-missing-attention-mask"),
    Cause("left", "Embed|Pos",
          "Left padding has shifted the positions. Count them from the mask, as position_ids, or "
          "pad on the right.", "Left-padding-shifts-the-positions"),
    Cause("padding", "Embeddings$|Pos",
          "Its position embeddings probably depend on the padded size, as when they are stretched "
          "to fit the image. A mask cannot undo that. Use batches of one shape.",
          "Left-padding-shifts-the-positions"),
    Cause("padding", "Attention|Attn|Softmax|Transformer(En|De)coder",
          "It attends to the padding. Pass the padding mask, as booleans, and check whether True "
          "means use or ignore.", "A-missing-attention-mask"),
    Cause("padding", "Norm",
          "This normalisation counts the padding in its statistics, and takes no mask. Use batches "
          "of one shape, or one sample at a time.", "GroupNorm-and-InstanceNorm-count-the-padding"),
    Cause("padding", "Adaptive|Global|Pool(ing|er)$",
          "It pools over the padding too. Take a masked mean or maximum over each sample's own "
          "region.", "Mean-pooling-counts-the-padding"),
    Cause("padding", "Conv|Pool|Upsample|Pad",
          "At the edge of a sample, it also reads the padding next to it. Alone, the sample has "
          "no such padding. Use batches of one shape, or one sample at a time. Zeros in the "
          "padding help only if you put them back before every convolution and pooling layer. A "
          "pretrained model's mask argument does not do that.", "Convolutions-read-the-padding"),
    Cause("left", "",
          "With left padding, the usual cause is positions that count the padding: pass "
          "position_ids made from the mask. Otherwise look for a mean or pooling with no mask, or "
          "for the first position being read.", "Left-padding-shifts-the-positions"),
    Cause("padding", "",
          "The padding is being used. Look for a mean, a sum, a maximum, a softmax or pooling with "
          "no mask, a flip, or the last position being read in place of the last real one.",
          "Mean-pooling-counts-the-padding"),
]  # fmt: skip


CHANGED_BY_COLLATE = Cause(
    "padding",
    "",
    "The collate function gives this sample other values when it is in a batch. If it normalises, "
    "do that to each sample before padding (for wav2vec2, pass return_attention_mask=True to the "
    "feature extractor). Also look for a resize to the batch's size, or for a random step.",
    "GroupNorm-and-InstanceNorm-count-the-padding",
)
NAN_IN_THE_PADDING = Cause(
    "padding",
    "",
    "It is only in the padding, but backward spreads it to the weights. The usual cause is a row "
    "of attention in which every position is masked. Let each position attend to itself.",
    "NaN-in-attention-from-a-fully-masked-row",
)
NAN_IN_THE_GRADIENT = Cause(
    "padding",
    "",
    "Look for a log, a square root or a division that is applied to the padding, and masked "
    "afterwards. Fill the padding with a safe value, such as 1, before that step.",
    "A-finite-loss-with-NaN-gradients",
)


def look_up(kind: str, is_left: bool, module: nn.Module | None) -> Cause:
    names = [base.__name__ for base in type(module).__mro__]
    kinds = (kind, "left") if kind == "padding" and is_left else (kind,)
    return next(
        c for c in CAUSES if c.kind in kinds and any(re.search(c.classes, n) for n in names)
    )
