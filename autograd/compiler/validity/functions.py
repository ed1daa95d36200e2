"""Following the names in a function's code: its globals, its closure and its imports."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from types import CellType, FunctionType, ModuleType
from typing import Any

from autograd.compiler.errors import Location, Refusal
from autograd.compiler.trace.twins import VOUCHED_FOR
from autograd.compiler.validity import trust
from autograd.compiler.validity.compare import MISSING
from autograd.compiler.validity.lines import Lines
from autograd.compiler.validity.names import Kind, Use, all_names, uses
from autograd.compiler.validity.trust import Origin
from autograd.compiler.validity.watches import Fields, Name, Watch

# A subclass of Value that sets these has touched no Value from outside, and read no graph.
_OF_A_NEW_VALUE = frozenset({"grad", "_children", "_local_grads"})


class FunctionWalk:
    """The part of a walk that reads code. It leaves the objects that it finds in `_pending`.

    Attributes:
        watches: One for each thing that the code could read.
        doubts: What it could read or do that no watch would notice.
        catches: Whether it has an exception handler.
        meets_packages: Whether it could call the code of an installed package.
        package_lines: The lines of such code that were followed.
    """

    def __init__(self, lines: Lines, is_narrow: bool) -> None:
        self.watches: list[Watch] = []
        self.doubts: list[Refusal] = []
        self.catches = self.meets_packages = False
        self.package_lines: set[Location] = set()
        self._lines, self._is_narrow = lines, is_narrow
        self._pending: list[tuple[Sequence[Any], Location | None]] = []
        # Attribute names, each with a line that has it: in any code, and in the user's own.
        self._names: dict[str, Location | None] = {"keys": None}  # which `**` calls
        self._users_names: dict[str, Location] = {}
        # A probe asks for an attribute that may not be there.
        self._assigns_attributes = self._probes_anything = self._probes_values = False
        self._watched: set[tuple[int, str]] = set()

    def _follow(self, items: Sequence[Any], where: Location | None) -> None:
        self._pending.append((items, where))

    def _doubt(self, doubt: Refusal, where: Location | None) -> None:
        self.doubts.append(doubt._replace(location=where))

    def _watch(self, watch: Watch) -> Any:
        self.watches.append(watch)
        return watch.was

    def _look_up(self, names: dict[str, Any], name: str, where: Location | None) -> Any:
        if (id(names), name) not in self._watched:
            self._watched.add((id(names), name))
            self._watch(Name(names, name, where))
        return names.get(name, MISSING)

    def _visit_function(self, function: FunctionType, where: Location | None) -> bool:
        """True if it is the user's, and may run."""
        code, known = function.__code__, trust.of(function)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        if isinstance(known, Refusal):
            self._doubt(known, where)
        elif known is not Origin.USER:  # it counts only for what it may read of the user's
            self._names = dict.fromkeys(all_names(code), where) | self._names
            held = Fields(list(cells.values()), ["cell_contents"]).was
            self._follow([x for x in held if not isinstance(x, type)], where)
        else:
            return self._visit_code(function, cells, where)
        return False

    def _visit_code(
        self, function: FunctionType, cells: dict[str, CellType], where: Location | None
    ) -> bool:
        code, lines = function.__code__, self._lines
        # An installed package may be vast, so only the lines of it that run are ever followed.
        is_installed = "-packages" in code.co_filename
        self.meets_packages |= is_installed
        if (is_installed or self._is_narrow) and not lines.entered(code):
            return False
        fields = Fields([function], ["__code__", "__defaults__", "__kwdefaults__"], where)
        self._follow(self._watch(fields), where)
        for use in uses(code):
            line = code.co_filename, use.line
            if line in lines.ran or not (is_installed or self._is_narrow):
                self._visit_use(function, cells, use)
                if is_installed:
                    self.package_lines.add(line)
        return True

    def _visit_use(self, function: Any, cells: dict[str, CellType], use: Use) -> None:
        where, item = (function.__code__.co_filename, use.line), MISSING
        attributes = list(use.attributes)
        if use.kind is Kind.GLOBAL:
            item = self._look_up(function.__globals__, use.name, where)
            if item is MISSING:
                item = self._look_up(function.__builtins__, use.name, where)
        elif use.kind is Kind.FREE and use.name in cells:
            [item] = self._watch(Fields([cells[use.name]], ["cell_contents"], where))
        elif use.kind is Kind.ATTRIBUTE:
            starts_self = use.is_store and use.is_on_self and function.__name__ == "__init__"
            if starts_self and use.name in _OF_A_NEW_VALUE:
                self._names.setdefault(use.name, where)  # it may be a property
                return
            attributes = [use.name]
            self._assigns_attributes |= use.is_store
        elif use.kind is Kind.IMPORT:
            self._visit_import(function, use.name, where)
        elif use.kind is Kind.HANDLER:
            self.catches = True
        elif use.kind is Kind.PATTERN:
            attributes = ["__class__", "__dict__"]
        while attributes and isinstance(item, ModuleType):
            item = self._in_module(item, attributes.pop(0), where)
        for name in attributes:
            if use.is_store or name not in self._users_names:
                self._names[name] = self._users_names[name] = where
        if attributes and (item is getattr or item is hasattr):  # it reads only that one
            self._probes_values |= not (use.is_on_self or attributes[0].startswith("__"))
            self._probes_anything = True
            return
        if item is type:
            self._names.setdefault("__class__", where)
        is_heard = self._is_narrow and where not in self._lines.ran_unheard
        if not (is_heard and _is_vouched_for(item)):
            self._follow([item], where)

    def _visit_import(self, function: FunctionType, name: str, where: Location) -> None:
        package = function.__globals__.get("__package__") or ""
        names = name, name.partition(".")[0], f"{package}.{name}".rstrip(".")
        modules = [self._look_up(sys.modules, each, where) for each in names]
        if all(module is MISSING for module in modules):
            self._doubt(trust.unknown(f"the module {name}"), where)
        self._follow(modules, where)

    def _in_module(self, module: ModuleType, name: str, where: Location | None) -> Any:
        known = trust.by_name(module.__name__, name)
        if known is Origin.USER:
            self._follow([vars(module).get("__getattr__")], where)
            return self._look_up(vars(module), name, where)
        item = getattr(module, name, MISSING)  # a library may load it only now
        is_judged_later = isinstance(item, ModuleType) or _is_vouched_for(item)
        if isinstance(known, Refusal) and not is_judged_later:
            self._doubt(known, where)
            return MISSING
        return self._look_up(vars(module), name, where) if name in vars(module) else item


def _is_vouched_for(item: object) -> bool:
    return any(item is function for function in VOUCHED_FOR)
