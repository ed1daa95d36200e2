"""Finding the leaf Values that a model holds, wherever it keeps them."""

from __future__ import annotations

import sys
from collections import ChainMap, UserDict, UserList, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache, partial
from types import FunctionType, MappingProxyType, MemberDescriptorType, MethodType
from typing import Any, TypeVar

import numpy as np

from autograd import Parameter, Value
from autograd.maths.streams import Stream
from nn.core.parameter_list import ParameterList

T = TypeVar("T")
Pairs = Iterable[tuple[Any, Any]]  # each child with its attribute name, key or index
Seen = dict[int, object]  # It keeps each object alive, or its id could pass to another.
# The path to the holder, the holder and the key: a chain, so that a step copies nothing.
# The root's is (). Inside a set, which has no keys, it is None.
Path = tuple[Any, ...] | None

_PLAIN = frozenset({float, int, bool, str, type(None)})
_MAPPINGS = (dict, MappingProxyType, ChainMap, UserDict)
_model_packages: set[str] = set()
_searching: ContextVar[tuple[Composite, ...]] = ContextVar("searching", default=())
_shallow = ContextVar("shallow", default=False)


class Composite:
    """The base of Module, which lets the search and storage know one without importing it."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _model_packages.add(cls.__module__.partition(".")[0])
        _classes_to_search.cache_clear()

    def parameters(self) -> list[Value]:
        """The leaves to train."""
        raise NotImplementedError

    def _state_dict_parts(self) -> tuple[tuple[str, ...], dict[str, object]]:
        """The attributes that a state dict leaves out, and the parts that stand for them."""
        return (), {}


def is_leaf(item: object) -> bool:
    """Whether `item` is a Value that no operation made."""
    return isinstance(item, Value) and item.operation is None


def find_leaves(model: Composite, default: object) -> list[Value]:
    """Each leaf once. A submodule whose `parameters` is not `default` is asked, not searched."""

    def parts(item: object, seen: Seen) -> Pairs:
        if isinstance(item, Composite) and item is not model and type(item).parameters != default:
            return [(0, list(item.parameters()))]
        return children(item) if _shallow.get() else all_children(item, seen)

    # A submodule may refer back to a module that is asking it for its parameters.
    askers = [asker for asker in _searching.get() if asker is not model]
    leaves: list[Value] = []
    with _setting(_searching, (*askers, model)):
        for _, found in walk(model, (), _as_leaves, parts, askers):
            leaves += found if isinstance(found, list) else [found]
    return list(dict.fromkeys(leaves))


def shallow_parameters(model: Composite) -> list[Value]:
    """What `model.parameters()` gives when the search follows nothing but `children`."""
    with _setting(_shallow, True):
        return list(model.parameters())


def find_paths(model: Composite, attribute: tuple[str, object] | None = None) -> dict[Value, str]:
    """The first path to each leaf of the model, or of one attribute. In a set it is empty."""
    if attribute is None:
        search = walk(model, (), _as_leaves, all_children)
    elif type(attribute[1]) in _PLAIN:
        return {}
    else:
        search = walk(attribute[1], ((), model, attribute[0]), _as_leaves, all_children, [model])
    paths: dict[Value, str] = {}
    for path, found in search:
        name = _spell(path)
        if isinstance(found, list):
            for i, leaf in enumerate(found):
                paths.setdefault(leaf, name and f"{name}[{i}]")
        else:
            paths.setdefault(found, name)
    return paths


def find_modules(model: Composite) -> list[Composite]:
    """The model and each module in it, once."""
    modules = []

    def parts(item: object, seen: Seen) -> Pairs:
        if isinstance(item, Composite):
            modules.append(item)
        return all_children(item, seen)

    deque(walk(model, (), _as_leaves, parts), maxlen=0)
    return modules


def find_streams(root: object) -> list[Stream]:
    """The random streams of the Dropouts in a model, or in any other object, each once."""

    def parts(item: object, seen: Seen) -> Pairs:
        return () if _as_leaves(item) else all_children(item, seen)

    search = walk(root, (), lambda item: item if type(item) is Stream else None, parts)
    return list(dict.fromkeys(stream for _, stream in search))


def find_keyed(model: Composite) -> tuple[list[Value], set[Value]]:
    """The leaves that have a path, and those that are only in a set."""
    keyed: list[Value] = []
    loose: list[Value] = []
    for path, found in walk(model, (), _as_leaves, all_children):
        (keyed if path else loose).extend(found if isinstance(found, list) else [found])
    return keyed, set(loose).difference(keyed) if loose else set()


def holds_only(module: Composite, *names: str) -> bool:
    """Whether no other attribute leads, by `children`, to a leaf."""
    others = [item for name, item in vars(module).items() if name not in names]
    return not any(walk(others, (), _as_leaves, lambda item, _: children(item), [module]))


def walk(
    root: object,
    path: Path,
    whole: Callable[[Any], T | None],
    parts: Callable[[Any, Seen], Pairs],
    avoid: Iterable[object] = (),
) -> Iterator[tuple[Path, T]]:
    """Depth first, with sets last: whatever `whole` makes something of, with its path.

    It does not recurse, since a model may hold a linked list of any length.
    """
    seen: Seen = {id(item): item for item in avoid}
    pending = deque([(path, root)])
    while pending:
        path, item = pending.pop()
        if type(item) in _PLAIN or id(item) in seen:
            continue
        if (found := whole(item)) is not None:
            yield path, found
        elif not isinstance(item, Value):
            seen[id(item)] = item
            inside = []
            for key, child in parts(item, seen):
                if type(child) not in _PLAIN:
                    inside.append((None if path is None else (path, item, key), child))
            pending += reversed(inside)
            if isinstance(item, (set, frozenset)) and not _shallow.get():
                pending.extendleft((None, member) for member in item)


def dotted(path: Path) -> str:
    """A path as a state dict spells it."""
    keys = []
    while path:
        path, _, key = path
        keys.append(str(key))
    return ".".join(reversed(keys))


def children(item: object) -> Pairs:
    """A module's attributes, or the items of a plain container; none for anything else."""
    if isinstance(item, Composite):
        return vars(item).items()
    if isinstance(item, dict):
        return item.items()
    if isinstance(item, np.ndarray):
        return enumerate(np.atleast_1d(item)) if item.dtype == object else ()
    if isinstance(item, (list, tuple, deque)) and not _PLAIN.issuperset(map(type, item)):
        return enumerate(item)
    return ()


def all_children(item: Any, seen: Seen) -> Pairs:
    """`children`, and what rarer containers, stored functions and the user's own objects hold."""
    if type(item) in (list, tuple, dict):
        return children(item)
    if isinstance(item, Composite):
        return _attributes(item).items()
    if isinstance(item, (ParameterList, type)):
        return ()
    attributes = _attributes(item)
    held = attributes.values()
    if any(isinstance(x, ParameterList) for x in held) and any(
        isinstance(x, Composite) and id(x) in seen for x in held
    ):
        return ()  # It is a trainer, which may hold other models beside this one.
    return [*_items(item), *attributes.items()]


def _items(item: Any) -> Pairs:
    if isinstance(item, _MAPPINGS):  # Any other mapping may read a file when it is asked.
        return item.items()
    if isinstance(item, UserList):
        return enumerate(item)
    if isinstance(item, partial):
        return [("func", item.func), ("args", item.args), *item.keywords.items()]
    if isinstance(item, MethodType):
        return [("__self__", item.__self__)]
    if isinstance(item, FunctionType):
        return _closed_over(item)
    if hasattr(type(item), "iat") and item.size and is_leaf(item.iat[(0,) * item.ndim]):
        return enumerate(item.to_numpy())  # This is a pandas object that holds Values.
    return children(item)


def _closed_over(function: FunctionType) -> Pairs:
    """Its Parameters only: a callback may close over anything, other models included."""
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # The cell may be empty.
            if isinstance(_as_leaves(cell.cell_contents), (Parameter, list)):
                yield name, cell.cell_contents


def _attributes(item: object) -> dict[str, object]:
    """Those of the instance, its slots and its classes. A library's object has none to search."""
    cls: type = type(item)
    bases = _classes_to_search(cls)
    if not bases:
        return vars(item) if isinstance(item, Composite) else {}
    found = dict(getattr(item, "__dict__", ()))
    for base in bases:
        for name, member in vars(base).items():
            if name in found or name.startswith("__") or isinstance(member, FunctionType):
                continue
            if isinstance(member, MemberDescriptorType):
                found[name] = getattr(item, name, None)
            elif not _is_register(member, base):
                found[name] = member
    return found


def _is_register(member: object, cls: type) -> bool:
    """Whether a class attribute lists instances of the class, which are no part of each other."""
    listed = member if isinstance(member, set) else [child for _, child in children(member)]
    return any(isinstance(item, cls) for item in (member, *listed))


@lru_cache(maxsize=256)
def _classes_to_search(cls: type) -> list[type]:
    is_record = cls.__name__.endswith("Namespace") or hasattr(cls, "__dataclass_fields__")
    return [base for base in cls.__mro__[:-1] if is_record or _is_users(str(base.__module__))]


def _is_users(module_name: str) -> bool:
    """Whether a module is the user's: not installed, or in a package that defines models."""
    package = module_name.partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    is_installed = package in sys.stdlib_module_names or "-packages" in file
    return package not in ("nn", "autograd") and (package in _model_packages or not is_installed)


def _spell(path: Path) -> str:
    name = ""
    while path:
        path, holder, key = path
        is_attribute = isinstance(holder, Composite) or (
            isinstance(key, str) and not isinstance(holder, _MAPPINGS)
        )
        name = f".{key}{name}" if is_attribute else f"[{key!r}]{name}"
    return name[1:]


def _as_leaves(item: Any) -> Value | list[Value] | None:
    """A leaf, or a list of nothing but Parameters, which is quicker to take whole."""
    if isinstance(item, list):
        return item if item and set(map(type, item)) == {Parameter} else None
    return item if isinstance(item, Value) and item.operation is None else None


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)
