"""A snapshot of the Python objects that a function can reach: attributes, closures, globals.

It answers three questions. Did the function change any of them while it was traced? Is a trace
from earlier still true of them? Does the model still hold the same parameters?
"""

from __future__ import annotations

import dis
import enum
import gc
import numbers
import random
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np

from autograd.compiler import watches
from autograd.compiler.watches import MISSING, Watch
from autograd.edits import Announcing
from autograd.engine import Value
from autograd.ieee import Symbolic
from autograd.operation import Op
from autograd.parameter import Parameter

_ATOMS = (type(None), numbers.Number, str, bytes, range, slice, enum.Enum, np.generic, np.dtype)
_PLAIN_TYPES = frozenset({float, int, bool, str, type(None)})
_VALUE_TYPES = frozenset({Value, Parameter})
_OURS = ("autograd", "nn")
_NAMESPACES = ("SimpleNamespace", "Namespace")
# What this library itself keeps on a Value. None of it affects a number.
_VALUE_NOTES = frozenset({"label", "name"})


def is_atom(item: Any) -> bool:
    """Whether it neither changes nor holds anything."""
    return item is MISSING or isinstance(item, _ATOMS)


@lru_cache(maxsize=256)
def _names(code: types.CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that some code uses, and all the names that it has, attributes included."""
    uses = (i for i in dis.get_instructions(code) if i.opname.endswith(("_GLOBAL", "_NAME")))
    variables, names = frozenset(use.argval for use in uses), frozenset(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            variables, names = variables | _names(constant)[0], names | _names(constant)[1]
        elif isinstance(constant, str) and constant.isidentifier():
            names |= {constant}  # as in getattr(settings, "scale")
    return variables, names


def _package(module_name: Any) -> str:
    return str(module_name).partition(".")[0]


class Surroundings:
    """What `roots` can reach, as it is now.

    Attributes:
        values: The Values, in a fixed order, with repeats.
        containers: Each plain list and dict, with its watch.
        announced: The ids of the dicts whose edits are announced (see `edits.py`).
        references: Watches on globals, closure cells, slots and the rarer containers.
        arrays: Each array, with its watch.
        classes: The classes, ours included, since they can be monkeypatched.
        has_symbols: Whether it met a trace's symbol.
        complete: False if it met an object whose state it cannot see.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.values: list[Value] = []
        self.containers: list[tuple[Any, Watch]] = []
        self.announced: set[int] = set()
        self.references: list[Watch] = []
        self.arrays: list[tuple[Any, Watch]] = []
        self.classes: list[type] = []
        self.has_symbols, self.complete = False, True
        self._others: list[Watch] = []
        self._names: set[str] = set()
        self._modules: dict[types.ModuleType, set[str]] = {}
        self._seen: dict[int, Any] = {}
        pending = list(roots)
        self._home = {_package(getattr(root, "__module__", "")) for root in pending}
        self._home -= {*sys.stdlib_module_names, *_OURS, "numpy"}
        pending += random.random, np.random.random, Value
        while pending:
            while pending:
                pending += self._visit(pending.pop())
            pending += self._visit_by_name()
        del self._seen

    def watches(self) -> Iterator[Watch]:
        """Everything that could change."""
        yield from (watch for _, watch in chain(self.containers, self.arrays))
        yield from chain(self.references, self._others)
        watched = {id(container) for container, _ in self.containers}
        for attributes in self._value_attributes():
            if id(attributes) not in watched:  # it has gained one since the snapshot
                before = {
                    k: v for k, v in attributes.items() if k not in self._names - _VALUE_NOTES
                }
                yield watches.watch_container(attributes)._replace(was=before)

    def _value_attributes(self) -> list[dict[str, Any]]:
        """`vars` of each Value that has an attribute of the user's which their code names."""
        names = self._names - _VALUE_NOTES - set(dir(Parameter))
        return [d for d in map(vars, self.values) if not names.isdisjoint(d)] if names else []

    def _is_foreign(self, module_name: Any) -> bool:
        """Whether a module is a library's, whose inner state is no part of the user's model."""
        package = _package(module_name)
        if package in self._home:
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in sys.stdlib_module_names or package in _OURS or "-packages" in file

    def _is_open(self, cls: type) -> bool:
        """Whether the attributes of a class's instances are part of the model."""
        if cls.__name__ in _NAMESPACES or _package(cls.__module__) in _OURS:
            return True
        # Cython's function type belongs to no module that has a file, but it is no user's class.
        return not self._is_foreign(cls.__module__) and "func_code" not in vars(cls)

    def _reference(self, owner: Any, name: str) -> Any:
        self.references.append(watches.watch_name(owner, name))
        return self.references[-1].was

    def _items(self, items: Iterable[Any]) -> Iterable[Any]:
        kinds = set(map(type, items))
        if kinds <= _VALUE_TYPES:
            self.values += items
            return ()
        return () if kinds <= _PLAIN_TYPES else items

    def _visit(self, item: Any) -> Iterable[Any]:
        """Watch one object, and return those that it leads to."""
        if isinstance(item, Value):
            self.values.append(item)
            return (type(item),)
        if is_atom(item) or id(item) in self._seen:
            return ()
        self._seen[id(item)] = item
        if isinstance(item, Symbolic):
            self.has_symbols = True
        elif isinstance(item, types.FunctionType):
            return self._visit_function(item)
        elif isinstance(item, (types.MethodType, types.BuiltinMethodType)):
            return item.__self__, getattr(item, "__func__", None)
        elif isinstance(item, (staticmethod, classmethod, property)):
            return (item.fget if isinstance(item, property) else item.__func__,)
        elif isinstance(item, partial):
            return item.func, item.args, item.keywords
        elif isinstance(item, Op):
            return item.forward, item.partials
        elif isinstance(item, type):
            return self._visit_class(item)
        elif isinstance(item, types.ModuleType):
            if not self._is_foreign(item.__name__):
                self._modules[item] = set()
        elif isinstance(item, np.ndarray):
            self.arrays.append((item, watches.watch_array(item)))
            return self._items(np.ravel(item).tolist()) if item.dtype == object else ()
        elif not isinstance(item, (types.MemberDescriptorType, types.GetSetDescriptorType)):
            return self._visit_instance(item)
        return ()

    def _visit_by_name(self) -> Iterator[Any]:
        """Of modules and Values, only the attributes that the code names are worth watching."""
        for module, done in self._modules.items():
            for name in sorted(self._names.intersection(vars(module)) - done):
                done.add(name)
                yield self._reference(vars(module), name)
        yield from (d for d in self._value_attributes() if id(d) not in self._seen)

    def _visit_function(self, function: types.FunctionType) -> Iterator[Any]:
        yield from [self._reference(cell, "cell_contents") for cell in function.__closure__ or ()]
        if self._is_foreign(function.__globals__.get("__name__")):
            return
        self._reference(function, "__code__")
        yield from (self._reference(function, "__defaults__"), function.__kwdefaults__)
        variables, names = _names(function.__code__)
        self._names |= names
        yield from [self._reference(function.__globals__, name) for name in sorted(variables)]
        yield vars(function)

    def _visit_class(self, cls: type) -> Iterable[Any]:
        if _package(cls.__module__) in _OURS:
            self.classes.append(cls)
            functions = (f for f in vars(cls).values() if isinstance(f, types.FunctionType))
            patches = (f for f in functions if not self._is_foreign(f.__globals__.get("__name__")))
            return (*cls.__bases__, *patches)
        if self._is_foreign(cls.__module__):
            return ()
        self.classes.append(cls)
        self._others.append(watches.watch_class(cls))
        members = self._others[-1].was
        return (*cls.__bases__, *(item for name, item in members.items() if name != "_abc_impl"))

    def _visit_instance(self, item: Any) -> Iterator[Any]:
        cls, is_container = type(item), isinstance(item, (list, dict, set, deque, tuple, frozenset))
        if is_container:
            if isinstance(item, list) or cls is dict:
                self.containers.append((item, watches.watch_container(item)))
            elif not isinstance(item, (tuple, frozenset)):
                self.references.append(watches.watch_container(item))
            yield from self._items(item.values() if isinstance(item, dict) else item)
        elif watch := watches.watch_generator(item):
            self._others.append(watch)
            return

        if not self._is_open(cls):
            if not is_container:
                self.complete &= callable(item)
                yield from self._inside(item)
            return
        if isinstance(item, Announcing):
            self.announced.add(id(vars(item)))
        yield from (cls, getattr(item, "__dict__", None))
        for base in cls.__mro__:
            if "__slots__" in vars(base) and not self._is_foreign(base.__module__):
                slots = [n for n, v in vars(base).items() if type(v) is types.MemberDescriptorType]
                yield from [self._reference(item, name) for name in slots]

    def _inside(self, item: Any) -> Iterator[Any]:
        """The user's functions and the random generators just inside a library's object."""
        level = [item]
        for _ in range(4):
            level = gc.get_referents(*level)[:500]
            opaque = (type, types.ModuleType, types.FunctionType, types.FrameType, Value)
            for inner in level:
                if isinstance(inner, types.FunctionType):
                    if not self._is_foreign(inner.__globals__.get("__name__")):
                        yield inner
                elif isinstance(inner, (random.Random, np.random.RandomState, np.random.Generator)):
                    yield inner
            # A Cython function refers to its module's globals, which lead to everything.
            level = [x for x in level if not isinstance(x, opaque) and not _is_namespace(x)]


def _is_namespace(item: Any) -> bool:
    return type(item) is dict and "__builtins__" in item
