"""Everything that a function could read, found by following the names in its code.

An attribute is followed only if some of that code names it, so an array that nothing reads costs
nothing. Each thing that could change gets a watch, and each thing that cannot be watched is a
refusal. Objects of one type are taken together, so that many rows of data need few watches.
"""

from __future__ import annotations

import array
import gc
import types
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np

from autograd.compiler.errors import RANDOM, WORLD, Location, Refusal
from autograd.compiler.validity import trust
from autograd.compiler.validity.attributes import NAMESPACES, PROBES, AttributeWalk, slots_of
from autograd.compiler.validity.functions import Executed, Scope
from autograd.compiler.validity.trust import Origin
from autograd.compiler.validity.watches import (
    Contents,
    Entries,
    Items,
    Lengths,
    Members,
    Variables,
    Watch,
)
from autograd.core.arrays.ufuncs import METHODS
from autograd.core.hooks import no_grad
from autograd.core.ieee import Symbolic
from autograd.core.operation import BUILT_IN
from autograd.engine import Value

_LARGEST_ARRAY = 64 << 20
_COMMON_ATOMS = frozenset({float, int, bool, str, type(None), object, np.float64, types.CodeType})
_ATOMS = (
    *(complex, bytes, range, slice, Fraction, Symbolic),
    *(np.number, np.bool_, np.character, np.dtype, types.MemberDescriptorType),
)
# All that matters of these. One also has a lock, and the other a generator that it never starts.
_READS: dict[type, tuple[str, ...]] = {
    cached_property: ("func",),
    type(no_grad()): ("func", "args"),
}
READS_GRAPH = frozenset({"parents", "op", "operation", "_prev", "_op", "_children"})
_OF_VALUE = frozenset(dir(Value))
# A method of any other name that the user adds to Value is called only by the user's own code.
_CALLED_BY_US = frozenset({*BUILT_IN, *METHODS, "apply", "backward", "detach"})


class Reach(AttributeWalk):
    """What `roots` can reach, as it is now.

    Args:
        roots: The function, and any objects that it is called with.
        executed: What traces of it have run so far.
        scope: Which lines count.

    Attributes:
        values: The Values that it could read.
        outside: The ids of those, and of every other object that it could read or change.
        arrays, generators: The arrays and the random generators among those.
        names: The attribute names in the user's code.
        attributes: Those of them that are not Value's own.
        reads_types: Whether it can tell an int from a float.
        reads_graph: Whether it can tell one node from another that stands for it.
    """

    def __init__(
        self, roots: Sequence[Any], executed: Executed | None = None, scope: Scope = Scope.USERS
    ) -> None:
        super().__init__(roots, executed or Executed(), scope)
        self.values: list[Value] = []
        self._classes: set[type] = set()
        self._visit_class(Value, None)
        self._follow(list(roots), None)
        held = 0
        # A walk of all the code may lead far into a package, and one refusal is enough.
        while self._pending and not (scope is Scope.ALL and self.refusals):
            self._visit(*self._pending.pop())
            if not self._pending:
                self._follow_new_names()
            if not self._pending and self.values[held:] and self._tells_values_apart():
                self._hold(self.values[held:], None)
                held = len(self.values)
        self._watch_attributes()
        self._state.is_complete = True
        self._sum_up()
        self.dormant = {cls: [] for cls in self.dormant}
        del self._seen, self._holders, self._classes, self._pending  # or a model would stay alive

    def watch_stores(self) -> list[Watch]:
        """New watches on the Values' attributes, which need only hold for the length of a run."""
        dicts = list(map(vars, self.values)) if self.assigned - {"data", "grad"} else []
        return [Entries(each, state=state) for state, each in self._by_state(dicts) if each]

    def _sum_up(self) -> None:
        named = self._users_names
        dicts = [each for holders in self._holders for each in holders.dicts]
        self.outside = {*self._seen, *map(id, self.values), *map(id, dicts)}
        # If one of those were freed, its id could come to mean another object.
        self._kept = dicts, [x for key, x in self._seen.items() if key not in self._root_ids]
        # A view of a view names the owner of the memory as its base, so that is outside too.
        self.arrays = [x for x in self._seen.values() if isinstance(x, np.ndarray)]
        self.outside.update(id(x.base) for x in self.arrays if x.base is not None)
        self.generators = [
            x for each in self._holders if each.origin is RANDOM for x in each.objects
        ]
        self.attributes, self.names = self._added_names(), set(named)
        tests_types = self._has_seen((isinstance, type)) and any(map(_is_numeric, self._classes))
        probes = self._probes_anything or self._has_seen(PROBES)
        self.reads_types = tests_types or probes or "__class__" in named
        self.reads_graph = self._tells_values_apart() or not READS_GRAPH.isdisjoint(named)
        # Under `jit`, a trace stands in for each `.grad` that it hears of.
        is_heard = self._state.changes and "grad" not in self._unheard_names | self._hidden_names
        if "grad" in named and (self.values or self._state.places) and not is_heard:
            self._refuse(trust.GRAD, named["grad"])
        if "local_grads" in named:
            self._refuse(trust.LOCAL_GRADS, named["local_grads"])
        for name in self._unheard_names.intersection(trust.ARRAY_TO_FILE):
            self._refuse(WORLD, named.get(name))
        self.has_unheard_calls |= not self._unheard_names.isdisjoint(self._impure_names)
        self.refusals.sort(key=lambda refusal: not refusal.is_certain)

    def _added_names(self) -> set[str]:
        return {name for name in self._users_names.keys() - _OF_VALUE if name[:2] != "__"}

    def _tells_values_apart(self) -> bool:
        """Whether the code may read an attribute that the user has given to a Value."""
        if self._probes_values or self._has_seen(PROBES) or "label" in self._users_names:
            return True
        own = self._users_names.keys() - {"data", "grad"}
        kinds = set(map(type, self.values)) if own else ()
        if any(
            not callable(getattr(kind, name, len)) for kind in kinds for name in self._added_names()
        ):
            return True  # An instance may later override this attribute of its class.
        return bool(kinds) and not own.isdisjoint(
            chain(*map(slots_of, kinds), *map(vars, self.values))
        )

    def _visit(self, items: Sequence[Any], where: Location | None) -> None:
        kinds = dict.fromkeys(map(type, items))
        for kind in [kind for kind in kinds if kind not in _COMMON_ATOMS]:
            group: Any = (
                items if len(kinds) == 1 else [item for item in items if type(item) is kind]
            )
            self._with_instances.update(kind.__mro__)
            if issubclass(kind, Value):
                self.values += group
                self._visit_class(kind, where)
            elif new := {id(item): item for item in group if id(item) not in self._seen}:
                self._seen |= new
                self._visit_group(kind, list(new.values()), where)

    def _visit_group(self, kind: type, group: list[Any], where: Location | None) -> None:
        if kind is types.FunctionType:
            for function in group:
                if self._visit_function(function, where):
                    self._hold([function], where)
        elif trust.is_function(group[0]) or kind is types.GetSetDescriptorType:
            for function in group:
                self._visit_native_function(function, where)
        elif issubclass(kind, type):
            for cls in group:
                self._makes_objects |= trust.of(cls) is Origin.USER
                self._refuse_calls(trust.of_call(cls), where)
                if cls is not type and trust.of_instances(cls) is None:
                    self._visit_class(cls, where)
        elif issubclass(kind, types.ModuleType):
            for module in group:
                self._hold([module], where)
        elif kind is ContextVar:
            self._follow(self._watch(Variables(group, where)), where)
        elif trust.is_idle(kind) or kind in NAMESPACES:
            self._hold(group, where)
        elif kind in _READS:
            held = [getattr(item, x, None) for item in group for x in _READS[kind]]
            self._follow_unheard(held, where)
        elif callable(group[0]) and trust.of_instances(kind) and not hasattr(kind, "__getitem__"):
            self._refuse_calls(trust.of_instances(kind), where)  # such as a function of JAX's
        elif not issubclass(kind, _ATOMS) or trust.of(kind) is Origin.USER:
            self._visit_class(kind, where)
            if not isinstance(trust.of(kind), Refusal):
                self._visit_contents(kind, group, where)
                if kind.__module__.startswith("autograd."):  # ours say what they read
                    names = getattr(kind, "_reads", ())
                    self._follow([getattr(item, x) for item in group for x in names], where)
                elif kind.__dictoffset__ or slots_of(kind):
                    self._hold(group, where)

    def _visit_native_function(self, function: Any, where: Location | None) -> None:
        owner = getattr(function, "__self__", None)
        if owner is not None and not isinstance(owner, types.ModuleType):
            self._names.setdefault(getattr(function, "__name__", ""), where)
            self._follow([owner, getattr(function, "__func__", None)], where)
        elif callable(function):
            self._refuse_calls(trust.of_call(function), where)

    def _visit_contents(self, kind: type, group: list[Any], where: Location | None) -> None:
        if issubclass(kind, Iterator):
            self._refuse(trust.ITERATOR, where)
        elif issubclass(kind, (tuple, frozenset)):
            self._follow(list(chain.from_iterable(group)), where)
        elif issubclass(kind, dict):
            self._state.search(group)
            for state, dicts in self._by_state(group):
                self._follow(self._watch(Entries(dicts, where, state=state)), where)
            if issubclass(kind, defaultdict):  # a look-up may call its factory, and add an item
                self.may_write_unheard = True
                self._follow_unheard([each.default_factory for each in group], where)
            if issubclass(kind, OrderedDict):  # its order is not the dict's own
                self._watch(Items(group, where))
        elif issubclass(kind, (list, set, deque, bytearray, array.array)):
            if kind is list and (lists := list(filter(self._state.includes_list, group))):
                self._watch(Lengths(lists, where))
                group = [each for each in group if not self._state.is_in(each)]
            if group:
                self._follow(self._watch(Items(group, where)), where)
        elif issubclass(kind, np.ndarray):
            if (size := max(each.nbytes for each in group)) > _LARGEST_ARRAY:
                what = f"a function that reads an array of {size >> 20} MB"
                remedy = "pass the part that is needed as an argument"
                self._refuse(Refusal(what, remedy, is_certain=False), where)
            if any(each.dtype.kind == "T" for each in group):  # a long item lies elsewhere
                self._refuse(trust.unknown("an array of StringDType"), where)
            group = [each for each in group if each.nbytes <= _LARGEST_ARRAY]
            self._follow(self._watch(Contents(group, where))[3 * len(group) :], where)
        elif trust.of(kind) is Origin.PURE:
            # Such as a view of a dict, a static method, or the results of a cached function.
            own = {id(vars(item)) for item in group if kind.__dictoffset__}
            inside = [x for x in gc.get_referents(*group) if id(x) not in own]
            inside = [x for x in inside if not isinstance(x, (type, types.ModuleType))]
            is_heard = kind in (staticmethod, classmethod, partial)
            (self._follow if is_heard else self._follow_unheard)(inside, where)

    def _visit_class(self, cls: type, where: Location | None) -> None:
        if cls in self._classes:
            return
        self._classes.add(cls)
        known = trust.of(cls)
        if isinstance(known, Refusal):
            self._refuse(known, where)
        elif known is not Origin.PURE:
            if known is Origin.OURS:  # the user may have patched it
                self._watch(Members([cls]))
                for name, member in list(vars(cls).items()):
                    if type(member) is types.FunctionType and trust.of(member) is Origin.USER:
                        is_heard = name[0] != "_" and name not in _CALLED_BY_US
                        is_heard &= issubclass(cls, Value)
                        (self._follow if is_heard else self._follow_unheard)([member], where)
            if not cls.__module__.startswith("autograd."):
                self._hold([cls], where)
            for base in {*cls.__bases__, type(cls)} - {type}:
                self._visit_class(base, where)


def values_in_reach(roots: Sequence[Any]) -> list[Value]:
    """The Values that these functions could read."""
    return Reach(roots, scope=Scope.POSSIBLE).values


def _is_numeric(cls: type) -> bool:
    return issubclass(cls, (int, float, np.generic)) or cls.__module__ == "numbers"
