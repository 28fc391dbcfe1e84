"""Checks on arguments that several tools share."""

from numbers import Integral
from typing import Any


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int, or an error that quotes it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} should be a whole number of at least {least}, but got {value!r}")
    return int(value)
