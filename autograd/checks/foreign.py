"""Reading a node of somebody else's class, whatever that class calls its parts.

micrograd's node has `data`, `grad`, `_prev`, `_op` and a closure `_backward`. microgpt's has
`_children` and `_local_grads` in place of the last three. Students rename any of these.
"""

from __future__ import annotations

import dis
import inspect
import numbers
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import CodeType, MemberDescriptorType
from typing import Any

import numpy as np

from autograd.engine import Value

_DATA = ("data", "value", "val", "_data", "_value")
_GRAD = ("grad", "gradient", "derivative", "adjoint", "_grad", "_gradient")
_LIKE_A_GRAD = re.compile("grad|deriv|adj|slope|delta|^_?[dg][a-z]?$", re.I)
_PARENTS = re.compile("prev|child|parent|input|operand|dep|s(ou)?rc|args|left|right", re.I)
_LOCAL_GRADS = re.compile("local|partial|grads|deriv", re.I)
_RULE = re.compile("back|grad_?f|prop", re.I)
_OP = re.compile("(^|_)op(erat(ion|or))?(_?name)?_?$", re.I)
_NOTHING = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST", "POP_TOP"}
_LABEL = re.compile("_?(label|name)$")


def is_node(item: object) -> bool:
    """Whether this is a node of another engine: it has a number, a gradient and parents."""
    if isinstance(item, (Value, type, numbers.Number, np.ndarray, Mapping)):
        return False
    return has_data(item) and has_grad(item) and bool(_parent_holders(item))


def has_data(node: object) -> bool:
    """Whether it has a place for its number."""
    return _field(node, _DATA) is not None


def has_grad(node: object) -> bool:
    """Whether it has a place for its gradient."""
    return _field(node, _GRAD) is not None


def _field(node: object, names: Iterable[str]) -> str | None:
    """The attribute or method that has the number which usually goes by one of these names."""
    for name in names:
        if hasattr(node, name):
            return name
    # Under other names, the data is the first number that does not look like a gradient.
    for name in _names(node):
        held = getattr(node, name, "")
        is_number = isinstance(held, numbers.Real) and not isinstance(held, bool)
        if is_number and (names is _GRAD) == bool(_LIKE_A_GRAD.search(name)):
            return name
    return None


def data_in(node: Any) -> float:
    """Its number."""
    return _number(node, _DATA)


def holds_an_int(node: Any) -> bool:
    """Whether its number is an int."""
    return type(getattr(node, _field(node, _DATA) or "data")) is int


def grad_in(node: Any) -> float:
    """Its gradient. Some engines write None for 0."""
    return _number(node, _GRAD)


def _number(node: Any, names: tuple[str, ...]) -> float:
    name = _field(node, names) or names[0]
    held = getattr(node, name)
    held = held() if inspect.ismethod(held) else held
    if type(held) is float:
        return held
    if names is _GRAD and held is None:
        return 0.0
    if names is _GRAD and type(held) is type(node):  # an engine with higher derivatives
        return data_in(held)
    number = held.item() if isinstance(held, np.ndarray) and held.size == 1 else held
    if not isinstance(number, numbers.Number) or np.iscomplexobj(number):  # type: ignore[arg-type]
        raise TypeError(
            f"the .{name} of a {type(node).__name__} must be a real number, "
            f"but it is of type {type(held).__name__}"
        )
    return float(number)  # type: ignore[arg-type]


def set_grad(node: Any, grad: float) -> None:
    """Give it this gradient."""
    name = _field(node, _GRAD) or "grad"
    if inspect.ismethod(getattr(node, name)):
        raise TypeError(f"{type(node).__name__}.{name} is a method, and cannot be set")
    setattr(node, name, grad)


@contextmanager
def numbers_kept(nodes: Iterable[Any]) -> Iterator[None]:
    """A block after which each of these nodes has the data and the gradient that it had before."""
    fields = ((node, _field(node, names)) for node in nodes for names in (_DATA, _GRAD))
    saved = [(node, name, getattr(node, name)) for node, name in fields if name]
    try:
        yield
    finally:
        for node, name, number in saved:
            if getattr(node, name) is not number and not inspect.ismethod(number):
                with suppress(AttributeError):  # a property with no setter, which no rule changed
                    setattr(node, name, number)


def _attributes(node: object, pattern: re.Pattern[str]) -> list[Any]:
    return [getattr(node, x) for x in _matching(_names(node), pattern) if hasattr(node, x)]


def _names(node: object) -> tuple[str, ...]:
    cls: type = type(node)
    return (*getattr(node, "__dict__", ()), *_slots(cls))


def _parent_holders(node: object) -> list[Any]:
    """The attributes that are named as parents are; failing those, any that are collections."""
    held = (getattr(node, name, None) for name in _names(node))
    return _attributes(node, _PARENTS) or [x for x in held if isinstance(x, (tuple, list, set))]


@lru_cache(maxsize=256)
def _matching(names: tuple[str, ...], pattern: re.Pattern[str]) -> list[str]:
    return list(filter(pattern.search, names))


@lru_cache(maxsize=64)
def _slots(cls: type) -> list[str]:
    members = (member for base in cls.__mro__ for member in vars(base).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


def _contents(items: Iterable[Any], depth: int = 2) -> Iterator[Any]:
    """The items, with tuples, lists, sets and dicts unpacked: parents may come in pairs."""
    for item in items:
        if depth and isinstance(item, (tuple, list, set, frozenset, dict)):
            yield from _contents(item.items() if isinstance(item, dict) else item, depth - 1)
        else:
            yield item


def _nodes_among(items: Iterable[Any]) -> list[Any]:
    return [x for x in _contents(items) if isinstance(x, Value) or is_node(x)]


def parents_of(node: Any) -> list[Any]:
    """The nodes that it lists as its parents."""
    if isinstance(node, Value):
        return _nodes_among(node.parents)
    parents = _nodes_among(_parent_holders(node))
    if has_a_set_of_parents(node):
        # A set forgets which operand came first, but the closure still calls that one `self`.
        first = captured_by(rule_of(node)).get("self")
        parents.sort(key=lambda parent: parent is not first)
    return parents


def has_a_set_of_parents(node: object) -> bool:
    """Whether it keeps its parents in a set, and not in pairs with their local derivatives."""
    sets = (held for held in _parent_holders(node) if isinstance(held, (set, frozenset)))
    return any(not isinstance(item, tuple) for held in sets for item in held)


def local_grads_of(node: Any) -> list[float] | None:
    """The local derivatives that it stores, alone or in pairs with its parents; else None."""
    for held in (*_attributes(node, _LOCAL_GRADS), *_parent_holders(node)):
        if isinstance(held, (tuple, list, dict)) and (found := numbers_among([held])):
            return found
    return None


def numbers_among(items: Iterable[Any]) -> list[float]:
    """The real numbers among these items, and in their tuples and lists."""
    return [float(x) for x in _contents(items) if isinstance(x, numbers.Real)]


def rule_of(node: Any) -> Callable[[], object] | None:
    """The closure that passes its gradient one step on; None if it has none."""
    return next(filter(callable, _attributes(node, _RULE)), None)


def holds_no_rule(node: Any) -> bool:
    """Whether it has a place for such a closure, with None in it."""
    return any(held is None for held in _attributes(node, _RULE)) and not rule_of(node)


def is_blank(function: Any) -> bool:
    """Whether its body is only `pass`, `None`, `...` or a docstring."""
    code = getattr(function, "__code__", None)
    return code is not None and _does_nothing(code)


@lru_cache(maxsize=256)
def _does_nothing(code: CodeType) -> bool:
    return {instruction.opname for instruction in dis.get_instructions(code)} <= _NOTHING


def captured_by(closure: object) -> dict[str, Any]:
    """The variables that a closure uses of the function that made it."""
    captured = {}
    if inspect.isfunction(closure):
        for name, cell in zip(closure.__code__.co_freevars, closure.__closure__ or ()):
            with suppress(ValueError):  # a variable that was never assigned
                captured[name] = cell.cell_contents
    return captured


def nodes_captured_by(closure: object) -> list[Any]:
    """The nodes among those variables."""
    return _nodes_among(captured_by(closure).values())


def maker_of(closure: object) -> str:
    """The name of the function that made a closure; else empty."""
    outer, _, _ = getattr(closure, "__qualname__", "").rpartition(".<locals>.")
    return outer.rpartition(".")[2]


def op_names(node: Any) -> list[str]:
    """What may name its op: the method that made its closure, and then its `_op`."""
    method = maker_of(rule_of(node))
    given = (getattr(op, "name", op) for op in _attributes(node, _OP))  # it may be an Enum
    return [x for x in (method, *given) if isinstance(x, str) and x not in ("", "__init__")]


def label_in(node: Any) -> str:
    """Its label; else empty."""
    return next((str(x) for x in _attributes(node, _LABEL) if x is not None and x != ""), "")


def leaf_maker(cls: Callable[..., Any]) -> Callable[[float], Any]:
    """A function from a number to a leaf, which fills in whatever else the constructor needs."""
    try:
        parameters = [*inspect.signature(cls).parameters.values()]
    except ValueError:  # a class written in C may have no signature
        return cls
    parameters = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    data = next((p for p in parameters if p.name in _DATA), parameters[0] if parameters else None)
    if data is None or data.kind is data.POSITIONAL_ONLY:
        return cls
    rest: dict[str, Any] = {}
    for p in parameters:
        if re.search("(requires?|needs?)_?grad", p.name):
            rest[p.name] = True
        elif p is not data and p.default is p.empty:
            is_text = _LABEL.search(p.name) or _OP.search(p.name)
            rest[p.name] = "" if is_text else 0.0 if p.name in _GRAD else ()
    return lambda x: cls(**{data.name: x}, **rest)
