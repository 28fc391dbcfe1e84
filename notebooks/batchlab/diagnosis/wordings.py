"""The errors that `explain` knows. The site's error index is made from the same table."""

from dataclasses import dataclass
from enum import Enum, auto


class Where(Enum):
    """Where an error must have been raised to mean what its entry says."""

    ANYWHERE = auto()
    COLLATING = auto()  # only with a traceback that goes through a collate function
    NOT_ELSEWHERE = auto()  # unless a traceback puts it in a model, a loss or a checkpoint


@dataclass(frozen=True)
class Wording:
    anchor: str  # its address in the error index, which people link to
    family: str
    example: str
    pattern: str
    meaning: str
    lesson: str
    where: Where = Where.ANYWHERE


FAMILIES = {
    "stack-size": "Samples of different shapes",
    "list-length": "Lists of different lengths",
    "unbatchable-type": "Values that cannot be batched",
    "missing-key": "A missing key",
    "collate-fn-misuse": "A collate function that is miswritten or misused",
    "worker-pickle": "Workers that cannot start",
    "list-to-device": "Moving a list to a device",
    "sampler-arguments": "Sampler arguments",
    "model-shape": "Look-alikes from inside a model",
    "dtype": "Mixed dtypes",
    "strides": "Flipped arrays",
}

_READING = "01_reproduce_the_errors.ipynb#"
_COLLATE = "02_default_collate.ipynb#"
_CUSTOM = "06_custom_collate.ipynb#"
_SPAWN = "10_workers_and_devices.ipynb#Fork-and-spawn"
_U_NET = "05_padding.ipynb#A-U-Net-needs-a-multiple"
_ONE_ARGUMENT = (
    "A collate function takes one argument, the list of samples, and the loader calls it for you. "
    "Give any other settings with functools.partial."
)

# The first that matches is taken.
WORDINGS = [
    Wording(
        "stack-expects-equal-size", "stack-size",
        "RuntimeError: stack expects each tensor to be equal size, but got [3, 300, 451] at "
        "entry 0 and [3, 400, 600] at entry 1",
        r"stack expects each tensor to be equal size",
        "Two samples of one batch have different shapes, and a batch is one tensor.",
        _READING + "Tally-every-shape",
    ),
    Wording(
        "storage-not-resizable", "stack-size",
        "RuntimeError: Trying to resize storage that is not resizable",
        r"trying to resize storage that is not resizable",
        "Samples of different shapes met in a worker, with a larger one first. "
        "Set num_workers=0 to see the shapes.",
        _READING + "The-same-fault-in-disguise",
    ),
    Wording(
        "must-match-except-in-dimension-0", "stack-size",
        "RuntimeError: invalid argument 0: Sizes of tensors must match except in dimension 0. "
        "Got 341 and 256 in dimension 3",
        r"must match except in dimension 0\W+got",
        "This is how old versions of PyTorch say that samples of one batch have different shapes.",
        _READING + "Older-wordings",
    ),
    Wording(
        "inconsistent-tensor-sizes", "stack-size",
        "RuntimeError: inconsistent tensor sizes",
        r"inconsistent tensor sizes|invalid argument 0: tensors must have same number of dim",
        "This is how the oldest versions of PyTorch say that samples have different shapes.",
        _READING + "Older-wordings", Where.NOT_ELSEWHERE,
    ),
    Wording(
        "arrays-must-have-same-shape", "stack-size",
        "ValueError: all input arrays must have the same shape",
        r"all input arrays must have the same shape",
        "NumPy's stack was given samples of different shapes, and a batch is one array.",
        _READING + "Tally-every-shape",
    ),
    Wording(
        "collate-joins-unequal-tensors", "stack-size",
        "RuntimeError: The size of tensor a (13) must match the size of tensor b (12) at "
        "non-singleton dimension 1",
        r"must match (except in dimension|the (existing )?size)|same number of dimensions",
        "A collate function joined tensors that differ along an axis that it does not pad.",
        "05_padding.ipynb#Pad-to-the-batch", Where.COLLATING,
    ),
    Wording(
        "each-element-in-list", "list-length",
        "RuntimeError: each element in list of batch should be of equal size",
        r"each element in list of batch should be of equal size",
        "A list in your samples, such as labels or annotations, differs in length between them.",
        _COLLATE + "Unequal-lists-raise",
    ),
    Wording(
        "unable-to-create-tensor", "list-length",
        "ValueError: Unable to create tensor, you should probably activate truncation and/or "
        "padding with 'padding=True' 'truncation=True' to have batched tensors with the same "
        "length.",
        r"unable to create tensor|activate truncation and/or padding",
        "A tokenizer or a collator made a tensor of a column that it had not padded.",
        "13_text_and_hugging_face.ipynb#The-text-column-that-was-left-in",
    ),
    Wording(
        "expected-sequence-of-length", "list-length",
        "ValueError: expected sequence of length 12 at dim 1 (got 31)",
        r"expected sequence of length \d+ at dim",
        "Lists of different lengths were made into one tensor. Pad them first.",
        "13_text_and_hugging_face.ipynb#One-fault-in-three-wordings",
    ),
    Wording(
        "batch-must-contain-tensors", "unbatchable-type",
        "TypeError: default_collate: batch must contain tensors, numpy arrays, numbers, dicts or "
        "lists; found <class 'PIL.Image.Image'>",
        r"batch must contain tensors",
        "A sample holds a value that default_collate has no rule for.",
        _COLLATE + "Some-types-are-refused",
    ),
    Wording(
        "expected-tensor-as-element", "unbatchable-type",
        "TypeError: expected Tensor as element 1 in argument 0, but got NoneType",
        r"expected tensor as element \d+|has no attribute 'numel'",
        "A field is a tensor in the batch's first sample, and something else in a later one.",
        _COLLATE + "Some-types-are-refused", Where.NOT_ELSEWHERE,
    ),
    Wording(
        "none-in-a-batch", "unbatchable-type",
        "TypeError: 'NoneType' object is not subscriptable",
        r"NoneType'?\b(?!'? object is not callable)",
        "A sample, or a part of one, is None. The loader does not skip those.",
        _CUSTOM + "Dropping-samples-that-will-not-load", Where.COLLATING,
    ),
    Wording(
        "numbers-among-other-types", "unbatchable-type",
        "TypeError: new(): invalid data type 'str'",
        r"invalid data type|too many dimensions 'str'|must be real number|could not infer dtype"
        r"|cannot be interpreted as an integer|can't convert np\.ndarray of type",
        "A field is a number in the batch's first sample, and something else in a later one.",
        _COLLATE + "Some-types-are-refused", Where.COLLATING,
    ),
    Wording(
        "key-error", "missing-key",
        "KeyError: 'weight'",
        r"KeyError: (?!Caught|\d)",
        "The batch's first sample has a key that a later one lacks. Give every sample every key.",
        _COLLATE + "The-first-sample-decides-the-keys", Where.COLLATING,
    ),
    Wording(
        "zip-object-is-not-callable", "collate-fn-misuse",
        "TypeError: 'zip' object is not callable",
        r"'zip' object is not callable",
        "The loader was given the result of your collate function. Pass its name, with no "
        "parentheses.",
        _CUSTOM + "Three-broken-versions",
    ),
    Wording(
        "object-is-not-callable", "collate-fn-misuse",
        "TypeError: 'tuple' object is not callable",
        r"object is not callable",
        "collate_fn is not a function. Pass the function's name, with no parentheses.",
        _CUSTOM + "Three-broken-versions", Where.COLLATING,
    ),
    Wording(
        "collate-fn-arguments", "collate-fn-misuse",
        "TypeError: collate_fn() missing 1 required positional argument: 'batch'",
        r"collat[\w.]{0,60}\(\) (missing|takes|got)"
        r"|missing 1 required positional argument: 'batch'",
        _ONE_ARGUMENT,
        _CUSTOM + "Three-broken-versions",
    ),
    Wording(
        "positional-arguments", "collate-fn-misuse",
        "TypeError: pad_batch() missing 1 required positional argument: 'size'",
        r"positional argument",
        _ONE_ARGUMENT,
        _CUSTOM + "Three-broken-versions", Where.COLLATING,
    ),
    Wording(
        "too-many-values-to-unpack", "collate-fn-misuse",
        "ValueError: too many values to unpack (expected 2)",
        r"values to unpack|indices must be integers|KeyError: \d"
        r"|'list' object has no attribute '(items|keys|shape|size)'",
        "The collate function misreads its argument, which is a list of samples. "
        "Regroup them by field with zip(*batch).",
        _CUSTOM + "Three-broken-versions", Where.COLLATING,
    ),
    Wording(
        "cant-pickle", "worker-pickle",
        "AttributeError: Can't pickle local object 'main.<locals>.<lambda>'",
        r"can't pickle|can't get local object|cannot pickle|cannot be pickled",
        "Spawned workers are sent the dataset and the collate function by pickle. A lambda, a "
        "nested function or an open file cannot be sent.",
        _SPAWN, Where.NOT_ELSEWHERE,
    ),
    Wording(
        "cant-get-attribute", "worker-pickle",
        "AttributeError: Can't get attribute 'MyDataset' on <module '__main__' (built-in)>",
        r"can't get attribute|module '__main__' has no attribute",
        "A spawned worker cannot import a class or function that a notebook's cell defined. "
        "Move it into a file.",
        _SPAWN, Where.NOT_ELSEWHERE,
    ),
    Wording(
        "bootstrapping-phase", "worker-pickle",
        "RuntimeError: An attempt has been made to start a new process before the current process "
        "has finished its bootstrapping phase.",
        r"attempt has been made to start a new process",
        'Each spawned worker imports your script. Put the loop under if __name__ == "__main__".',
        _SPAWN,
    ),
    Wording(
        "worker-exited-unexpectedly", "worker-pickle",
        "RuntimeError: DataLoader worker (pid(s) 1234) exited unexpectedly",
        r"DataLoader worker \(pid\(s\) [\d, ]+\) exited unexpectedly",
        "A worker died. In a notebook on Windows or macOS, it usually could not import a class "
        "from a cell. Elsewhere it may have run out of memory. Set num_workers=0 to tell.",
        _SPAWN, Where.NOT_ELSEWHERE,
    ),
    Wording(
        "list-has-no-attribute-to", "list-to-device",
        "AttributeError: 'list' object has no attribute 'to'",
        r"'(list|tuple|dict|str)' object has no attribute '(to|cuda)'",
        "That part of the batch is not a tensor. Move each tensor inside it by itself.",
        _CUSTOM + "A-list-has-no-to-method",
    ),
    Wording(
        "only-one-element-tensors", "list-to-device",
        "ValueError: only one element tensors can be converted to Python scalars",
        r"ValueError: only one element tensors can be converted",
        "torch.tensor was given a list of tensors. Keep the list, and move each tensor by itself.",
        _CUSTOM + "A-list-has-no-to-method",
    ),
    Wording(
        "lightning-cannot-inject-a-sampler", "sampler-arguments",
        "TypeError: Lightning can't inject a (distributed) sampler into your batch sampler",
        r"can't inject a \(distributed\) sampler|inject a modified sampler|if lightning passed it",
        "Lightning tried to build your batch sampler again. Set use_distributed_sampler=False, "
        "and share the batches among the ranks in your sampler.",
        "14_lightning_and_accelerate.ipynb#Lightning-replaces-the-sampler",
    ),
    Wording(
        "stream-takes-no-sampler", "sampler-arguments",
        "ValueError: DataLoader with IterableDataset: expected unspecified batch_sampler option",
        r"IterableDataset: expected unspecified",
        "A stream has no indices, so it takes no sampler and no shuffle. Do both in a buffer.",
        "15_beyond_photos.ipynb#Bucket-a-stream-through-a-buffer",
    ),
    Wording(
        "mutually-exclusive", "sampler-arguments",
        "ValueError: batch_sampler option is mutually exclusive with batch_size, shuffle, sampler, "
        "and drop_last",
        r"(sampler|batch_size=None).{0,80}mutually exclusive",
        "Two of the DataLoader's arguments decide the same thing, as a batch sampler and "
        "batch_size do. Leave out those that the message names last.",
        "07_bucketing.ipynb#Reshuffle-each-epoch",
    ),
    Wording(
        "must-match-except-in-dimension-1", "model-shape",
        "RuntimeError: Sizes of tensors must match except in dimension 1. Expected size 45 but got "
        "size 44 for tensor number 1 in the list.",
        r"must match except in dimension|size of tensor a \(\d+\) must match",
        "The loader is not at fault: the model or the loss joined tensors of different sizes. At a "
        "U-Net's skip connection, pad the input to a multiple of the model's stride.",
        _U_NET,
    ),
    Wording(
        "mat1-and-mat2", "model-shape",
        "RuntimeError: mat1 and mat2 shapes cannot be multiplied (16x784 and 400x120)",
        r"mat1 and mat2 shapes cannot|size mismatch, m1|mat1 dim 1 must match mat2"
        r"|shape '\[-?\d+, -?\d+\]' is invalid for input",
        "The loader is not at fault: a linear layer or a view() expects inputs of another size.",
        "09_models_for_any_size.ipynb#Flatten-fixes-the-input-size",
    ),
    Wording(
        "expected-input-channels", "model-shape",
        "RuntimeError: Given groups=1, weight of size [64, 3, 7, 7], expected "
        "input[8, 1, 224, 224] to have 3 channels, but got 1 channels instead",
        r"expected input ?\[[\d, ]+\] to have \d+ channels",
        "The batch has other channels than the model takes: the images are grey or RGBA, or have "
        "their channels last.",
        "03_resize.ipynb#A-resize-cannot-mend-channels",
    ),
    Wording(
        "expected-3d-or-4d-input", "model-shape",
        "RuntimeError: Expected 3D (unbatched) or 4D (batched) input to conv2d, but got input of "
        "size: [8, 1, 3, 224, 224]",
        r"\(batched\) input to conv|dimensional input for \d-dimensional weight",
        "The batch has an axis too many or too few. The loader adds the batch axis, so an image "
        "should leave the dataset as (channels, height, width).",
        _COLLATE + "From-indices-to-a-batch",
    ),
    Wording(
        "input-and-target-sizes", "model-shape",
        "RuntimeError: size mismatch (got input: [2, 3, 224, 224] , target: [2, 375, 500]",
        r"size mismatch \(got input|input and target batch or spatial sizes don't match",
        "The loss got a mask of another size than the model's output. Resize it with its image.",
        "03_resize.ipynb#Let-torchvision-move-them-together",
    ),
    Wording(
        "frozen-dataclass", "dtype",
        "ValueError: A frozen dataclass was passed to apply_to_collection but this is not allowed.",
        r"a frozen dataclass was passed",
        "Lightning casts a batch by setting its fields. Leave out frozen=True, or return a dict.",
        "14_lightning_and_accelerate.ipynb#Lightning-moves-and-casts-the-batch",
    ),
    Wording(
        "cant-be-cast", "dtype",
        "TypeError: torch.cat(): input types can't be cast to the desired output type Byte",
        r"can't be cast to the desired output type|scalar type \w+ for sequence element",
        "A field has different dtypes in different samples, and a worker casts all to the first's.",
        _COLLATE + "A-worker-casts-to-the-first-dtype", Where.NOT_ELSEWHERE,
    ),
    Wording(
        "double-and-float", "dtype",
        "RuntimeError: mat1 and mat2 must have the same dtype, but got Double and Float",
        r"(same dtype|scalar type|input type|found dtype).{0,40}double",
        "The batch is float64, as Python floats and NumPy arrays make it, and the model is "
        "float32.",
        _COLLATE + "Python-floats-become-float64",
    ),
    Wording(
        "bytes-and-float", "dtype",
        "RuntimeError: Input type (unsigned char) and bias type (float) should be the same",
        r"(same dtype|scalar type|input type)(?=.{0,80}float).{0,40}(unsigned char|byte)",
        "The images are still bytes. Add v2.ToDtype(torch.float32, scale=True) to the transforms.",
        "00_start_here.ipynb#The-quick-fix",
    ),
    Wording(
        "negative-strides", "strides",
        "ValueError: At least one stride in the given numpy array is negative, and tensors with "
        "negative strides are not currently supported.",
        r"strides? (in|of) (the|a) given numpy array (is|are) negative|negative strides",
        "An array was reversed, as by [::-1] or np.flip. Return array.copy() from the dataset.",
        _COLLATE + "Flipped-arrays-are-refused",
    ),
]  # fmt: skip
