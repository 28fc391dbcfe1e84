"""Look at the objects that a loader holds, and put them back as they were after a scan."""

import io
import random
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch

DEEPEST = 12
MOST_SEARCHED = 64  # parts of one list or dict; a longer one is data, and not transforms
MOST_OBJECTS = 20_000
RESIZING = {"resize", "interpolate", "rescale"}


def held(*roots: Any) -> list[Any]:
    """The roots, and what their attributes, lists and dicts hold."""
    found: dict[int, Any] = {}
    level = list(roots)
    for _ in range(DEEPEST):
        new = {id(thing): thing for thing in level[:MOST_OBJECTS] if id(thing) not in found}
        found |= new
        level = [part for thing in new.values() for part in _parts(thing)]
    return list(found.values())


def _is_open_to_us(thing: Any) -> bool:
    """Not so the insides of a file, a lock or a thread, which must stay true to the system's."""
    is_stock = type(thing).__module__.partition(".")[0] in sys.stdlib_module_names
    is_opaque = isinstance(thing, type | torch.Tensor) or "DataLoaderIter" in type(thing).__name__
    return not is_stock and not is_opaque and isinstance(getattr(thing, "__dict__", None), dict)


def _parts(thing: Any) -> list[Any]:
    if type(thing) in (list, tuple) or isinstance(thing, dict):
        parts = thing.values() if isinstance(thing, dict) else thing
        return list(parts) if len(parts) <= MOST_SEARCHED else []
    if isinstance(thing, MethodType):
        return [thing.__self__]
    return list(vars(thing).values()) if _is_open_to_us(thing) else []


@contextmanager
def preserved(*roots: Any) -> Iterator[None]:
    """Restore attributes, containers and random generators. A file opened meanwhile is let go."""
    with ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        if torch.cuda.is_initialized():
            restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        for thing in held(*roots):
            if isinstance(thing, torch.Generator | np.random.RandomState):
                restore.callback(thing.set_state, thing.get_state())  # type: ignore[arg-type]
            elif isinstance(thing, np.random.Generator):
                restore.callback(setattr, thing.bit_generator, "state", thing.bit_generator.state)
            elif type(thing) is random.Random:
                restore.callback(thing.setstate, thing.getstate())
            elif type(thing) is list:
                restore.callback(thing.__setitem__, slice(None), thing.copy())
            elif type(thing) in (dict, set) or _is_open_to_us(thing):
                content = thing if type(thing) in (dict, set) else vars(thing)
                restore.callback(content.update, content.copy())
                restore.callback(content.clear)
        yield


def holds_iterator(dataset: Any) -> bool:
    """Whether reading it would move on something that cannot be put back."""
    return any(isinstance(x, Iterator) and not isinstance(x, io.IOBase) for x in held(dataset))


def random_state() -> Any:
    return random.getstate(), np.random.get_state()[2], torch.get_rng_state().numpy().tobytes()  # type: ignore[index]


def one_number_resizes(dataset: Any) -> set[int]:
    """Each n for which the dataset holds a `Resize(n)`."""
    sizes = [getattr(x, "size", None) for x in held(dataset) if type(x).__name__ == "Resize"]
    return {int(np.ravel(size)[0]) for size in sizes if size is not None and np.size(size) == 1}


def vocabulary(dataset: Any) -> set[str]:
    """The words in the names of the dataset's transforms, and of what its own code calls."""
    names: set[str] = set()
    for thing in held(dataset):
        if _is_open_to_us(thing):
            names.add(type(thing).__name__)
        methods = [getattr(type(thing), name, None) for name in ("__getitem__", "__call__")]
        for function in (getattr(thing, "__func__", thing), *methods):
            names |= _names_used(function, type(thing), depth=2)
    return {word for name in names for word in words(name)}


def _names_used(function: Any, owner: type, depth: int) -> set[str]:
    if not isinstance(function, FunctionType) or "-packages" in function.__code__.co_filename:
        return set()  # a library's function names all that it can do, and not what it does here
    codes = [function.__code__, *(c for c in function.__code__.co_consts if type(c) is CodeType)]
    names = {name for code in codes for name in code.co_names}
    called = [function.__globals__.get(name, getattr(owner, name, None)) for name in names]
    inner = [f for f in called if depth and not isinstance(f, ModuleType)]
    return names.union(*(_names_used(f, owner, depth - 1) for f in inner))


def words(name: str) -> list[str]:
    """As "RandomResizedCrop" has random, resized and crop, and "gt_boxes2" has gt and boxes."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
