"""Watches: each knows one changeable thing, what it was, and how to put that back."""

from __future__ import annotations

import io
import operator
import random
import types
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator, RandomState

MISSING = object()


class Watch(NamedTuple):
    """`read()` gave `was`, `write(was)` undoes a change, and `same` compares two readings."""

    read: Callable[[], Any]
    was: Any
    write: Callable[[Any], Any] | None
    same: Callable[[Any, Any], bool] = operator.is_
    is_random: bool = False

    def changed(self) -> bool:
        """Whether it differs now."""
        return not self.same(self.read(), self.was)

    def restore(self) -> None:
        """Put it back, where that can be done."""
        if self.write is not None:
            self.write(self.was)


def _same_items(now: Any, then: Any) -> bool:
    return len(now) == len(then) and all(map(operator.is_, now, then))


def _same_entries(now: Any, then: Any) -> bool:
    return _same_items(now, then) and _same_items(now.values(), then.values())


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, (dict, set)) else container.extend)(items)


def watch_container(container: Any) -> Watch:
    """The items of a list, dict, set or deque, by identity and in order."""
    copy, same = (dict, _same_entries) if isinstance(container, dict) else (list, _same_items)
    return Watch(partial(copy, container), copy(container), partial(_refill, container), same)


def _assign(owner: Any, name: str, item: Any) -> None:
    if isinstance(owner, dict):
        owner.pop(name) if item is MISSING else owner.update({name: item})
    elif item is MISSING:
        delattr(owner, name)
    else:
        setattr(owner, name, item)


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def watch_name(owner: Any, name: str) -> Watch:
    """An attribute, a variable in a dict of globals, or a closure's `cell_contents`."""
    if isinstance(owner, types.CellType):
        read = partial(_cell_contents, owner)
    else:
        read = partial(
            owner.get if isinstance(owner, dict) else partial(getattr, owner), name, MISSING
        )
    return Watch(read, read(), partial(_assign, owner, name))


def watch_class(cls: type) -> Watch:
    """A class's methods and attributes, without those that Python itself adds as it goes."""

    def read() -> dict[str, Any]:
        return {k: v for k, v in vars(cls).items() if k[:2] != "__" or callable(v)}

    def write(was: dict[str, Any]) -> None:
        for name in {**read(), **was}:
            if vars(cls).get(name, MISSING) is not was.get(name, MISSING):
                _assign(cls, name, was.get(name, MISSING))

    return Watch(read, read(), write, _same_entries)


def watch_array(array: Any) -> Watch:
    """An array's bytes. An object array's are addresses, which the copy keeps from being reused."""
    copy = array.copy()
    return Watch(array.tobytes, copy.tobytes(), lambda _: np.copyto(array, copy), operator.eq)


def _same_state(now: Any, then: Any) -> bool:
    if isinstance(now, dict):
        return all(_same_state(now[key], then[key]) for key in now)
    return np.array_equal(now, then) if isinstance(now, np.ndarray) else now == then


def watch_generator(item: Any) -> Watch | None:
    """The state of a random generator or an iterator; None for anything else."""
    read: Callable[[], Any]
    if isinstance(item, random.SystemRandom):
        return Watch(object, None, None, is_random=True)  # stateless, so presumed drawn from
    if isinstance(item, random.Random):
        read, write = item.getstate, item.setstate
    elif isinstance(item, RandomState):
        read, write = partial(item.get_state, legacy=False), item.set_state
    elif isinstance(item, Generator):
        read = partial(getattr, item.bit_generator, "state")
        write = partial(setattr, item.bit_generator, "state")
    elif isinstance(item, Iterator) and not isinstance(item, io.IOBase):
        return Watch(object, None, None)  # its position cannot be read, nor put back
    else:
        return None
    return Watch(read, read(), write, _same_state, is_random=True)
