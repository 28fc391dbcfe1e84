"""Call a collate function on real samples, and note what it does."""

from collections.abc import Iterator, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils.data import get_worker_info

from batchlab.batching.collate import FieldPath
from batchlab.diagnosis.scan.outline import Outline, Shape, dtype_name
from batchlab.diagnosis.scan.pickling import Rehearsal
from batchlab.errors.explain import Explanation, explain
from batchlab.errors.text import describe
from batchlab.fixes.fields import copied, get, leaves
from batchlab.fixes.joins import FixedCollate


class Behaviour(NamedTuple):
    """What a collate function did with one batch."""

    error: str = ""
    misuse: str = ""  # what is plainly wrong with a result that raised nothing
    arrays: Set[tuple[Shape, str]] = frozenset()  # those in the result
    promoted: Set[str] = frozenset()  # dtypes that torch was left to reconcile
    transposed: Set[FieldPath] = frozenset()
    elements: int = 0  # in all the result's arrays


def explained(error: str) -> Explanation:
    return explain(f'File "collate.py"\n{error}') or Explanation("", "", "")


def probe(collate: FixedCollate, samples: list[Any], outline: Outline, study: bool) -> Behaviour:
    """With `study`, also look into the result, which is too slow for every batch."""
    # A collate function may change what it is given, and the dataset may be holding that.
    is_safe = collate.is_stock or (get_worker_info() and not study)
    try:
        given = samples if is_safe else copied(samples)
        if not study:
            return Behaviour(elements=_elements(collate.join(list(given))))
        with _Promotions() as promotions:
            result = collate.join(list(given))
        if collate.has_joins and not collate.is_stock and collate.measures(samples):
            raise ValueError("the collate function measures a field that the fix pads")
        if get_worker_info():
            Rehearsal(is_in_a_cell=False).dump(result)  # it has to reach the main process
    except Exception as error:
        return Behaviour(describe(error))
    found = [x for _, x in leaves(getattr(result, "__dict__", None) or result)]
    arrays = [x for x in found if isinstance(x, Tensor | np.ndarray)]
    forms = {(tuple(x.shape), dtype_name(x)) for x in arrays if not getattr(x, "is_nested", False)}
    transposed = set(_transposed(outline, result, len(samples)))
    return Behaviour(
        misuse=_misuse(collate.base, result, given),
        arrays=forms,
        promoted=promotions.dtypes,
        transposed=transposed,
        elements=_elements(result),
    )


def _elements(value: Any, depth: int = 4) -> int:
    """`depth` reaches a detector's boxes, and stops at an object that holds itself."""
    if isinstance(value, Tensor | np.ndarray):
        return value.numel() if isinstance(value, Tensor) else value.size
    parts = value if isinstance(value, Mapping | list | tuple) else getattr(value, "__dict__", ())
    parts = list(parts.values() if isinstance(parts, Mapping) else parts)
    is_plain = isinstance(value, list) and bool(value) and isinstance(value[0], int | float | str)
    return 0 if is_plain or not depth else sum(_elements(part, depth - 1) for part in parts)


def _transposed(outline: Outline, result: Any, size: int, path: FieldPath = ()) -> Iterator[Any]:
    """The plain lists that came back with one tensor for each position."""
    for key, part in outline.parts:
        yield from _transposed(part, result, size, (*path, key))
    if outline.kind == "list" and outline.dtype and isinstance(found := get(result, path), list):
        is_columns = all(isinstance(part, Tensor) and part.shape == (size,) for part in found)
        if is_columns and len(found) == outline.shape[0] and len(found) != size:
            yield path


def _misuse(collate: Any, result: Any, samples: list[Any]) -> str:
    if result is None and all(sample is not None for sample in samples):
        return "returns None. Is a `return` missing?"
    if isinstance(collate, type) and callable(result):
        return "is a class. Pass an instance of it: collate_fn=MyCollate()."
    pairs = zip(result, samples) if isinstance(result, list | tuple) else ()
    wrapped = [x for x, sample in pairs if type(x) is tuple and len(x) == 1 and x[0] is sample]
    if len(samples) > 1 and len(wrapped) == len(samples):
        return "wraps each sample in a tuple of one. It needs zip(*batch), with the star."
    return ""


class _Promotions(TorchFunctionMode):
    """Notes the dtypes in any list of unlike tensors that is given to torch, as in a stack."""

    dtypes: frozenset[str] = frozenset()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if args and isinstance(args[0], list | tuple):
            dtypes = {dtype_name(part) for part in args[0] if isinstance(part, Tensor)}
            self.dtypes |= dtypes if len(dtypes) > 1 else set()
        return func(*args, **(kwargs or {}))
