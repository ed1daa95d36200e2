"""Following the names in a function's code: its globals, its closure and its imports."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import chain
from types import BuiltinMethodType, CellType, CodeType, FunctionType, ModuleType
from typing import Any

from autograd.compiler.errors import Location, Refusal
from autograd.compiler.trace.hooks import CALLS_BACK
from autograd.compiler.trace.rewrite import all_names
from autograd.compiler.validity import trust
from autograd.compiler.validity.compare import MISSING
from autograd.compiler.validity.names import Kind, Use, uses
from autograd.compiler.validity.state import State
from autograd.compiler.validity.trust import Origin
from autograd.compiler.validity.watches import Fields, Name, Place, Watch

# A subclass of Value that sets these has touched no Value from outside, and read no graph.
_OF_A_NEW_VALUE = frozenset({"grad", "_children", "_local_grads"})


@dataclass
class Executed:
    """The lines that some traces have run, the functions run unheard, and the classes called.

    With them goes the `state`, which every walk for those traces must leave out alike.
    """

    state: State = field(default_factory=State)
    lines: set[Location] = field(default_factory=set)
    unheard: set[CodeType] = field(default_factory=set)
    classes: set[type] = field(default_factory=set)

    def count_discoveries(self) -> int:
        """It grows when a trace runs code that a walk of the user's code would not have read."""
        return len(self.classes) + sum("-packages" in file for file, _ in self.lines)


class Scope(Enum):
    """Which lines of heard code a walk reads. It always reads the whole of unheard code."""

    USERS = auto()  # all of the user's. An installed package may be vast, so only those that ran.
    POSSIBLE = auto()  # the same, with the operators of classes that have no instance yet
    EXECUTED = auto()  # those that have run
    FINISHED = auto()  # the same, and all of any function that was never heard to start
    ALL = auto()  # all, since unheard code may call any function but the one that is traced


class FunctionWalk:
    """The part of a walk that reads code. It leaves the objects that it finds in `_pending`.

    Attributes:
        watches: One for each thing that the code could read.
        refusals: What it could read or do that no watch would notice.
        assigned: The attributes that it assigns to.
        catches: Whether it has an exception handler.
        meets_packages: Whether it could call the code of an installed package.
        may_write_unheard: Whether it could change something without the trace hearing first.
        has_unheard_calls: Whether unheard code could call anything but pure libraries.
        compares_unheard: Whether unheard code asks if one thing `is` another.
    """

    def __init__(self, roots: Sequence[Any], executed: Executed, scope: Scope) -> None:
        self.watches: list[Watch] = []
        self.refusals: list[Refusal] = []
        self.catches = self.meets_packages = False
        self.may_write_unheard = self.has_unheard_calls = self.compares_unheard = False
        self._executed, self._scope, self._unheard = executed, scope, set(executed.unheard)
        self._files = {file for file, _ in executed.lines}
        self._root_ids = set(map(id, roots))
        self._pending: list[tuple[Sequence[Any], Location | None]] = []
        self._seen: dict[int, Any] = {}
        # Attribute names, each with a line that has it: in any code, and in the user's own.
        self._names: dict[str, Location | None] = {"keys": None}  # which `**` calls
        self._users_names: dict[str, Location] = {}
        self._unheard_names: set[str] = set()
        self.assigned: set[str] = set()
        self._state = executed.state
        # A probe asks for an attribute that may not be there.
        self._probes_anything = self._probes_values = False
        self._hidden_names: set[str] = set()  # attributes that may be read with no hook
        self._watched: set[tuple[int, str]] = set()

    def _follow(self, items: Sequence[Any], where: Location | None) -> None:
        self._pending.append((items, where))

    def _follow_unheard(self, items: Sequence[Any], where: Location | None) -> None:
        """Follow things that Python or a library may call, with no word to the trace."""
        for item in chain.from_iterable(map(_functions_in, items)):
            if type(item) is not FunctionType or trust.of(item) is not Origin.USER:
                self.has_unheard_calls |= not isinstance(item, type) and is_impure(item)
                owner = item.__self__ if type(item) is BuiltinMethodType else None
                self.may_write_unheard |= hasattr(owner, "__len__")  # such as `log.append`
            elif item.__code__ not in self._unheard:
                self._unheard.add(item.__code__)
                self._seen.pop(id(item), None)  # it may have been read only in part
        self._follow(items, where)

    def _refuse(self, refusal: Refusal, where: Location | None) -> None:
        self.refusals.append(refusal.at(where))

    def _refuse_calls(self, refusal: Refusal | None, where: Location | None) -> None:
        """A trace stops by itself at such a call, unless unheard code makes it."""
        if refusal is not None and self._scope is Scope.ALL:
            self._refuse(refusal, where)

    def _watch(self, watch: Watch) -> Any:
        self.watches.append(watch)
        return watch.was

    def _look_up(self, names: dict[str, Any], name: str, where: Location | None) -> Any:
        if (id(names), name) not in self._watched:
            self._watched.add((id(names), name))
            self._watch(Name(names, name, where))
        return names.get(name, MISSING)

    def _variable(self, names: dict[str, Any], name: str, where: Location | None) -> Any:
        """A global of the user's. If it is state, there is nothing to follow."""
        is_state = self._state.includes(names, name, names.get(name, MISSING))
        return None if is_state else self._look_up(names, name, where)

    def _visit_function(self, function: FunctionType, where: Location | None) -> bool:
        """True if it is the user's, and may run."""
        code, known = function.__code__, trust.of(function)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        if isinstance(known, Refusal):
            self._refuse_calls(known, where)
        elif known is Origin.USER:
            return self._visit_code(function, cells, where)
        # NumPy 1 wraps its own functions in the first way. One of the second is never compiled.
        elif not hasattr(function, "_implementation") and not hasattr(function, "_is_replayed"):
            # A library's function counts only for what it may read of the user's.
            self._names = dict.fromkeys(all_names(code), where) | self._names
            held = Fields(list(cells.values()), ["cell_contents"]).was
            held = [x for x in held if not isinstance(x, type)]
            # Our own functions pass the user's through `callee`, so the trace hears those.
            (self._follow if known is Origin.OURS else self._follow_unheard)(held, where)
        return False

    def _visit_code(
        self, function: FunctionType, cells: dict[str, CellType], where: Location | None
    ) -> bool:
        code = function.__code__
        is_unheard, is_installed = code in self._unheard, "-packages" in code.co_filename
        self.meets_packages |= is_installed
        is_whole = self._is_read_whole(function, is_unheard, is_installed)
        if is_installed and not (is_whole or self._has_started(code)):
            return False
        # The methods that `dataclass` writes only read the fields, or refuse to set them.
        is_generated = code.co_filename == "<string>" and code.co_flags & inspect.CO_NESTED
        is_harmless = is_generated and code.co_name.startswith("__") and code.co_name != "__init__"
        self.may_write_unheard |= is_unheard and not is_harmless
        fields = Fields([function], ["__code__", "__defaults__", "__kwdefaults__"], where)
        self._follow(self._watch(fields), where)
        for use in uses(code):
            if is_harmless and use.kind is not Kind.ATTRIBUTE:
                continue
            if is_whole or (code.co_filename, use.line) in self._executed.lines:
                item = self._visit_use(function, cells, use)
                # A generated `__init__` asks only whether an argument `is` its own default.
                if is_unheard and not (is_harmless or (is_generated and use.kind is Kind.IDENTITY)):
                    self._note_unheard(use, item)
                elif is_whole and self._scope is Scope.ALL:  # Unheard code may call it.
                    self._hidden_names.update({"grad"} & {use.name, *use.attributes})
        return True

    def _is_read_whole(self, function: FunctionType, is_unheard: bool, is_installed: bool) -> bool:
        code, scope = function.__code__, self._scope
        if scope in (Scope.USERS, Scope.POSSIBLE):
            return not is_installed
        if scope is Scope.ALL and (
            id(function) not in self._root_ids or code.co_name in all_names(code)
        ):
            return True
        return is_unheard or (
            scope is Scope.FINISHED and not is_installed and not self._has_started(code)
        )

    def _has_started(self, code: CodeType) -> bool:
        lines = ((code.co_filename, line) for *_, line in code.co_lines())
        return code.co_filename in self._files and not self._executed.lines.isdisjoint(lines)

    def _note_unheard(self, use: Use, item: Any) -> None:
        self._unheard_names.update(use.attributes, [use.name] * (use.kind is Kind.ATTRIBUTE))
        self.compares_unheard |= use.kind is Kind.IDENTITY
        calls_anything = use.kind in (Kind.CALL, Kind.IMPORT) or id(item) in CALLS_BACK
        self.has_unheard_calls |= calls_anything or is_impure(item)

    def _visit_use(self, function: Any, cells: dict[str, CellType], use: Use) -> Any:
        """Returns the object that the name stands for, if it is known."""
        where, item = (function.__code__.co_filename, use.line), MISSING
        attributes = list(use.attributes)
        if use.kind is Kind.GLOBAL:
            item = self._variable(function.__globals__, use.name, where)
            if item is MISSING:
                item = self._look_up(function.__builtins__, use.name, where)
            self._note_store(use, Place(function.__globals__, use.name))
        elif use.kind is Kind.FREE and use.name in cells:
            place = Place(cells[use.name], "cell_contents")
            if not self._state.includes(*place, place.get()):
                [item] = self._watch(Fields([place.owner], [place.key], where))
            self._note_store(use, place)
        elif use.kind is Kind.ATTRIBUTE:
            starts_self = use.is_store and use.is_on_self and function.__name__ == "__init__"
            if starts_self and use.name in _OF_A_NEW_VALUE:
                self._names.setdefault(use.name, where)  # it may be a property
                return item
            attributes = [use.name]
            self.assigned.update(attributes * use.is_store)
        elif use.kind is Kind.IMPORT:
            self._visit_import(function, use.name, where)
        elif use.kind is Kind.HANDLER:
            self.catches = True
        elif use.kind is Kind.PATTERN:
            attributes = ["__class__", "__dict__"]
        elif use.kind is Kind.FORMAT:
            self._names.setdefault("format", where)
        elif use.kind is Kind.EQUALITY:
            self._names.setdefault("==", where)
        while attributes and isinstance(item, ModuleType):
            item = self._in_module(item, attributes.pop(0), where)
        for name in attributes:
            if use.is_store or name not in self._users_names:
                self._names[name] = self._users_names[name] = where
        if attributes and (item is getattr or item is hasattr):  # it reads only that one
            self._probes_values |= not (use.is_on_self or attributes[0].startswith("__"))
            self._probes_anything = True
            self._hidden_names.add(attributes[0])
            return item
        if item is type:
            self._names.setdefault("__class__", where)
        self._follow([item], where)
        return item

    def _note_store(self, use: Use, place: Place) -> None:
        """No hook hears an assignment to a variable. One to state is found after the trace."""
        if use.is_store:
            self.may_write_unheard |= place.key not in self._state.keys_in(place.owner)

    def _visit_import(self, function: FunctionType, name: str, where: Location) -> None:
        package = function.__globals__.get("__package__") or ""
        names = name, name.partition(".")[0], f"{package}.{name}".rstrip(".")
        modules = [self._look_up(sys.modules, each, where) for each in names]
        if all(module is MISSING for module in modules):
            self._refuse(trust.unknown(f"the module {name}"), where)
        self._follow(modules, where)

    def _in_module(self, module: ModuleType, name: str, where: Location | None) -> Any:
        if trust.by_name(module.__name__, name) is Origin.USER:
            self._follow_unheard([vars(module).get("__getattr__")], where)
            return self._variable(vars(module), name, where)
        item = getattr(module, name, MISSING)  # a library may load it only now
        return self._look_up(vars(module), name, where) if name in vars(module) else item


def is_impure(item: Any) -> bool:
    """Whether this is something that can be called, and is no pure function of a library."""
    if (parts := _functions_in(item))[0] is not item:
        return any(map(is_impure, parts))
    if not callable(item):
        return False
    owner = getattr(item, "__self__", None) if trust.is_function(item) else None
    if owner is not None and not isinstance(owner, ModuleType):
        return trust.of_instances(type(owner)) is not None
    known = trust.of(item if isinstance(item, type) or trust.is_function(item) else type(item))
    is_layer = type(item).__module__.startswith("nn.")  # it may hold a function of the user's
    return known is Origin.USER or is_layer or trust.of_call(item) is not None


def _functions_in(item: Any) -> list[Any]:
    """The functions that a property, a method or a partial function calls."""
    if isinstance(item, property):
        return [item.fget, item.fset, item.fdel]
    if isinstance(item, partial):
        return _functions_in(item.func)
    is_method = isinstance(item, (classmethod, staticmethod)) or inspect.ismethod(item)
    return [item.__func__] if is_method else [item]
