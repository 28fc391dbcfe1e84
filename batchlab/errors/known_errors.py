"""The errors that `explain` knows. The site's error index is made from the same table."""

from typing import NamedTuple

# Where a traceback shows that an error was raised: in a collate function, elsewhere in a loader,
# in a loss, in a model or a checkpoint, or in other code. With no traceback, it is unknown.
ANYWHERE = ("collating", "loading", "loss", "elsewhere", "script", "unknown")
COLLATING = ("collating",)
NOT_ELSEWHERE = ("collating", "loading", "script", "unknown")


class KnownError(NamedTuple):
    anchor: str  # its address in the error index, which people link to
    family: str
    example: str
    pattern: str
    meaning: str
    lesson: str
    places: tuple[str, ...] = ANYWHERE
    # The first whose pattern matches adds its sentence, with the groups, and may name a section.
    details: tuple[tuple[str, str, str], ...] = ()
    says_where: bool = False  # whether the answer names the function and line that raised it


FAMILIES = {
    "stack-size": "Samples of different shapes",
    "list-length": "Lists of different lengths",
    "unbatchable-type": "Values that cannot be batched",
    "missing-key": "A missing key",
    "collate-fn-misuse": ("A mistake in a collate function, or in how it is passed"),
    "worker-pickle": "Workers that cannot start",
    "list-to-device": "Moving a list to a device",
    "list-in-model": "A list where a tensor is wanted",
    "ignore-value": "An ignore value that is not ignored",
    "sampler-arguments": "Sampler arguments",
    "model-shape": "Look-alikes from inside a model",
    "dtype": "Mixed dtypes",
    "strides": "Flipped arrays",
    "memory": "Out of memory, or out of open files",
    "compile": "Compiling and exporting",
    "gather": "Gathering from several processes",
    "nan": "NaN",
    "image-tokens": "Image tokens",
}

_READING = "01_reproduce_the_errors.ipynb#"
_COLLATE = "02_default_collate.ipynb#"
_CUSTOM = "06_custom_collate.ipynb#"
_FORUM = "guides/forum_questions.ipynb#"
_SPAWN = "guides/workers_and_devices.ipynb#Fork-and-spawn"
_TEXT = "guides/hugging_face.ipynb#"
_MEMORY = "guides/memory_and_speed.ipynb#"
_EXPORT = _MEMORY + "Export-a-model-that-takes-any-size"
_LOSSES = "guides/losses_and_gradients.ipynb#"
_CHANNELS = "03_resize.ipynb#Convert-grayscale-and-RGBA-images-to-RGB"
_SQUASH = "03_resize.ipynb#Squash-or-letterbox"
_IGNORE = "05_padding.ipynb#Pad-segmentation-masks-and-use-ignore_index"
_U_NET = "05_padding.ipynb#A-U-Net-needs-a-multiple"
_DYNAMIC = "05_padding.ipynb#Dynamic-padding"
_A_LIST = (
    "A collate function that keeps unequal samples apart gives a list, and most models and losses "
    "take one tensor. Pad the list into one, with a mask, or run its entries one at a time. If the "
    "dataset returns a plain list, return a tensor. Only torchvision's detectors take lists."
)
_MASK_FIRST = (
    "Take real = labels != 255, or != -100 if you pad with that. Set the other labels to 0 for "
    "that call, and leave those positions out of the result."
)
_ONE_ARGUMENT = (
    "A collate function takes one argument, the list of samples, and the loader calls it for you. "
    "Give any other settings with functools.partial."
)

# The first that matches is taken.
KNOWN_ERRORS = [
    KnownError(
        "stack-expects-equal-size", "stack-size",
        "RuntimeError: stack expects each tensor to be equal size, but got [3, 300, 451] at "
        "entry 0 and [3, 400, 600] at entry 1",
        r"stack expects each tensor to be equal size",
        "Two samples of one batch have different shapes, and a batch is one tensor.",
        _READING + "Count-every-shape", ("collating", "script", "unknown"), says_where=True,
    ),
    KnownError(
        "stack-inside-a-dataset", "stack-size",
        "RuntimeError: stack expects each tensor to be equal size",
        r"stack expects each tensor to be equal size",
        "A stack failed while the data was loading. If the dataset stacks the parts of one sample, "
        "such as its frames, give those parts one shape first.",
        _READING + "Count-every-shape", ("loading",), says_where=True,
    ),
    KnownError(
        "stack-inside-a-model", "model-shape",
        "RuntimeError: stack expects each tensor to be equal size",
        r"stack expects each tensor to be equal size",
        "The loader made its batch, so the samples are not at fault. Your model or loss stacked "
        "tensors of different shapes. Print their shapes there, then pad them or keep a list.",
        "08_sequences.ipynb#Pad-with-pad_sequence", ("loss", "elsewhere"), says_where=True,
    ),
    KnownError(
        "storage-not-resizable", "stack-size",
        "RuntimeError: Trying to resize storage that is not resizable",
        r"trying to resize storage that is not resizable",
        "A worker got samples of different shapes, with a larger one first. Photos need Resize "
        "with two numbers, boxes a list, and sequences padding. To see which field it is, count "
        "the shapes as the code below does, or set num_workers=0.",
        _READING + "The-same-bug-with-another-message",
    ),
    KnownError(
        "must-match-except-in-dimension-0", "stack-size",
        "RuntimeError: invalid argument 0: Sizes of tensors must match except in dimension 0. "
        "Got 341 and 256 in dimension 3",
        r"must match except in dimension 0\W+got",
        "This is how old versions of PyTorch say that samples of one batch have different shapes.",
        _SQUASH,
        details=(
            (r"\b([1-4]) and ([1-4]) in dimension 1\b",
             "If they are images, one has {} channels and another has {}. Open each with "
             '.convert("RGB").', _CHANNELS),
            (r"(\d+) and (\d+) in dimension 1\b", (
                "One has a length of {}, and another of {}. Pad each batch."
            ),
             "08_sequences.ipynb#Pad-with-pad_sequence"),
            (r"(\d+) and (\d+) in dimension 2\b",
             "If they are images, their heights are {} and {}. Resize them with two numbers.", ""),
            (r"(\d+) and (\d+) in dimension 3\b",
             "If they are images, their widths are {} and {}. Resize them with two numbers.", ""),
        ),
    ),
    KnownError(
        "inconsistent-tensor-sizes", "stack-size",
        "RuntimeError: inconsistent tensor sizes",
        r"inconsistent tensor sizes|invalid argument 0: tensors must have same number of dim",
        "This is how the oldest versions of PyTorch say that samples have different shapes. If "
        "they are images, resize them with two numbers.",
        _SQUASH, NOT_ELSEWHERE,
    ),
    KnownError(
        "arrays-must-have-same-shape", "stack-size",
        "ValueError: all input arrays must have the same shape",
        r"all input arrays must have the same shape",
        "NumPy's stack was given samples of different shapes, and a batch is one array.",
        _READING + "Count-every-shape",
    ),
    KnownError(
        "all-shapes-must-be-equal", "stack-size",
        "AssertionError: all shapes must be equal in collation, got {(3, 30, 45), (3, 40, 60)}",
        r"all shapes must be equal",
        "webdataset's batched() stacked samples of different shapes. Map them to one shape before "
        "it, or give it a collation_fn.",
        _READING + "Count-every-shape",
    ),
    KnownError(
        "collate-joins-unequal-tensors", "stack-size",
        "RuntimeError: The size of tensor a (13) must match the size of tensor b (12) at "
        "non-singleton dimension 1",
        r"must match (except in dimension|the (existing )?size)|same number of dimensions"
        r"|could not broadcast input array",
        "A collate function joined tensors that differ along an axis that it does not pad.",
        _DYNAMIC, COLLATING,
    ),
    KnownError(
        "normalize-meets-other-channels", "stack-size",
        "RuntimeError: The size of tensor a (4) must match the size of tensor b (3) at "
        "non-singleton dimension 0",
        r"tensor a \([24]\) must match the size of tensor b \(3\) at non-singleton dimension 0"
        r"|output with shape \[1, \d+, \d+\] doesn't match the broadcast shape \[3,",
        "Normalize has three means, but the image does not have three channels. An RGBA file has "
        '4, and a grayscale one has 1. Open each file with .convert("RGB").',
        "guides/forum_questions.ipynb#Normalize-fails-on-one-file",
    ),
    KnownError(
        "crop-larger-than-image", "stack-size",
        "ValueError: Required crop size (224, 224) is larger than input image size (180, 240)",
        r"crop size.{0,40} is larger than|crop size .{0,40}exceeds image",
        "An image is smaller than the crop. Resize it first, or pass pad_if_needed=True.",
        "04_crop.ipynb#RandomCrop-and-images-smaller-than-the-crop",
    ),
    KnownError(
        "each-element-in-list", "list-length",
        "RuntimeError: each element in list of batch should be of equal size",
        r"each element in list of batch should be of equal size",
        "A list in your samples, such as labels or annotations, differs in length between them.",
        _COLLATE + "Lists-of-different-lengths-fail",
    ),
    KnownError(
        "unable-to-create-tensor", "list-length",
        "ValueError: Unable to create tensor, you should probably activate truncation and/or "
        "padding with 'padding=True' 'truncation=True' to have batched tensors with the same "
        "length.",
        r"unable to create tensor|activate truncation and/or padding",
        "A tokenizer or a collator could not make a tensor of one column.",
        _TEXT + "Unable-to-create-tensor",
        details=(
            (r"features \((input_ids|attention_mask|token_type_ids) in",
             "It is {}, which is not padded. Pad in the collator, with DataCollatorWithPadding, or "
             "pass padding=True where a whole batch is tokenized.", ""),
            (r"features \((\w*(?:label|tag)\w*) in",
             "It is {}. If there is a label for each token, pad them with -100, as "
             "DataCollatorForTokenClassification and DataCollatorForSeq2Seq do with a column "
             "called labels. If the labels are strings, map them to numbers.",
             _TEXT + "Pad-the-labels-for-token-classification"),
            (r"features \((.{1,80}?) in this case",
             "It is {}, which the collator does not pad, so turning padding on will not help. If "
             "the model does not take it, as with raw text, drop it with remove_columns.",
             _TEXT + "DataCollatorWithPadding-fails-on-the-text-column"),
        ),
    ),
    KnownError(
        "no-padding-token", "list-length",
        "ValueError: Asking to pad but the tokenizer does not have a padding token.",
        r"tokenizer does not have a padding token",
        "Set tokenizer.pad_token = tokenizer.eos_token, and check that the real end token keeps "
        "its label.",
        _TEXT + "The-model-never-stops-generating",
    ),
    KnownError(
        "expected-sequence-of-length", "list-length",
        "ValueError: expected sequence of length 12 at dim 1 (got 31)",
        r"expected sequence of length \d+ at dim",
        "Lists of different lengths were made into one tensor. Pad them in the collator.",
        _TEXT + "Unable-to-create-tensor",
    ),
    KnownError(
        "inhomogeneous-shape", "list-length",
        "ValueError: setting an array element with a sequence. The requested array has an "
        "inhomogeneous shape after 1 dimensions.",
        r"array has an inhomogeneous shape",
        "NumPy was asked for one array of lists or arrays that differ in length. Pad them first, "
        "or keep them in a list.",
        "08_sequences.ipynb#Pad-with-pad_sequence", NOT_ELSEWHERE,
    ),
    KnownError(
        "batch-must-contain-tensors", "unbatchable-type",
        "TypeError: default_collate: batch must contain tensors, numpy arrays, numbers, dicts or "
        "lists; found <class 'PIL.Image.Image'>",
        r"batch must contain tensors",
        "A sample holds a value that default_collate has no rule for.",
        _COLLATE + "Rebuild-default_collate",
        details=(
            (r"found .{0,8}PIL", "It is a PIL image. Add v2.ToImage() or ToTensor().", ""),
            (r"found .{0,8}NoneType", (
                "It is None. Return a default value, or drop the sample."
            ),
            ""),
            (r"found .{0,30}Path", "It is a path. Return str(path).", ""),
            (r"found (?:object|<U\d)", "It is an array of objects or text, as a table of mixed "
             "columns gives. Use .astype(np.float32) on the numbers.",
             _FORUM + "Found-object-or-found-a-dataset"),
            (r"found .{0,8}torch_geometric", "It is a graph. Use "
            "torch_geometric.loader.DataLoader.",
             "guides/beyond_photos.ipynb#Graphs"),
            (r"found <class '([\w.]{0,80}(?:[Dd]ata[Ss]et|Subset|Folder)\w{0,40})'",
             "It is {}, so the loader got a list of datasets. Join them with ConcatDataset.",
             _FORUM + "Found-object-or-found-a-dataset"),
            (r"found <(?:class|type) '([\w.]{1,80})", "It is {}. Return tensors or a dict.", ""),
        ),
    ),
    KnownError(
        "expected-tensor-as-element", "unbatchable-type",
        "TypeError: expected Tensor as element 1 in argument 0, but got NoneType",
        r"expected tensor as element \d+|has no attribute 'numel'",
        "A field is a tensor in the batch's first sample, and something else in a later one.",
        _COLLATE + "Rebuild-default_collate", NOT_ELSEWHERE,
        ((r"NoneType", "Here it is None. Find why, or leave such samples out.",
          _FORUM + "Dropping-samples-that-will-not-load"),
         (r"", "Return one type from every branch of the dataset.", "")),
    ),
    KnownError(
        "none-in-a-batch", "unbatchable-type",
        "TypeError: 'NoneType' object is not subscriptable",
        r"NoneType'?\b(?!'? object is not callable)",
        "A sample, or a part of one, is None. The loader does not skip those.",
        _FORUM + "Dropping-samples-that-will-not-load", COLLATING,
    ),
    KnownError(
        "numbers-among-other-types", "unbatchable-type",
        "TypeError: new(): invalid data type 'str'",
        r"invalid data type|too many dimensions 'str'|must be real number|could not infer dtype"
        r"|cannot be interpreted as an integer|can't convert np\.ndarray of type",
        "A field is a number in the batch's first sample, and something else in a later one.",
        _COLLATE + "Rebuild-default_collate", COLLATING,
    ),
    KnownError(
        "key-error", "missing-key",
        "KeyError: 'weight'",
        r"KeyError: (?!Caught|\d)",
        "The batch's first sample has a key that a later one lacks. Give every sample every key.",
        _COLLATE + "Three-silent-bugs", COLLATING,
        ((r"KeyError: ('.{1,80}?')", "Here it is {}.", ""),),
    ),
    KnownError(
        "zip-object-is-not-callable", "collate-fn-misuse",
        "TypeError: 'zip' object is not callable",
        r"'zip' object is not callable",
        "The loader was given the result of your collate function. Pass its name, with no "
        "parentheses.",
        _CUSTOM + "Three-broken-versions",
    ),
    KnownError(
        "object-is-not-callable", "collate-fn-misuse",
        "TypeError: 'tuple' object is not callable",
        r"object is not callable",
        "collate_fn is not a function. Pass the function's name, with no parentheses.",
        _CUSTOM + "Three-broken-versions", COLLATING,
    ),
    KnownError(
        "collate-fn-arguments", "collate-fn-misuse",
        "TypeError: collate_fn() missing 1 required positional argument: 'batch'",
        r"collat[\w.]{0,60}\(\) (missing|takes|got)"
        r"|missing 1 required positional argument: 'batch'",
        _ONE_ARGUMENT,
        _CUSTOM + "Three-broken-versions",
    ),
    KnownError(
        "positional-arguments", "collate-fn-misuse",
        "TypeError: pad_batch() missing 1 required positional argument: 'size'",
        r"positional argument",
        _ONE_ARGUMENT,
        _CUSTOM + "Three-broken-versions", COLLATING,
    ),
    KnownError(
        "too-many-values-to-unpack", "collate-fn-misuse",
        "ValueError: too many values to unpack (expected 2)",
        r"values to unpack|indices must be integers|KeyError: \d"
        r"|'list' object has no attribute '(items|keys|shape|size)'",
        "The collate function misreads its argument, which is a list of samples. "
        "Regroup them by field with zip(*batch).",
        _CUSTOM + "Three-broken-versions", COLLATING,
    ),
    KnownError(
        "cant-pickle", "worker-pickle",
        "AttributeError: Can't pickle local object 'main.<locals>.<lambda>'",
        r"can't pickle|can't get local object|cannot pickle|cannot be pickled",
        "On Windows and macOS, each worker is a new (spawned) process. It gets a copy of the "
        "dataset and the collate function, made by pickle. Pickle cannot copy a lambda, a nested "
        "function or an open file. Use functions from the top level of a .py file, with "
        "functools.partial. Open files when they are first needed.",
        _SPAWN, NOT_ELSEWHERE,
    ),
    KnownError(
        "cant-get-attribute", "worker-pickle",
        "AttributeError: Can't get attribute 'MyDataset' on <module '__main__' (built-in)>",
        r"can't get attribute|module '__main__' has no attribute",
        "A spawned worker cannot import a class or function that a notebook's cell defined. "
        "Move it into a file.",
        _SPAWN, NOT_ELSEWHERE,
    ),
    KnownError(
        "bootstrapping-phase", "worker-pickle",
        "RuntimeError: An attempt has been made to start a new process before the current process "
        "has finished its bootstrapping phase.",
        r"attempt has been made to start a new process",
        'Each spawned worker imports your script. Put the loop under if __name__ == "__main__".',
        _SPAWN,
    ),
    KnownError(
        "worker-exited-unexpectedly", "worker-pickle",
        "RuntimeError: DataLoader worker (pid(s) 1234) exited unexpectedly",
        r"DataLoader worker \(pid\(s\) [\d, ]+\) exited unexpectedly",
        "A worker died. In a notebook on Windows or macOS, it usually could not import a class "
        "from a cell. Elsewhere it may have run out of memory. Set num_workers=0 to find out.",
        _SPAWN, NOT_ELSEWHERE,
    ),
    KnownError(
        "list-has-no-attribute-to", "list-to-device",
        "AttributeError: 'list' object has no attribute 'to'",
        r"'(list|tuple|dict|str)' object has no attribute '(to|cuda)'",
        "That part of the batch is not a tensor. Call .to() on each tensor inside it.",
        _CUSTOM + "Move-a-list-batch-to-the-GPU",
    ),
    KnownError(
        "only-one-element-tensors", "list-to-device",
        "ValueError: only one element tensors can be converted to Python scalars",
        r"ValueError: only one element tensors can be converted",
        "torch.tensor was given a list of tensors. Keep the list, and call .to() on each tensor.",
        _CUSTOM + "Move-a-list-batch-to-the-GPU",
    ),
    KnownError(
        "list-has-no-attribute-shape", "list-in-model",
        "AttributeError: 'list' object has no attribute 'shape'",
        r"'(list|tuple)' object has no attribute '(shape|size|dim|ndim|dtype|device|view|reshape"
        r"|permute|transpose|(un)?squeeze|flatten|float|long|half|type|mean|sum|numel|contiguous"
        r"|detach|cpu|numpy)'",
        _A_LIST, _DYNAMIC,
    ),
    KnownError(
        "must-be-tensor-not-list", "list-in-model",
        "TypeError: linear(): argument 'input' (position 1) must be Tensor, not list",
        r"must be Tensor, not (list|tuple)|invalid combination of arguments - got \((list|tuple)\b",
        _A_LIST, _DYNAMIC,
    ),
    KnownError(
        "list-indices-must-be-integers", "list-in-model",
        "TypeError: list indices must be integers or slices, not tuple",
        r"(list|tuple) indices must be integers or slices, not tuple"
        r"|unsupported operand type\(s\) for [-/]=?: "
        r"('(list|tuple)' and|'Tensor' and '(list|tuple)')",
        "A list was used as if it were a tensor. If it is a field of your batch: " + _A_LIST,
        _DYNAMIC, ("loss", "elsewhere", "script", "unknown"),
    ),
    KnownError(
        "target-is-out-of-bounds", "ignore-value",
        "IndexError: Target 255 is out of bounds.",
        r"Target -?\d+ is out of bounds|t >= 0 && (cur_targe)?t < n_classes",
        "The loss got a label that is none of the model's classes. If it marks padding, as 255 "
        "and -1 often do, pass that number as ignore_index. If it is a real class, number the "
        "classes from 0, and give the model an output for each. A mask saved as 0 and 255 has "
        "two real classes: use mask // 255.",
        _IGNORE,
        details=((r"Target (-\d+|255) is", "To ignore this one, pass ignore_index={}.", ""),),
    ),
    KnownError(
        "class-values-must-be-smaller", "ignore-value",
        "RuntimeError: Class values must be smaller than num_classes.",
        r"class values must be (smaller than num_classes|non-negative)",
        "one_hot got a label outside its classes, as in a Dice loss on padded masks. It has no "
        "ignore_index. " + _MASK_FIRST,
        _LOSSES + "Dice-loss-with-ignore_index",
    ),
    KnownError(
        "index-255-is-out-of-bounds", "ignore-value",
        "RuntimeError: index 255 is out of bounds for dimension 1 with size 21",
        r"index (255|-100) is out of bounds for (dimension|axis)"
        r"|index -1 is out of bounds for dimension \d+ with size [1-9]"
        r"|bincount only supports 1-d non-negative",
        "If these are padded labels, their ignore value was used as an index, as in gather, "
        "scatter or a confusion matrix. " + _MASK_FIRST,
        _IGNORE,
    ),
    KnownError(
        "target-between-0-and-1", "ignore-value",
        "RuntimeError: all elements of target should be between 0 and 1",
        r"all elements of target should be between 0 and 1|target_val >= zero && target_val <= one"
        r"|more unique values in target than|detected the following values in target",
        "A binary loss or a metric got a target that is none of its classes. If that is padding, "
        "give it only the real positions: outputs[real] and targets[real]. If the masks were "
        "saved as 0 and 255, divide them by 255.",
        _IGNORE,
    ),
    KnownError(
        "index-out-of-range-in-self", "ignore-value",
        "IndexError: index out of range in self",
        r"index out of range in self",
        "An embedding got a number that is not in its table. If you pad with -100, that is for "
        "labels only: pad the inputs with the pad token, and replace -100 before labels go into "
        "a decoder. Otherwise a token was added without resize_token_embeddings, or the text is "
        "longer than the model's positions.",
        _TEXT + "Pad-the-labels-for-token-classification",
    ),
    KnownError(
        "integral-type-conversion", "ignore-value",
        "OverflowError: out of range integral type conversion attempted",
        r"out of range integral type conversion|can't convert negative int to unsigned"
        r"|piece id is out of range|number too small to fit in target type",
        "A tokenizer was asked to decode a number that is no token, usually the -100 that pads "
        "labels and gathered predictions. First replace it: "
        "np.where(ids == -100, tokenizer.pad_token_id, ids).",
        _TEXT + "Decoding-fails-on-ignored-labels",
    ),
    KnownError(
        "lightning-cannot-inject-a-sampler", "sampler-arguments",
        "TypeError: Lightning can't inject a (distributed) sampler into your batch sampler",
        r"can't inject a \(distributed\) sampler|inject a modified sampler|if lightning passed it",
        "Lightning tried to build your batch sampler again. Set use_distributed_sampler=False, "
        "and share the batches among the ranks in your sampler. That does not help with predict, "
        "which always builds the sampler again. For that, call trainer.predict(model, "
        "iter(loader)).",
        "guides/multiple_gpus.ipynb#Lightning-replaces-the-sampler",
    ),
    KnownError(
        "stream-takes-no-sampler", "sampler-arguments",
        "ValueError: DataLoader with IterableDataset: expected unspecified batch_sampler option",
        r"IterableDataset: expected unspecified",
        "A stream has no indices, so it takes no sampler and no shuffle. To shuffle or group its "
        "samples, collect some in a list (a buffer) first.",
        "guides/beyond_photos.ipynb#Bucket-a-stream-through-a-buffer",
    ),
    KnownError(
        "mutually-exclusive", "sampler-arguments",
        "ValueError: batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, "
        "and drop_last",
        r"(sampler|batch_size=None).{0,80}mutually exclusive",
        "Two of the DataLoader's arguments decide the same thing, as a batch sampler and "
        "batch_size do. Leave out those that the message names last.",
        "guides/forum_questions.ipynb#Batch-sampler-bugs",
    ),
    KnownError(
        "cat-in-dimension-0", "stack-size",
        "RuntimeError: Sizes of tensors must match except in dimension 0. Expected size 12 but got "
        "size 31 for tensor number 1 in the list.",
        r"must match except in dimension 0",
        "A torch.cat joined tensors that differ along a later axis. If it is in a collate "
        "function, the samples differ in size or length: pad them first. If it is in the model or "
        "the loop, two results differ. The line above the error in the traceback shows where it "
        "is.",
        _DYNAMIC, ("loading", "script", "unknown"),
    ),
    KnownError(
        "must-match-except-in-dimension-1", "model-shape",
        "RuntimeError: Sizes of tensors must match except in dimension 1. Expected size 45 but got "
        "size 44 for tensor number 1 in the list.",
        r"must match except in dimension"
        r"|size of tensor a \(\d+\) must match.{0,60} dimension [2-4]\b",  # a height or a width
        "Tensors of different sizes were joined. In a model, as at a U-Net's skip connection, pad "
        "the input to a multiple of its stride. In a collate function, pad the samples first.",
        _U_NET, ("elsewhere", "script", "unknown"),
    ),
    KnownError(
        "sizes-do-not-broadcast", "model-shape",
        "RuntimeError: The size of tensor a (10) must match the size of tensor b (32) at "
        "non-singleton dimension 1",
        r"size of tensor a \(\d+\) must match",
        "This is probably not batching: one operation got two tensors of different shapes. Print "
        "both shapes. A loss such as MSELoss needs a target with the output's shape, and class "
        "numbers need CrossEntropyLoss. In preds == labels, both must cover the same samples.",
        _FORUM + "The-last-batch-is-short", ("loss", "elsewhere", "script", "unknown"),
        says_where=True,
    ),
    KnownError(
        "sides-must-be-divisible", "model-shape",
        "RuntimeError: Wrong input shape height=375, width=500. Expected image height and width "
        "divisible by 32.",
        r"(height|width).{0,60}divisible by",
        "The batch is valid, but the model halves it several times. Pad the images to the multiple "
        "that the message names.",
        _U_NET,
    ),
    KnownError(
        "image-size-does-not-match-model", "model-shape",
        "ValueError: Input image size (300*400) doesn't match model (224*224).",
        r"input (image size|height|width) \(.{1,20}\) doesn't match model"
        r"|wrong image (height|width)",
        "The batch is valid, but a vision transformer takes the one size that it was trained on. "
        "Resize and crop to it, or pass interpolate_pos_encoding=True where the model has that.",
        "04_crop.ipynb#Resize-and-then-center-crop",
        details=((r"(?:match model \(|Expected )(\d+)", "This one takes {} pixels a side.", ""),),
    ),
    KnownError(
        "input-and-target-batch-sizes", "model-shape",
        "ValueError: Expected input batch_size (28) to match target batch_size (24).",
        r"expected input batch_size \(\d+\) to match target",
        "The loss got more or fewer outputs than labels. With a label for each token, pad the "
        "labels to the inputs' length, with -100. With images, a view(-1, n) may have got an "
        "input of another size.",
        _TEXT + "Pad-the-labels-for-token-classification",
    ),
    KnownError(
        "mat1-and-mat2", "model-shape",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (16x784 and 400x120)",
        r"mat1 and mat2 shapes cannot|size mismatch, m1|mat1 dim 1 must match mat2"
        r"|shape '\[-?\d+, -?\d+\]' is invalid for input",
        "The loader is not at fault: a linear layer or a view() expects inputs of another size.",
        "guides/batch_size_changes_my_results.ipynb#A-network-that-takes-any-input-size",
    ),
    KnownError(
        "expected-input-channels", "model-shape",
        "RuntimeError: Given groups=1, weight of size [64, 3, 7, 7], expected "
        "input[8, 1, 224, 224] to have 3 channels, but got 1 channels instead",
        r"expected input ?\[[\d, ]+\] to have \d+ channels",
        "The batch does not have the number of channels that the model takes. If the images are "
        'grayscale or RGBA, use .convert("RGB"). If their channels come last, use v2.ToImage().',
        _CHANNELS,
    ),
    KnownError(
        "expected-3d-or-4d-input", "model-shape",
        "RuntimeError: Expected 3D (unbatched) or 4D (batched) input to conv2d, but got input of "
        "size: [8, 1, 3, 224, 224]",
        r"\(batched\) input to conv|dimensional input for \d-dimensional weight",
        "The batch has too many axes, or too few. The loader adds the batch axis, so an image "
        "should leave the dataset as (channels, height, width).",
        _COLLATE + "From-indices-to-a-batch",
    ),
    KnownError(
        "input-and-target-sizes", "model-shape",
        "RuntimeError: size mismatch (got input: [2, 3, 224, 224] , target: [2, 375, 500]",
        r"size mismatch \(got input|input and target batch or spatial sizes don't match",
        "The loss got a mask of another size than the model's output. Resize it with its image.",
        "03_resize.ipynb#Resize-masks-and-boxes-with-the-image",
    ),
    KnownError(
        "more-than-1-value-per-channel", "model-shape",
        "ValueError: Expected more than 1 value per channel when training, got input size "
        "torch.Size([1, 512])",
        r"expected more than 1 value per channel",
        "BatchNorm cannot train on one sample. If that is the last batch, pass drop_last=True. If "
        "you are predicting, call model.eval(). At batch_size=1, use GroupNorm.",
        "guides/batch_size_changes_my_results.ipynb#Dropout-and-BatchNorm-in-train-mode",
    ),
    KnownError(
        "frozen-dataclass", "dtype",
        "ValueError: A frozen dataclass was passed to apply_to_collection but this is not allowed.",
        r"a frozen dataclass was passed",
        "Lightning casts a batch by setting its fields. Leave out frozen=True, or return a dict.",
        "guides/multiple_gpus.ipynb#Lightning-moves-and-casts-the-batch",
    ),
    KnownError(
        "cant-be-cast", "dtype",
        "TypeError: torch.cat(): input types can't be cast to the desired output type Byte",
        r"can't be cast to the desired output type|scalar type \w+ for sequence element",
        "A field has different dtypes in different samples, and a worker converts them all to the "
        "dtype of the first. Give it one dtype, and one range, in the dataset.",
        _FORUM + "A-worker-casts-to-the-first-dtype", NOT_ELSEWHERE,
    ),
    KnownError(
        "double-and-float", "dtype",
        "RuntimeError: mat1 and mat2 must have the same dtype, but got Double and Float",
        r"(same dtype|scalar type|input type|found dtype).{0,40}double",
        "The batch is float64, as Python floats and NumPy arrays make it, and the model is "
        "float32.",
        _FORUM + "Python-floats-become-float64",
    ),
    KnownError(
        "bytes-and-float", "dtype",
        "RuntimeError: Input type (unsigned char) and bias type (float) should be the same",
        r"(same dtype|scalar type|input type)(?=.{0,80}float).{0,40}(unsigned char|byte)",
        "The images are still bytes. Add v2.ToDtype(torch.float32, scale=True) to the transforms.",
        "00_start_here.ipynb#The-quick-fix-for-images-of-different-sizes",
    ),
    KnownError(
        "negative-strides", "strides",
        "ValueError: At least one stride in the given numpy array is negative, and tensors with "
        "negative strides are not currently supported.",
        r"strides? (in|of) (the|a) given numpy array (is|are) negative|negative strides",
        "An array was reversed, as by [::-1] or np.flip. Return array.copy() from the dataset.",
        _FORUM + "Flipped-arrays-are-refused",
    ),
    KnownError(
        "out-of-memory", "memory",
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 392.00 MiB.",
        r"(CUDA|HIP|XPU|MPS backend|CUDA error:) out of memory"
        r"|DefaultCPUAllocator: (can't allocate|not enough) memory",
        "This has many causes, so look at when it happens. In the middle of an epoch, at another "
        "step each time, one batch is probably far larger than the rest: print each batch's "
        "shape, and limit the total size of a batch (a budget). At the first step, the model or "
        "the batch size is too large. If memory grows at every step, your loop keeps tensors, as "
        "losses.append(loss) does.",
        _MEMORY + "Memory-follows-the-largest-batch",
    ),
    KnownError(
        "too-many-open-files", "memory",
        "RuntimeError: Too many open files. Communication with the workers is no longer possible.",
        r"too many open files|received 0 items of ancdata",
        "On Linux, each tensor from a worker holds an open file while you keep it, and a list "
        "batch has many. To tell, set num_workers=0. If the error goes, keep tensor.clone() in "
        "your loop, and return clones of any tensors that the dataset stores. If it stays, "
        "batching is not the cause: your code opens files and does not close them.",
        "guides/workers_and_devices.ipynb#Too-many-open-files",
    ),
    KnownError(
        "recompile-limit", "compile",
        "torch._dynamo hit config.recompile_limit (8)",
        r"hit config\.(accumulated_)?(recompile|cache_size)_limit|RecompileLimit(Hit|Exceeded)"
        r"|(recompile|cache_size)_limit reached",
        "torch.compile compiled one function too many times. To tell why, read the warning's "
        '"last reason", or set TORCH_LOGS=recompiles. If it is a size mismatch, your batches '
        "change shape: pass dynamic=True, or pad to a few sizes. Any other reason, such as a "
        "Python number that changes, is not about batching.",
        _MEMORY + "Dynamic-shapes-and-the-recompile-limit",
        details=((r"size mismatch at index (\d+)", "Here axis {} changed its size.", ""),),
    ),
    KnownError(
        "export-constraints-violated", "compile",
        "torch._dynamo.exc.UserError: Constraints violated (height)!",
        r"constraints violated \(",
        "You asked for an axis of any size, and the model does not allow that. The lines below "
        "the message say which size it needs. If it is 1, export with a larger example. Otherwise "
        "look for Flatten before Linear, or for int() on a size, or pad to the size that it names.",
        _EXPORT,
    ),
    KnownError(
        "export-guard-failed", "compile",
        "AssertionError: Guard failed: input.size()[2] == 32",
        r"guard failed: ",
        "An exported model got an input that its example did not allow for. If the guard names a "
        "size, export again with that axis in dynamic_shapes, or pad to that size. Axis 0 is "
        "usually the batch, and the last batch is short. A guard on anything else is not about "
        "batching.",
        _EXPORT,
        details=((r"\.size\(\)\[(\d+)\] == (\d+)", "Here axis {} must be {}.", ""),),
    ),
    KnownError(
        "exported-model-got-another-size", "compile",
        "InvalidArgument: [ONNXRuntimeError] : 2 : INVALID_ARGUMENT : Got invalid dimensions for "
        "input: images for the following indices index: 2 Got: 480 Expected: 640",
        r"got invalid dimensions for input|expected input at \S{1,80}shape\[\d+\] to be",
        "The model was exported for one size, and got another. See which axis the message names. "
        "For the batch, a height, a width or a length, export again with that axis in "
        "dynamic_shapes, or pad to the size. For the channels, the input's layout is wrong.",
        _EXPORT,
    ),
    KnownError(
        "gather-of-unequal-shapes", "gather",
        "RuntimeError: Detected mismatch between collectives on ranks.",
        r"mismatch between collectives|op\.preamble\.length <= op\.nbytes"
        r"|cannot apply desired operation due to shape mismatches"
        r"|(all_?)?gather: invalid tensor size",
        "The processes sent each other tensors that do not match. To find out why, print "
        "each rank's shape just before the call that fails. If the ranks are in "
        "the same gather with different shapes, pad first, or use all_gather_object. If they are "
        "in different calls, one rank took another branch, or has more batches.",
        "guides/multiple_gpus.ipynb#Gather-from-two-processes",
    ),
    KnownError(
        "returned-nan-values", "nan",
        "RuntimeError: Function 'LogBackward0' returned nan values in its 0th output.",
        r"returned nan values in its \d+th output",
        "A gradient became NaN. To find out whether padding is the cause, run the same samples "
        "one at a time, with no padding. If the NaN disappears, a function was applied to the "
        "padding before it was masked, or a whole row was masked. If it stays, check your data "
        "and your learning rate.",
        _LOSSES + "A-finite-loss-with-NaN-gradients",
        details=(
            (r"'((?:Log|Safe)?Softmax|Bmm|Baddbmm|ScaledDot)\w{0,60}'",
             "It is in {}, so look first for a row in which every position is masked.",
             _LOSSES + "NaN-in-attention-from-a-fully-masked-row"),
        ),
    ),
    KnownError(
        "half-overflow", "nan",
        "RuntimeError: value cannot be converted to type c10::Half without overflow",
        r"cannot be converted to type (at::|c10::)Half without overflow",
        "A number is too large for float16. If the line is a masked_fill with a value such as "
        "-1e9, use torch.finfo(scores.dtype).min. Otherwise it is not about batching.",
        _LOSSES + "A-mask-in-half-precision",
    ),
    KnownError(
        "image-features-and-image-tokens", "image-tokens",
        "ValueError: Image features and image tokens do not match, tokens: 6, features: 8",
        r"(image|video) features and (image|video) tokens do not match",
        "The text needs one placeholder token for each row of image features. To find out why "
        "some are missing, run one sample alone with no truncation. If that works, truncation cut "
        "off some placeholders, or the collator padded with their number or dropped images. If it "
        "fails too, the prompt lacks its image marker, or the processor is from another model.",
        "guides/beyond_photos.ipynb#Image-tokens-must-match-image-features",
    ),
]  # fmt: skip
