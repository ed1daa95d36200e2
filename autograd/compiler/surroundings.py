"""A snapshot of the Python objects that a function can reach: attributes, closures, globals.

It answers three questions. Did the function change any of them while it was traced? Is a trace
from earlier still true of them? Does the model still hold the same parameters?
"""

from __future__ import annotations

import argparse
import enum
import functools
import io
import numbers
import operator
import random
import sys
import types
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from autograd.edits import Announcing, AnnouncingList
from autograd.engine import Value
from autograd.operation import Op
from autograd.parameter import Parameter

_MISSING = object()
_ATOMS = (type(None), numbers.Number, str, bytes, range, slice, enum.Enum, np.generic, np.dtype)
_PLAIN_TYPES = frozenset({float, int, bool, str, type(None)})
_VALUE_TYPES = frozenset({Value, Parameter})
_OURS = ("autograd", "nn")
_NAMESPACES = (types.SimpleNamespace, argparse.Namespace)


class Watch(NamedTuple):
    """One thing that could change: how to read it, what it was, and how to put that back."""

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


class Container(NamedTuple):
    """A list or dict, what it held, and whether edits to it are announced (see `edits.py`)."""

    items: Any
    copy: Any
    announces: bool


def is_atom(item: Any) -> bool:
    """Whether it neither changes nor holds anything."""
    return item is _MISSING or isinstance(item, _ATOMS)


def _same_items(now: Any, then: Any) -> bool:
    return len(now) == len(then) and all(map(operator.is_, now, then))


def _same_entries(now: Any, then: Any) -> bool:
    return now.keys() == then.keys() and all(now[key] is item for key, item in then.items())


def _refill(container: Any, items: Any) -> None:
    container.clear()
    (container.update if isinstance(container, (dict, set)) else container.extend)(items)


def _cell_contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _MISSING


def _assign(owner: Any, name: str, item: Any) -> None:
    if isinstance(owner, dict):
        owner.pop(name) if item is _MISSING else owner.update({name: item})
    elif item is _MISSING:
        delattr(owner, name)
    else:
        setattr(owner, name, item)


def _names(code: types.CodeType) -> dict[str, None]:
    names = dict.fromkeys(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names |= _names(constant)
    return names


def _random_watch(read: Callable[[], Any], write: Callable[[Any], Any] | None) -> Watch:
    return Watch(read, read(), write, _same_state, is_random=True)


def _same_state(now: Any, then: Any) -> bool:
    if isinstance(now, dict):
        return all(_same_state(now[key], then[key]) for key in now)
    return np.array_equal(now, then) if isinstance(now, np.ndarray) else now == then


class Surroundings:
    """What `roots` can reach, as it is now.

    Attributes:
        values: The Values, in a fixed order, with repeats.
        containers: The lists and dicts.
        references: Watches on globals, closure cells, slots and the rarer containers.
        contents: Watches on the numbers in arrays.
        generators: Watches on random generators and iterators.
        complete: False if it met an object whose state it cannot see.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.values: list[Value] = []
        self.containers: list[Container] = []
        self._announced: set[int] = set()
        self.references: list[Watch] = []
        self.contents: list[Watch] = []
        self.generators: list[Watch] = []
        self.complete = True
        pending = list(roots)
        self._home = {str(getattr(root, "__module__", "")).partition(".")[0] for root in pending}
        self._home -= {*sys.stdlib_module_names, *_OURS, "numpy"}
        pending.append(random.random.__self__)  # type: ignore[attr-defined]
        if "numpy.random" in sys.modules:
            pending.append(np.random.random.__self__)  # type: ignore[attr-defined]
        seen: dict[int, Any] = {}
        while pending:
            item = pending.pop()
            if isinstance(item, Value):
                self.values.append(item)
            elif not is_atom(item) and id(item) not in seen:
                seen[id(item)] = item
                pending += self._visit(item)

    def watches(self) -> Iterator[Watch]:
        """Everything that could change."""
        for items, copy, _ in self.containers:
            same = _same_items if isinstance(items, list) else _same_entries
            yield Watch(
                partial(list if same is _same_items else dict, items),
                copy,
                partial(_refill, items),
                same,
            )
        yield from (*self.references, *self.contents, *self.generators)

    def _is_foreign(self, module_name: Any) -> bool:
        """Whether a module is a library's, whose inner state is no part of the user's model."""
        package = str(module_name).partition(".")[0]
        if package in self._home:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in sys.stdlib_module_names or package in _OURS or "-packages" in file

    def _reference(self, owner: Any, name: str) -> Any:
        scope = vars(owner) if isinstance(owner, type) else owner  # getattr would bind methods
        reader: Any = scope.get if isinstance(owner, (dict, type)) else partial(getattr, owner)
        read = partial(reader, name, _MISSING)
        self.references.append(Watch(read, read(), partial(_assign, owner, name)))
        return read()

    def _items(self, items: Iterable[Any]) -> Iterable[Any]:
        kinds = set(map(type, items))
        if kinds <= _VALUE_TYPES:
            self.values += items
            return ()
        return () if kinds <= _PLAIN_TYPES else items

    def _visit(self, item: Any) -> Iterator[Any]:
        """Watch one object, and yield those that it leads to."""
        if isinstance(item, types.FunctionType):
            yield from self._visit_function(item)
        elif isinstance(item, (types.MethodType, types.BuiltinMethodType)):
            yield from (item.__self__, getattr(item, "__func__", None))
        elif isinstance(item, (staticmethod, classmethod)):
            yield item.__func__
        elif isinstance(item, property):
            yield item.fget
        elif isinstance(item, functools.partial):
            yield from (item.func, item.args, item.keywords)
        elif isinstance(item, Op):
            yield from (item.forward, item.partials)
        elif isinstance(item, type):
            if not self._is_foreign(item.__module__):
                yield from item.__bases__
                names = [
                    name for name in vars(item) if name[:2] != "__" or callable(vars(item)[name])
                ]
                yield from [self._reference(item, name) for name in names if name != "_abc_impl"]
        elif isinstance(item, np.ndarray):
            yield from self._visit_array(item)
        elif not isinstance(item, (types.ModuleType, types.MemberDescriptorType)):
            yield from self._visit_instance(item)

    def _visit_function(self, function: types.FunctionType) -> Iterator[Any]:
        for cell in function.__closure__ or ():
            read = partial(_cell_contents, cell)
            self.references.append(Watch(read, read(), partial(_assign, cell, "cell_contents")))
            yield read()
        if self._is_foreign(function.__module__):
            return
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        names = _names(function.__code__)
        scopes, modules = [function.__globals__], set()
        for scope in scopes:
            for name in names:
                item = self._reference(scope, name)
                if not isinstance(item, types.ModuleType):
                    yield item
                elif not self._is_foreign(item.__name__) and item not in modules:
                    modules.add(item)
                    scopes.append(vars(item))

    def _visit_array(self, array: Any) -> Iterable[Any]:
        # An object array's bytes are its items' addresses, which the copy keeps from being reused.
        copy = array.copy()
        watch = Watch(array.tobytes, copy.tobytes(), lambda _: np.copyto(array, copy), operator.eq)
        if array.dtype != object:
            self.contents.append(watch)
            return ()
        self.references.append(watch._replace(was=bytearray(watch.was)))  # and so no atom
        return self._items(copy.ravel().tolist())

    def _visit_instance(self, item: Any) -> Iterator[Any]:
        is_known = True
        if isinstance(item, list):
            self.containers.append(Container(item, list(item), type(item) is AnnouncingList))
            yield from self._items(item)
        elif isinstance(item, dict):
            self.containers.append(Container(item, dict(item), id(item) in self._announced))
            yield from self._items(item.values())
        elif isinstance(item, (set, deque)):
            watch = Watch(partial(list, item), list(item), partial(_refill, item), _same_items)
            self.references.append(watch)
            yield from self._items(item)
        elif isinstance(item, (tuple, frozenset)):
            yield from self._items(item)
        else:
            is_known = self._watch_generator(item) or callable(item)

        cls = type(item)
        is_ours = cls.__module__.partition(".")[0] in _OURS
        if self._is_foreign(cls.__module__) and not is_ours and not isinstance(item, _NAMESPACES):
            self.complete &= is_known
            return
        if isinstance(item, Announcing):
            self._announced.add(id(vars(item)))
        yield from (cls, getattr(item, "__dict__", None))
        for base in cls.__mro__:
            if not self._is_foreign(base.__module__):
                slots = [n for n, v in vars(base).items() if type(v) is types.MemberDescriptorType]
                yield from [self._reference(item, name) for name in slots]

    def _watch_generator(self, item: Any) -> bool:
        if isinstance(item, random.SystemRandom):
            watch = Watch(object, None, None, is_random=True)  # stateless, so presumed drawn from
        elif isinstance(item, random.Random):
            watch = _random_watch(item.getstate, item.setstate)
        elif type(item).__name__ == "RandomState" and isinstance(item, np.random.RandomState):
            watch = _random_watch(partial(item.get_state, legacy=False), item.set_state)
        elif hasattr(type(item), "bit_generator"):
            bits = item.bit_generator
            watch = _random_watch(lambda: bits.state, partial(setattr, bits, "state"))
        elif isinstance(item, Iterator) and not isinstance(item, io.IOBase):
            watch = Watch(object, None, None)  # its position cannot be read, nor put back
        else:
            return False
        self.generators.append(watch)
        return True
