"""Reading a node of somebody else's class, whatever that class calls its parts.

micrograd's node has `data`, `grad`, `_prev`, `_op` and a closure `_backward`. microgpt's has
`_children` and `_local_grads` in place of the last three. Students rename any of these.
"""

from __future__ import annotations

import dis
import inspect
import numbers
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import CodeType, MethodType
from typing import Any

import numpy as np

from autograd.checks import attributes
from autograd.checks.attributes import COLLECTIONS, NUMBERS, defines, is_plain, read
from autograd.engine import Value

_DATA = ("data", "value", "val", "_data", "_value")
_GRAD = ("grad", "gradient", "derivative", "adjoint", "_grad", "_gradient")
_LIKE_A_GRAD = re.compile("grad|deriv|adj|slope|delta|^_?[dg][a-z]?$", re.I)
_PARENTS = re.compile("prev|child|parent|input|operand|dep(?!th)|s(ou)?rc|args|left|right", re.I)
_LOCAL_GRADS = re.compile("local|partial|grads|deriv", re.I)
_RULE = re.compile("back|grad_?f|prop", re.I)
_OP = re.compile("(^|_)op(erat(ion|or))?(_?name)?_?$", re.I)
_NOTHING = {"RESUME", "NOP", "LOAD_CONST", "RETURN_VALUE", "RETURN_CONST", "POP_TOP"}
_LABEL = re.compile("_?(label|name)$")
_SWEEPS = ("backward", "backwards", "backprop", "backpropagate", "back_prop", "backward_pass")
_USUAL = (
    "_prev",
    "_children",
    "parents",
    "_local_grads",
    "local_grads",
    "_backward",
    "_op",
    "label",
)
_ITSELF = "<itself>"  # This stands for the data's name in a class such as `Value(float)`.
_UNSET = object()


def is_node(item: object) -> bool:
    """Whether this is a node of another engine: it has a number, a gradient and parents."""
    if is_plain(type(item)) or isinstance(item, (Value, type)):
        return False
    return has_data(item) and has_grad(item) and bool(_parent_holders(item))


def has_data(node: object) -> bool:
    """Whether it has a place for its number."""
    return _field(node, _DATA) is not None


def has_grad(node: object) -> bool:
    """Whether it has a place for its gradient."""
    return _field(node, _GRAD) is not None


def _field(node: object, names: tuple[str, ...]) -> str | None:
    """The attribute or method that has the number which usually goes by one of these names."""
    cls: type = type(node)
    if cls.__dictoffset__ and type(vars(node).get(names[0])) is float:  # This is the usual case.
        return names[0]
    if is_plain(cls):
        return None
    stored = attributes.stored(node)
    for name in names:
        if name in stored:
            if read(node, name, _UNSET) is not _UNSET:
                return name
        elif defines(cls, name):
            member = getattr(cls, name, None)
            if not inspect.isfunction(member) or required_arguments(member) == 1:
                return name
        elif attributes.can_be_asked(node) and _as_float(read(node, name)) is not None:
            return name
    if names is _DATA and isinstance(node, NUMBERS):
        return _ITSELF
    # Under other names, the data is the first number that does not look like a gradient.
    for name in stored:
        held = read(node, name)
        is_number = _as_float(held) is not None and not isinstance(held, bool)
        if is_number and (names is _GRAD) == bool(_LIKE_A_GRAD.search(name)):
            return name
    return None


def _as_float(item: Any) -> float | None:
    """A real number of any type, or an array that has just one, as a float; else None."""
    if not isinstance(item, numbers.Number) and hasattr(type(item), "item"):
        with suppress(ValueError, RuntimeError):  # NumPy and PyTorch refuse if it has more.
            item = item.item()
    is_complex = isinstance(item, numbers.Complex) and not isinstance(item, numbers.Real)
    return float(item) if isinstance(item, numbers.Number) and not is_complex else None  # type: ignore[arg-type]


def data_in(node: Any) -> float:
    """Its number."""
    return _number(node, _DATA)


def holds_an_int(node: Any) -> bool:
    """Whether its number is an int."""
    return type(read(node, _field(node, _DATA) or "data")) is int


def grad_in(node: Any) -> float:
    """Its gradient. Some engines write None for 0."""
    return _number(node, _GRAD)


def _number(node: Any, names: tuple[str, ...]) -> float:
    name = _field(node, names) or names[0]
    held = node if name is _ITSELF else getattr(node, name)
    held = held() if inspect.ismethod(held) else held
    if type(held) is float:
        return held
    if names is _GRAD and held is None:
        return 0.0
    if names is _GRAD and type(held) is type(node):  # an engine with higher derivatives
        return data_in(held)
    if (number := _as_float(held)) is None:
        raise TypeError(
            f"the .{name} of a {type(node).__name__} must be a real number, "
            f"but it is of type {type(held).__name__}"
        )
    return number


def set_grad(node: Any, grad: float) -> None:
    """Give it this gradient. It raises AttributeError if the class has no way to set one."""
    name = _field(node, _GRAD) or "grad"
    if inspect.ismethod(read(node, name)):
        raise AttributeError(f"{type(node).__name__}.{name} is a method, and cannot be set")
    attributes.write(node, name, grad)


@contextmanager
def numbers_kept(nodes: Iterable[Any]) -> Iterator[None]:
    """A block after which each of these nodes has the data and the gradient that it had before."""
    fields = ((node, _field(node, names)) for node in nodes for names in (_DATA, _GRAD))
    saved = [(node, name, read(node, name)) for node, name in fields if name not in (None, _ITSELF)]
    arrays = [(x, x.copy()) for *_, x in saved if type(x) is np.ndarray and x.flags.writeable]
    try:
        yield
    finally:
        for array, copy in arrays:  # `+=` changes an array in place.
            array[...] = copy
        for node, name, number in saved:
            if name and read(node, name) is not number and not inspect.ismethod(number):
                with suppress(AttributeError):  # a property with no setter, which no rule changed
                    attributes.write(node, name, number)


def _attributes(node: object, pattern: re.Pattern[str]) -> list[Any]:
    """What it stores under such names; failing that, what its class or `__getattr__` gives."""
    cls: type = type(node)
    names = _matching(attributes.stored(node), pattern) or _matching(
        attributes.shared(cls), pattern
    )
    if not names and attributes.can_be_asked(node):
        return [held for x in _matching(_USUAL, pattern) if (held := read(node, x)) is not None]
    return [held for name in names if (held := read(node, name, _UNSET)) is not _UNSET]


def _parent_holders(node: object) -> list[Any]:
    """The attributes that are named as parents are; failing those, any that are collections."""
    if named := _attributes(node, _PARENTS):
        return named
    cls: type = type(node)
    defaults = (name for name in attributes.shared(cls) if read(cls, name) == ())
    held = (read(node, name) for name in dict.fromkeys((*attributes.stored(node), *defaults)))
    return [x for x in held if isinstance(x, (tuple, list, set))]


@lru_cache(maxsize=256)
def _matching(names: tuple[str, ...], pattern: re.Pattern[str]) -> list[str]:
    return list(filter(pattern.search, names))


def _is_collection(item: object) -> bool:
    return isinstance(item, COLLECTIONS) and not is_node(item)


def _contents(items: Iterable[Any], depth: int = 2) -> Iterator[Any]:
    """The items, with tuples, lists, sets and dicts unpacked: parents may come in pairs."""
    for item in items:
        if depth and _is_collection(item):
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
        # A number that stands beside a node, and not in a pair with it, is a constant operand.
        is_usable = _is_collection(held) and not any(map(is_node, _contents([held], 1)))
        if (
            is_usable
            and not isinstance(held, (set, frozenset))
            and (found := numbers_among([held]))
        ):
            return found
    return None


def numbers_among(items: Iterable[Any]) -> list[float]:
    """The real numbers among these items, and in their tuples and lists. A node is none."""
    found = (x if type(x) is float else _as_float(x) for x in _contents(items) if not is_node(x))
    return [number for number in found if number is not None]


def rule_of(node: Any) -> Callable[[], object] | None:
    """The closure that passes its gradient one step on; None if it has none."""
    rules = filter(callable, _attributes(node, _RULE))
    return next((rule for rule in rules if rule is not _own_sweep(node)), None)


def sweep_of(node: Any) -> Callable[..., object] | None:
    """Its `backward`, under whatever name, ready to be called; None if it has none."""
    method = next(filter(callable, (read(type(node), name) for name in _SWEEPS)), None)
    return MethodType(method, node) if method else _own_sweep(node)


def _own_sweep(node: Any) -> Callable[..., object] | None:
    """A `backward` that the node stores. It takes the upstream gradient, which a rule does not."""
    held = (read(node, name) for name in attributes.stored(node) if name in _SWEEPS)
    return next((x for x in held if inspect.isfunction(x) and x.__code__.co_argcount), None)


def method_of(node: Any, name: str) -> Callable[..., Any] | None:
    """Its method of this name, if it is written. One that it inherits from `float` is not."""
    # Python looks for an operator in the class alone, and never asks `__getattr__` for it.
    if not defines(type(node), name) and (name.startswith("__") or hasattr(type(node), name)):
        return None
    method = read(node, name)
    return method if callable(method) and not is_blank(method) else None


def required_arguments(function: Callable[..., Any]) -> int:
    """How many arguments it cannot do without."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # A method that is written in C may have no signature.
        return 0
    positional = (p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD))
    return sum(p.default is p.empty for p in positional)


def holds_no_rule(node: Any) -> bool:
    """Whether it has a place for such a closure, with None in it."""
    return any(held is None for held in _attributes(node, _RULE)) and not rule_of(node)


def is_blank(function: Any) -> bool:
    """Whether its body is only `pass`, `None`, `...` or a docstring."""
    code = read(function, "__code__")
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
    outer, _, _ = read(closure, "__qualname__", "").rpartition(".<locals>.")
    return outer.rpartition(".")[2]


def op_names(node: Any) -> list[str]:
    """What may name its op: the method that made its closure, and then its `_op`."""
    method = maker_of(rule_of(node))
    given = (read(op, "name", op) for op in _attributes(node, _OP))  # it may be an Enum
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
    if data is None:
        return cls
    rest: dict[str, Any] = {}
    for p in parameters:
        if re.search("(requires?|needs?)_?grad", p.name):
            rest[p.name] = True
        elif p is not data and p.default is p.empty:
            is_text = _LABEL.search(p.name) or _OP.search(p.name)
            rest[p.name] = "" if is_text else 0.0 if p.name in _GRAD else ()
    if data is parameters[0] and data.kind is not data.KEYWORD_ONLY:
        return lambda x: cls(x, **rest)  # `float.__new__` would ignore a keyword.
    return lambda x: cls(**{data.name: x}, **rest)
