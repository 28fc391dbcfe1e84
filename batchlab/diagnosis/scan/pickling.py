"""Pickle as a worker's start does, but without the bulk of the data."""

import io
import pickle
import sys
import threading
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any, TypeVar

import numpy as np
from torch import Tensor

from batchlab.errors.text import describe

Thing = TypeVar("Thing")
_LOCKS = type(threading.Lock()), type(threading.RLock())
_NOT_COPIED = (Tensor, np.ndarray, type, FunctionType, ModuleType, *_LOCKS)


def private_copy(thing: Thing, but_for: Any = None) -> Thing:
    """A copy with a state of its own. It raises for an open file, a generator or a queue.

    `copy.deepcopy` would also copy the arrays, and read a memory-mapped one into memory.
    """
    shared: list[Any] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            if not isinstance(part, _NOT_COPIED) and (part is None or part is not but_for):
                return None
            shared.append(part)
            return len(shared) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return shared[place]

    buffer = io.BytesIO()
    Writer(buffer).dump(thing)
    buffer.seek(0)
    copy: Thing = Reader(buffer).load()
    return copy


def pickling_error(thing: Any, is_in_a_cell: bool = False) -> str:
    """Why this could not be sent to or from a worker, if it could not."""

    class Rehearsal(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, type | FunctionType):
                if is_in_a_cell and part.__module__ == "__main__":
                    raise pickle.PicklingError(f"{part.__qualname__} is defined in a cell")
                if "<" in part.__qualname__:
                    raise pickle.PicklingError(f"{part.__qualname__} cannot be imported")
                return NotImplemented
            # Locks and queues pickle only while a worker is really being started.
            is_for_workers = "multiprocessing" in type(part).__module__
            is_left_out = is_for_workers or isinstance(part, Tensor | np.ndarray)
            return (int, ()) if is_left_out else NotImplemented

    try:
        Rehearsal(SimpleNamespace(write=len)).dump(thing)
    except Exception as error:
        return describe(error)
    return ""


def spawn_error(thing: Any) -> str:
    return pickling_error(thing, is_in_a_cell=not hasattr(sys.modules["__main__"], "__file__"))
