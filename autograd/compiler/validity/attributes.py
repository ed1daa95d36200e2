"""Following the attributes of objects, classes and modules that the code turns out to name."""

from __future__ import annotations

import argparse
import dataclasses
import gc
import operator
from abc import ABC
from collections.abc import Iterable, Sequence
from types import FunctionType, MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any, Generic, Protocol

import numpy as np

from autograd.compiler.errors import RANDOM, Location, Refusal
from autograd.compiler.validity import trust
from autograd.compiler.validity.functions import Executed, FunctionWalk, Scope, is_impure
from autograd.compiler.validity.state import State
from autograd.compiler.validity.trust import Origin
from autograd.compiler.validity.watches import Entries, Fields
from autograd.engine import Value

# With one of these, code can read or write an attribute without naming it.
PROBES = getattr, hasattr, vars, AttributeError
_READERS = (
    *(*PROBES, operator.attrgetter, operator.methodcaller),
    *(dataclasses.asdict, dataclasses.astuple, dataclasses.replace),
)
_READERS_BY_NAME = frozenset(
    {"__dict__", "__getattribute__", "__setattr__", "__delattr__", "format"}
)
_SEARCHES = frozenset({"parameters", "named_parameters"})

NAMESPACES = SimpleNamespace, argparse.Namespace
# These read no attribute by a name of their own.
_INERT_BASES = tuple, type, ABC, Generic, Protocol, SimpleNamespace, *argparse.Namespace.__mro__
_FORMATTERS, _FORMATS = ("__format__", "__repr__", "__str__"), (ascii, format, repr, str)
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})
_BOOKKEEPING = frozenset(
    {"__dict__", "__weakref__", "__slotnames__", "__warningregistry__", "_abc_impl"}
    | {"__init_subclass__", "__del__", "__annotate_func__", "__annotations_cache__"}
)
_PLACE = frozenset({"_page", "_grad_page", "_index"})  # of a Parameter's numbers


class _Holders:
    """Some objects that have attributes, or one class or module.

    Attributes:
        unread: The attributes that have not been followed.
        unwatched: Those of them that need no watch either.
    """

    def __init__(self, objects: Sequence[Any], where: Location | None) -> None:
        self.objects, self.where, first = objects, where, objects[0]
        kinds = {first} if isinstance(first, type) else set(map(type, objects))
        self.origin: Origin | Refusal = Origin.USER
        self.slots: set[str] = set()
        if isinstance(first, ModuleType):
            self.origin, self.dicts = trust.by_name(first.__name__), [vars(first)]
            if self.origin is not Origin.USER:  # a library may load some of it only when asked
                self.dicts = [dict.fromkeys(dir(first))]
        elif isinstance(first, type):  # the dict lies behind a read-only view
            self.origin, self.dicts = trust.of(first), gc.get_referents(vars(first))
        elif trust.is_idle(type(first)):
            self.origin, self.dicts = trust.of(type(first)), [dict.fromkeys(dir(first))]
        else:
            self.slots = self.slots.union(*map(slots_of, kinds))
            self.dicts = list(map(vars, objects)) if type(first).__dictoffset__ else []
        self.unread = self.slots.union(*self.dicts) - _BOOKKEEPING
        self.unwatched = self.unread.union(_BOOKKEEPING)
        if isinstance(first, Value):
            self.unread, self.unwatched = self.unread - _PLACE, self.unwatched | _PLACE
        # A library's class, such as UserDict, reads them by names of its own.
        bases = {base for kind in kinds for base in kind.__mro__}.difference(_INERT_BASES)
        self.is_librarys = Origin.PURE in map(trust.of, bases - {ModuleType, FunctionType})

    def items(self, name: str, state: State | None = None) -> list[Any]:
        """What each of them has by this name, unless it is state."""
        if name in self.slots:
            pairs = [(owner, getattr(owner, name, None)) for owner in self.objects]
        else:
            pairs = [(owner, owner[name]) for owner in self.dicts if name in owner]
        if state is None or self.origin is not Origin.USER or isinstance(self.objects[0], type):
            return [item for _, item in pairs]
        return [item for owner, item in pairs if not state.includes(owner, name, item)]


class AttributeWalk(FunctionWalk):
    """The part of a walk that pairs the names in the code with the objects that have them.

    Attributes:
        dormant: The operators and properties of each class that has no instance in reach. They
            cannot run until the class is called.
    """

    def __init__(self, roots: Sequence[Any], executed: Executed, scope: Scope) -> None:
        super().__init__(roots, executed, scope)
        self._impure_names: set[str] = set()  # of the attributes that were found to be `is_impure`
        self._holders: list[_Holders] = []
        self._makes_objects = False
        self.dormant: dict[type, list[tuple[list[Any], Location | None]]] = {}
        given = [root for root in roots if isinstance(root, type)]  # those of the arguments
        self._with_instances = {base for cls in (*given, *executed.classes) for base in cls.__mro__}

    def _has_seen(self, items: Iterable[object]) -> bool:
        return not self._seen.keys().isdisjoint(map(id, items))

    def _hold(self, objects: Sequence[Any], where: Location | None) -> None:
        self._holders.append(_Holders(objects, where))
        self._follow_attributes(self._holders[-1])

    def _follow_new_names(self) -> None:
        for holders in self._holders:
            self._follow_attributes(holders)
        may_make_any = self._scope in (Scope.ALL, Scope.POSSIBLE) or "__new__" in self._users_names
        for cls in [cls for cls in self.dormant if may_make_any or cls in self._with_instances]:
            for items, where in self.dormant.pop(cls):
                self._follow_unheard(items, where)

    def _follow_attributes(self, holders: _Holders) -> None:
        reads_any = self._has_seen(_READERS) or not _READERS_BY_NAME.isdisjoint(self._users_names)
        first = holders.objects[0]
        if isinstance(first, ModuleType) and holders.origin is not Origin.USER:
            return self._follow_library(holders, reads_any)
        if isinstance(holders.origin, Refusal):
            return self._follow_idle(holders, holders.origin, reads_any)
        reads_any = reads_any or (isinstance(first, NAMESPACES) and self._compares_namespaces())
        reads_all = holders.is_librarys or (reads_any and holders.origin is Origin.USER)
        makes_objects = self._makes_objects or "__class__" in self._names
        is_searched = holders.origin is Origin.USER and not _SEARCHES.isdisjoint(self._names)
        for name in sorted(holders.unread):
            if name in _CONSTRUCTORS:
                is_read = makes_objects
            elif name in _FORMATTERS:
                is_read = name in self._names or "format" in self._names or self._has_seen(_FORMATS)
            elif name.startswith("__"):  # Python calls special methods without naming them
                is_read = name in self._names or any(map(_is_method, holders.items(name)))
            else:
                is_read = reads_all or name in self._names
            if is_read:
                self._follow_attribute(holders, name)
                holders.unread.remove(name)
            elif is_searched and name in holders.unwatched and not name.startswith("__"):
                items = holders.items(name, self._state)
                self._follow(list(filter(_may_hold_values, items)), holders.where)
            else:
                continue
            holders.unwatched.discard(name)
        return None

    def _follow_attribute(self, holders: _Holders, name: str) -> None:
        items, where = holders.items(name, self._state), self._names.get(name) or holders.where
        if any(map(is_impure, {type(item): item for item in items}.values())):
            self._impure_names.add(name)
        # Python itself calls an operator or a property. The trace hears a call or a constructor.
        is_special = name.startswith("__") and name not in ("__call__", *_CONSTRUCTORS)
        owner = holders.objects[0]
        if isinstance(owner, type) and (
            isinstance(items[0], property) or (is_special and _is_method(items[0]))
        ):
            self.dormant.setdefault(owner, []).append((items, where))
        elif holders.is_librarys and not isinstance(
            owner, type
        ):  # as np.vectorize holds a function
            self._follow_unheard(items, where)
        else:
            self._follow(items, where)

    def _compares_namespaces(self) -> bool:
        """`==` between two namespaces reads all their attributes."""
        groups = [each.objects for each in self._holders if isinstance(each.objects[0], NAMESPACES)]
        return "==" in self._names and sum(map(len, groups)) + self._has_seen(NAMESPACES) > 1

    def _follow_idle(self, holders: _Holders, refusal: Refusal, reads_any: bool) -> None:
        """A generator, a path or a logger counts only if the code uses one of its attributes."""
        names = [name for name in holders.unread if name[0] != "_" and name in self._names]
        cls = type(holders.objects[0])
        if reads_any or not all(callable(getattr(cls, name, None)) for name in names):
            self._refuse(refusal, holders.where)
        elif names:
            self._impure_names.update(names)
            self._refuse_calls(refusal, holders.where)

    def _follow_library(self, holders: _Holders, reads_any: bool) -> None:
        """A module that is imported inside a function, or passed around, may meet any name."""
        [module] = holders.objects
        if reads_any and module is np:  # of its data, only the generators can change
            self._refuse_calls(RANDOM, holders.where)
            self.has_unheard_calls |= self.may_write_unheard
        elif reads_any and isinstance(holders.origin, Refusal):
            self._refuse(holders.origin, holders.where)
        for name in sorted(self._users_names.keys() & holders.unread):
            where = self._users_names[name]
            self._follow([item := self._in_module(module, name, where)], where)
            self._impure_names.update([name] * is_impure(item))
            holders.unread.remove(name)

    def _watch_attributes(self) -> None:
        """Once the walk is over. An attribute that is added later counts as a change."""
        labels = {"_column_names"} - self._users_names.keys()  # `fit` leaves these on a model
        for holders in self._holders:
            objects, ignored = holders.objects, holders.unwatched | labels
            if holders.origin is not Origin.USER:
                continue
            for state, dicts in self._by_state(holders.dicts):
                self._watch(Entries(dicts, holders.where, ignored, self._names, state))
            for state, group in self._by_state(objects):
                fields = sorted(holders.slots - ignored - state)
                where = self._names.get(fields[0]) if fields else None
                if not isinstance(objects[0], (type, ModuleType, FunctionType, Value)):
                    fields += ["__class__", "__dict__"] if holders.dicts else ["__class__"]
                if fields:
                    self._watch(Fields(group, fields, where, has_state=bool(state)))

    def _by_state(self, owners: Sequence[Any]) -> Iterable[tuple[frozenset[Any], Sequence[Any]]]:
        """These dicts or objects, grouped by which of their keys are state."""
        if not self._state.places:
            return [(frozenset(), owners)]
        groups: dict[frozenset[Any], list[Any]] = {}
        for owner in owners:
            groups.setdefault(self._state.keys_in(owner), []).append(owner)
        return groups.items()


def slots_of(cls: type) -> list[str]:
    """The slots of an instance, but for those that our own classes give it."""
    return [
        name
        for base in cls.__mro__[:-1]
        if trust.of(base) is not Origin.OURS
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType and not name.startswith("__")
        if getattr(cls, name) is member  # a subclass may hide it behind a property
    ]


def _is_method(item: object) -> bool:
    return callable(item) or isinstance(item, (property, classmethod))


def _may_hold_values(item: object) -> bool:
    """`parameters()` looks at every attribute, but finds nothing in data or in a file."""
    if isinstance(item, np.ndarray):
        return bool(item.dtype == object)
    if type(item) is FunctionType:
        return item.__closure__ is not None
    return not isinstance(trust.of(type(item)), Refusal)
