"""Everything that a function could read, found by following the names in its code.

Only what the code names is followed, so an array that nothing reads costs nothing. Each thing that
could change gets a watch, and each thing that cannot be watched raises a doubt.
"""

from __future__ import annotations

import array
import gc
import inspect
import operator
import sys
import types
from collections import deque
from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any

import numpy as np

from autograd.compiler.errors import Location, Refusal, is_users
from autograd.compiler.front.twins import VOUCHED_FOR
from autograd.compiler.validity import trust
from autograd.compiler.validity.names import Kind, Lines, Use, uses
from autograd.compiler.validity.trust import Origin
from autograd.compiler.validity.watches import (
    MISSING,
    Contents,
    Entry,
    Field,
    Frame,
    Items,
    Members,
    Watch,
    class_dict,
)
from autograd.engine import Value
from autograd.ieee import Symbolic
from autograd.parameter import Parameter

_LARGEST_ARRAY = 64 << 20
_COMMON_ATOMS = frozenset({float, int, bool, str, type(None), np.float64})
_ATOMS = (
    *(float, int, complex, str, bytes, range, slice, Decimal, Fraction, Symbolic, np.generic),
    *(np.dtype, types.CodeType, types.GetSetDescriptorType, types.MemberDescriptorType),
)
_CONTAINERS = (list, dict, set, deque, bytearray, array.array)
_CONSTRUCTORS = frozenset({"__init__", "__new__", "__post_init__"})
# With one of these, code can read an attribute without naming it.
_READ_ANY = getattr, hasattr, vars, operator.attrgetter, operator.methodcaller
_READ_ANY_BY_NAME = {"__dict__", "parameters", "named_parameters", "asdict", "astuple"}
_READS_GRAPH = {"parents", "op", "operation", "label", "_prev", "_op", "_children"}
_NOT_USERS = frozenset(dir(Parameter)) | {"_page", "_grad_page", "_index"}


class Reach:
    """What `roots` can reach, as it is now.

    Args:
        roots: The function, and any objects that it is called with.
        lines: If given, only these lines of the user's code count.
        is_given_values: Whether the function's arguments hold Values.

    Attributes:
        watches: One for each thing that the function could read.
        stores: One for each place that is empty now, and that it could assign to.
        doubts: What it could read or do that no watch would notice.
        values: The Values among all this.
        seen: The ids of the containers and objects among it.
        is_whole: False if it stopped short of an installed package, with a doubt.
        catches: Whether it has an exception handler.
        reads_types: Whether it can tell an int from a float.
        reads_graph: Whether it can tell one node from another that stands for it.
    """

    def __init__(
        self, roots: Iterable[Any], lines: Lines | None = None, is_given_values: bool = False
    ) -> None:
        self.watches: list[Watch] = []
        self.stores: list[Watch] = []
        self.doubts: list[Refusal] = []
        self.values: list[Value] = []
        self.catches = self._reads_any = False
        self._lines, self.is_whole = lines, True
        self._seen: dict[int, Any] = {}
        # Attribute names, each with the first line that has it: all, the user's, those assigned to.
        self._names: dict[str, Location | None] = {}
        self._loaded: dict[str, Location] = {}
        self._stored: dict[str, Location] = {}
        self._holders: dict[int, tuple[Any, set[str]]] = {}  # with the names already followed
        self._entries: set[tuple[int, str]] = set()
        self._pending: list[tuple[Any, Location | None]] = [(root, None) for root in roots]
        self._hold(Value)
        while self._pending:
            while self._pending:
                self._visit(*self._pending.pop())
            self._follow_names()
        self.seen = set(self._seen)
        tests_types = not self.seen.isdisjoint((id(isinstance), id(type)))
        numbers = (id(x) for x in self._seen.values() if isinstance(x, type) and _is_numeric(x))
        self.reads_types = "__class__" in self._loaded or (tests_types and any(numbers))
        self.reads_graph = not _READS_GRAPH.isdisjoint(self._loaded)
        self.attributes = (self._loaded.keys() | self._stored.keys()) - _NOT_USERS
        self._doubt_by_name(is_given_values)
        del self._seen, self._holders, self._entries

    def _doubt_by_name(self, is_given_values: bool) -> None:
        named = self._loaded | self._stored
        if "grad" in named and (self.values or is_given_values):
            what = "the use of .grad of a Value from outside the function"
            remedy = "move it out to the caller, or make the Value an argument of autograd.grad"
            self._doubt(Refusal(what, remedy), named["grad"])
        if "rvs" in named or ("sample" in named and Frame in map(type, self.watches)):
            self._doubt(trust.RANDOM, named.get("rvs") or named["sample"])
        self.doubts.sort(key=lambda doubt: not doubt.is_certain)

    def _doubt(self, doubt: Refusal, where: Location | None) -> None:
        self.doubts.append(doubt._replace(location=where))

    def _follow(self, items: Iterable[Any], where: Location | None) -> None:
        kinds = set(map(type, items))
        if kinds <= {Value, Parameter}:
            self.values += items
        elif not kinds <= _COMMON_ATOMS:
            self._pending += [(item, where) for item in items]

    def _watch(self, watch: Watch) -> Any:
        self.watches.append(watch)
        return watch.was

    def _entry(self, names: dict[str, Any], name: str, where: Location | None) -> Any:
        """Watch one name in a dict, and return what it stands for."""
        if (id(names), name) not in self._entries:
            self._entries.add((id(names), name))
            self._watch(Entry(names, name, where))
        return names.get(name, MISSING)

    # Objects

    def _visit(self, item: Any, where: Location | None) -> None:
        kind = type(item)
        if kind in _COMMON_ATOMS or item is MISSING:
            return
        if isinstance(item, Value):
            self.values.append(item)
            if kind not in (Value, Parameter):
                self._hold(item)
            return
        if id(item) in self._seen or (
            isinstance(item, _ATOMS) and _origin(kind) is not Origin.USER
        ):
            return
        self._seen[id(item)] = item
        if isinstance(item, types.ModuleType):
            return self._hold(item)
        if kind is types.FunctionType:
            return self._visit_function(item, where)
        owner = getattr(item, "__self__", None) if inspect.isroutine(item) else None
        if owner is not None and not isinstance(owner, types.ModuleType):
            return self._follow([owner, getattr(item, "__func__", None)], where)
        known = _origin(item if isinstance(item, type) or inspect.isroutine(item) else kind)
        self._reads_any |= any(item is reader or kind is reader for reader in _READ_ANY)
        if kind.__module__.startswith("pandas.") and hasattr(kind, "equals"):
            self._watch(Frame(item, where))
        elif isinstance(known, Refusal):
            self._doubt(known, where)
        elif isinstance(item, type):
            self._hold(item)
            self._names.update({name: self._names.get(name, where) for name in _CONSTRUCTORS})
        elif isinstance(item, Iterator):
            self._doubt(trust.ITERATOR, where)
        elif known is Origin.USER and inspect.isroutine(item) and not _is_python_class(kind):
            self._doubt(trust.unknown(getattr(item, "__name__", kind.__name__)), where)
        else:
            self._visit_instance(item, where)

    def _visit_instance(self, item: Any, where: Location | None) -> None:
        kind = type(item)
        if isinstance(item, np.ndarray):
            if item.nbytes > _LARGEST_ARRAY:
                remedy = "pass the part that is needed as an argument"
                what = f"a function that reads an array of {item.nbytes >> 20} MB"
                return self._doubt(Refusal(what, remedy, is_certain=False), where)
            self._watch(Contents(item, where))
            self._follow(item.ravel().tolist() if item.dtype == object else (), where)
        elif isinstance(item, _CONTAINERS):
            self._follow(self._watch(Items(item, where)), where)
            self._follow([getattr(item, "default_factory", None)], where)
        elif isinstance(item, (tuple, frozenset)):
            self._follow(item, where)
        if kind.__module__.startswith("autograd."):
            self._follow([getattr(item, name) for name in getattr(kind, "_reads", ())], where)
        elif _origin(kind) is not Origin.PURE:
            self._hold(item)
        elif kind not in (list, dict, tuple, np.ndarray):
            # Such as a partial, a property, a namespace or a cached function's results.
            inside = [getattr(item, "__dict__", None), *gc.get_referents(item)]
            self._follow([x for x in inside if not isinstance(x, (type, types.ModuleType))], where)

    # Code

    def _visit_function(self, function: types.FunctionType, where: Location | None) -> None:
        code, known = function.__code__, _origin(function)
        cells = dict(zip(code.co_freevars, function.__closure__ or ()))
        if isinstance(known, Refusal):
            return self._doubt(known, where)
        if known is not Origin.USER:
            self._names.update({name: self._names.get(name, where) for name in _all_names(code)})
            held = [Field(cell, "cell_contents", where).was for cell in cells.values()]
            return self._follow([x for x in held if not isinstance(x, type)], where)
        if self._lines is not None and not self._lines.entered(code):
            return None
        if self._waits_for(function.__globals__.get("__name__")):
            return None
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            self._follow([self._watch(Field(function, name, where))], where)
        if vars(function).keys() - {"__wrapped__"}:
            self._hold(function)
        for use in uses(code):
            if self._lines is None or self._lines.ran(code.co_filename, use):
                self._visit_use(function, cells, use)

    def _waits_for(self, module: object) -> bool:
        """An installed package may be vast, so only the lines of it that run are followed."""
        file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
        if self._lines is None and "-packages" in file and trust.origin(str(module)) is Origin.USER:
            self.is_whole = False
            self._doubt(trust.unknown(str(module)), None)
            return True
        return False

    def _visit_use(self, function: Any, cells: dict[str, Any], use: Use) -> None:
        where, item = (function.__code__.co_filename, use.line), MISSING
        attributes = list(use.attributes)
        if use.kind is Kind.GLOBAL:
            item = self._entry(function.__globals__, use.name, where)
            if item is MISSING:
                item = self._entry(function.__builtins__, use.name, where)
        elif use.kind is Kind.FREE and use.name in cells:
            item = self._watch(Field(cells[use.name], "cell_contents", where))
        elif use.kind is Kind.ATTRIBUTE:
            attributes = [use.name]
        elif use.kind is Kind.IMPORT:
            self._visit_import(function, use.name, where)
        elif use.kind is Kind.HANDLER:
            self.catches = True
        elif use.kind is Kind.PATTERN:
            attributes = ["__class__", "__dict__"]
        while attributes and isinstance(item, types.ModuleType):
            item = self._in_module(item, attributes.pop(0), where)
        for name in attributes:
            (self._stored if use.is_store else self._loaded).setdefault(name, where)
            self._names[name] = self._stored.get(name) or self._names.get(name) or where
            self._reads_any |= name in _READ_ANY_BY_NAME
        if item is type or "__class__" in attributes:
            self._names.update({name: self._names.get(name, where) for name in _CONSTRUCTORS})
        is_heard = self._lines is not None and self._lines.ran_rewritten(where[0], use)
        if not (is_heard and any(item is f for f in VOUCHED_FOR)):
            self._follow([item], where)

    def _visit_import(self, function: Any, name: str, where: Location) -> None:
        package = function.__globals__.get("__package__") or ""
        names = name, name.partition(".")[0], f"{package}.{name}".rstrip(".")
        modules = [self._entry(sys.modules, each, where) for each in names]
        if all(module is MISSING for module in modules):
            self._doubt(trust.unknown(f"the module {name}"), where)
        self._follow(modules, where)

    def _in_module(self, module: Any, name: str, where: Location | None) -> Any:
        known = trust.origin(module.__name__, name)
        if known is Origin.USER:
            self._follow([vars(module).get("__getattr__")], where)
            return self._entry(vars(module), name, where)
        item = getattr(module, name, MISSING)  # a library may load it only now
        is_judged_later = isinstance(item, types.ModuleType) or any(item is f for f in VOUCHED_FOR)
        if isinstance(known, Refusal) and not is_judged_later:
            self._doubt(known, where)
            return MISSING
        return self._entry(vars(module), name, where) if name in vars(module) else item

    # Attributes

    def _hold(self, item: Any) -> None:
        """Follow each attribute of this object that any code turns out to name."""
        is_module = isinstance(item, types.ModuleType)
        module = item.__name__ if is_module else isinstance(item, type) and item.__module__
        if id(item) in self._holders or (module and self._waits_for(module)):
            return
        self._holders[id(item)] = item, set()
        if isinstance(item, type):
            if _origin(item) is Origin.OURS:
                self._watch(Members(item))
            for base in (*item.__bases__, type(item)):
                if base is not type and isinstance(known := _origin(base), Refusal):
                    self._doubt(known, None)
                elif base is not type and _is_python_class(base):
                    self._hold(base)
        elif not (is_module or isinstance(item, types.FunctionType)):
            self._hold(self._watch(Field(item, "__class__", None)))
            if hasattr(item, "__dict__"):
                self._watch(Field(item, "__dict__", None))

    def _follow_names(self) -> None:
        own = (self._loaded.keys() | self._stored.keys()) - _NOT_USERS
        for value in self.values if own else ():
            if self._stored.keys() & own or not own.isdisjoint(vars(value)):
                self._holders.setdefault(id(value), (value, set()))
        done = 0
        while done < len(self._holders):  # a class brings its bases
            holders = list(self._holders.values())[done:]
            done += len(holders)
            for holder, followed in holders:
                self._follow_attributes(holder, followed, own)

    def _follow_attributes(self, holder: Any, followed: set[str], own: set[str]) -> None:
        if isinstance(holder, types.ModuleType):
            self._follow_module(holder, followed)
        elif isinstance(holder, type) and _origin(holder) is not Origin.USER:
            self._follow_library_class(holder, followed)
        else:
            named = own if isinstance(holder, Value) else self._names.keys()
            self._follow_object(holder, followed, named)

    def _follow_module(self, module: types.ModuleType, followed: set[str]) -> None:
        """One that is passed around as an object may meet any name."""
        known = trust.origin(module.__name__)
        reads_all = self._reads_any and known is Origin.USER
        names = set(vars(module)) if reads_all else self._loaded.keys() & dir(module)
        if self._reads_any and isinstance(known, Refusal) and "*" not in followed:
            self._doubt(known, None)
        for name in sorted(x for x in names - followed if not _is_machinery(x)):
            where = self._loaded.get(name)
            self._follow([self._in_module(module, name, where)], where)
        for name in self._stored.keys() - followed:
            self.stores.append(Entry(vars(module), name, self._stored[name]))
        followed |= names | {"*"} if self._reads_any else names

    def _follow_library_class(self, cls: type, followed: set[str]) -> None:
        """Its methods count only for the names in them. A user's patches are followed."""
        is_engines = cls.__module__.startswith("autograd.")
        for name, member in list(vars(cls).items()):
            is_patch = inspect.isfunction(member) and is_users(member.__code__.co_filename)
            is_named = not is_engines and (name in self._names or name == "__call__")
            if (is_patch or is_named) and name not in followed:
                followed.add(name)
                self._follow([member], self._names.get(name))

    def _follow_object(self, holder: Any, followed: set[str], named: AbstractSet[str]) -> None:
        is_class, kind = isinstance(holder, type), type(holder)
        attributes = class_dict(holder) if is_class else getattr(holder, "__dict__", {})
        # An attribute that is not there could come to hide one of a class's.
        bases = holder.__mro__[1:-1] if is_class else kind.__mro__[:-1]
        names = {x for each in (attributes, *map(vars, bases)) for x in each.keys() & named}
        if is_class:  # Python calls special methods without naming them
            names |= {x for x, member in attributes.items() if _is_special(x, member)}
        if self.catches:  # or it could come to be there at all
            names |= self._loaded.keys() & named
        if self._reads_any and not isinstance(holder, Value):
            everything = chain(attributes, () if is_class else _slots(kind))
            names |= {x for x in everything if isinstance(x, str) and not _is_machinery(x)}
            if "*" not in followed:
                followed.add("*")
                self._watch(Items(attributes, None, keys_only=True))
        slots = () if is_class or names <= followed else _slots(kind)
        for name in sorted(names - followed):
            where = self._names.get(name)
            if name in slots:
                self._follow([self._watch(Field(holder, name, where))], where)
            elif name in attributes or not name.startswith("__"):
                self._follow([self._entry(attributes, name, where)], where)
        for name in (self._stored.keys() & named) - names - followed:
            self.stores.append(Entry(attributes, name, self._stored[name]))
        followed |= names


def _slots(cls: type) -> list[str]:
    """The slots that users' classes give an instance."""
    return [
        name
        for base in cls.__mro__
        if vars(base).get("__slots__") and _origin(base) is Origin.USER
        for name, member in vars(base).items()
        if inspect.ismemberdescriptor(member) and getattr(cls, name) is member
    ]


def _origin(item: Any) -> Origin | Refusal:
    """What is known of a class or a function."""
    if isinstance(item, types.FunctionType):
        module = item.__globals__.get("__name__", "")
        if is_users(item.__code__.co_filename) and "-packages" not in item.__code__.co_filename:
            return Origin.USER
        # NumPy's functions are known by the names that it gives them, not by their files.
        module = item.__module__ if str(module).startswith("numpy.") else module
    else:
        module = getattr(getattr(item, "__objclass__", item), "__module__", None)
    return trust.origin(str(module or type(item).__module__), getattr(item, "__name__", ""))


def _is_python_class(cls: type) -> bool:
    return (
        any(inspect.isfunction(member) for member in vars(cls).values())
        or "__slots__" in vars(cls)
        or _origin(cls) is Origin.USER
    )


def _is_numeric(cls: type) -> bool:
    return issubclass(cls, (int, float, np.generic)) or cls.__module__ == "numbers"


def _is_special(name: str, member: object) -> bool:
    return (
        name.startswith("__")
        and name not in _CONSTRUCTORS
        and inspect.isroutine(member)
        and name not in ("__dict__", "__weakref__", "__init_subclass__", "__annotate_func__")
    )


def _is_machinery(name: str) -> bool:
    return name.startswith(("__", "_abc_")) or name == "_column_names"


def _all_names(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, types.CodeType):
            yield from _all_names(inner)
