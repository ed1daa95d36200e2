"""Listing, reading and writing the attributes of an object whose class may be unusual in any way.

The class may extend `float` or `dict`, be frozen, or have a `__getattr__` that raises KeyError or
that has an answer for every name. So `hasattr` tells nothing, and names are read off the object.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from inspect import isdatadescriptor
from types import MemberDescriptorType
from typing import Any

import numpy as np

NUMBERS = (int, float, Fraction, Decimal, np.generic, np.ndarray)
COLLECTIONS = (tuple, list, set, frozenset, dict, deque)
_PLAIN = frozenset({object, bool, str, type(None), *NUMBERS, *COLLECTIONS})


def is_plain(cls: type) -> bool:
    """Whether this is one of Python's or NumPy's own types, which know nothing of gradients."""
    return cls in _PLAIN or cls.__module__ == "numpy"


def defines(cls: type, name: str) -> bool:
    """Whether the class has this name, other than by inheriting it from a plain type."""
    for base in cls.__mro__:
        if name in base.__dict__:
            return not is_plain(base)
    return False


def read(item: object, name: str, default: Any = None) -> Any:
    """`getattr`, but any error means that there is no such attribute."""
    try:
        return getattr(item, name)
    except Exception:
        return default


def write(item: object, name: str, value: object) -> None:
    """Put a value where `read` finds it, even in a frozen class. It may raise AttributeError."""
    cls: Any = type(item)
    table: Any = _tables(item).get(name)
    if table is not None:
        table[name] = value
    elif cls.__setattr__ is not object.__setattr__ or name in stored(item) or defines(cls, name):
        try:
            setattr(item, name, value)
        except (AttributeError, TypeError):
            object.__setattr__(item, name, value)
    else:  # A new attribute would hide the one that `__getattr__` gives.
        raise AttributeError(f"{cls.__name__}.{name} cannot be set")


def stored(item: object) -> tuple[str, ...]:
    """The names of what it keeps in `vars`, in slots, or in a dict for `__getattr__`."""
    if not (tables := _tables(item)):
        return _own(item)
    return (
        *(x for x in _own(item) if all(read(item, x) is not t for t in tables.values())),
        *tables,
    )


@lru_cache(maxsize=64)
def shared(cls: type) -> tuple[str, ...]:
    """The names of the class's properties, and of the defaults that it has for its instances."""
    return tuple(
        name
        for name, member in _members(cls).items()
        if isdatadescriptor(member) or type(member) is cached_property or is_plain(type(member))
    )


def can_be_asked(item: object) -> bool:
    """Whether it has a `__getattr__` that knows some names and not others, as a proxy's does."""
    cls: type = type(item)
    return _has_getattr(cls) and read(item, "no_such_name") is None


def _own(item: object) -> tuple[str, ...]:
    cls: type = type(item)
    return (*(vars(item) if cls.__dictoffset__ else ()), *_slots(cls))


def _tables(item: object) -> dict[str, Mapping[str, Any]]:
    """Each name that `__getattr__` may look up in a dict, with that dict."""
    cls: type = type(item)
    if not _has_getattr(cls):
        return {}
    own = _own(item)
    tables = (x for x in (item, *(read(item, name) for name in own)) if isinstance(x, dict))
    return {key: x for x in tables for key in x if isinstance(key, str) and key not in own}


@lru_cache(maxsize=64)
def _has_getattr(cls: type) -> bool:
    return defines(cls, "__getattr__")


@lru_cache(maxsize=64)
def _slots(cls: type) -> list[str]:
    return [name for name, x in _members(cls).items() if isinstance(x, MemberDescriptorType)]


def _members(cls: type) -> dict[str, Any]:
    bases = (base for base in cls.__mro__[::-1] if not is_plain(base))
    return {name: x for base in bases for name, x in vars(base).items() if name[-2:] != "__"}
