"""Symbols: stand-ins for floats, whose arithmetic is written down instead of done.

    y = x * x + x ** 1     records      %1 = mul %0 %0
                                        %2 = add %1 %0

An instruction that is already there is reused. The only rewrites are those that hold for inf and
nan too, so `x ** 2` is `x * x`, but `x * 0` and `x - x` stay.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NoReturn

from autograd.core.arrays.scalar_array import elementwise
from autograd.core.arrays.ufuncs import TESTS, UFUNCS
from autograd.core.errors import TraceError
from autograd.core.ieee import Number, Symbolic, real
from autograd.core.operation import BUILT_IN

MAX_INSTRUCTIONS = 20_000_000

# An instruction's name, then the numbers of the nodes that are its arguments.
Instruction = tuple[Any, ...]

INPUT: Instruction = ("input",)
CONSTANT: Instruction = ("constant",)
# These give 1.0 or 0.0.
CONDITIONS = frozenset({"lt", "le", "eq", "ne", "and", "or", "not"})


class Tape:
    """The instructions that were written down, in the order that Python ran them."""

    def __init__(self) -> None:
        self.nodes: list[Instruction] = []
        self.constants: dict[int, float] = {}
        self._numbers: dict[Any, int] = {}

    def input(self) -> Symbol:
        """A number that each call supplies."""
        self.nodes.append(INPUT)
        return Symbol(self, len(self.nodes) - 1)

    def number(self, x: Number) -> int:
        """The node of a symbol or of a constant."""
        if type(x) is Symbol:
            return x.node
        x = x if type(x) is float else real(x)
        key = x if x and x == x else repr(x)  # 0.0 == -0.0, and nan != nan
        node = self._numbers.get(key)
        if node is None:
            node = self._numbers[key] = len(self.nodes)
            self.nodes.append(CONSTANT)
            self.constants[node] = x
        return node

    def record(self, node: Instruction, reuse: bool = True) -> Symbol:
        """The symbol for an instruction's result."""
        symbol, count = _allocate(Symbol), len(self.nodes)
        symbol.tape = self
        symbol.node = self._numbers.setdefault(node, count) if reuse else count
        if symbol.node == count:
            if count > MAX_INSTRUCTIONS:
                raise TraceError(
                    f"cannot compile a graph past the size limit of {MAX_INSTRUCTIONS:,} "
                    "instructions: compile one step or one row, and repeat it with Program.map"
                )
            self.nodes.append(node)
        return symbol


def _operator(instruction: str, swap: bool = False) -> Callable[[Symbol, Any], Any]:
    is_plain = instruction in ("add", "sub", "mul")  # never rewritten

    def method(self: Symbol, other: Any) -> Any:
        tape = self.tape
        if is_plain and type(other) is Symbol:
            a, b, reuse = self.node, other.node, True
        elif is_plain and type(other) is float:
            # A product with a constant is not reused. Data has repeated numbers, and sharing one
            # `w * 0.5` among them would make the loop over the data irregular.
            a, b, reuse = self.node, tape.number(other), instruction != "mul"
        else:
            try:
                number = real(other)
            except TypeError:
                return NotImplemented
            if number is not other:
                return method(self, number)
            return self.emit(instruction, *((other, self) if swap else (self, other)))
        return tape.record((instruction, b, a) if swap else (instruction, a, b), reuse)

    return method


_allocate = object.__new__


class Symbol(Symbolic):
    """A number that is known only when compiled code runs."""

    __slots__ = ("node", "tape")

    def __init__(self, tape: Tape, node: int) -> None:
        self.tape = tape
        self.node = node

    def emit(self, instruction: str, *args: Number) -> Number:
        rewrite = _REWRITES.get(instruction)
        simpler = rewrite(*args) if rewrite else None
        if simpler is not None:
            return simpler
        return self.tape.record((instruction, *map(self.tape.number, args)))

    @property
    def is_condition(self) -> bool:
        """Whether it is the result of a comparison."""
        return self.tape.nodes[self.node][0] in CONDITIONS

    __add__, __radd__ = _operator("add"), _operator("add", swap=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", swap=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", swap=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", swap=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", swap=True)
    __lt__, __gt__ = _operator("lt"), _operator("lt", swap=True)
    __le__, __ge__ = _operator("le"), _operator("le", swap=True)
    __eq__, __ne__ = _operator("eq"), _operator("ne")
    __and__ = __rand__ = _operator("and")
    __or__ = __ror__ = _operator("or")

    def __mod__(self, other: Any) -> Number:
        return BUILT_IN["mod"](self, other)

    def __floordiv__(self, other: Any) -> Number:
        return BUILT_IN["floordiv"](self, other)

    def __xor__(self, other: Any) -> Number:
        return self.emit("not", self) if other is True else self != other

    def __neg__(self) -> Number:
        return self.emit("neg", self)

    def __pos__(self) -> Symbol:
        return self

    def __abs__(self) -> Number:
        return self.emit("abs", self)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **options: Any) -> Any:
        name = ufunc.__name__
        function = _COMPARISONS.get(name) or UFUNCS.get(name) or TESTS.get(name)
        if function is None or method != "__call__" or options:
            return NotImplemented
        return elementwise(function, *args)

    def __bool__(self) -> NoReturn:
        raise TypeError("a formula cannot branch on a symbol: use autograd.where")

    def __getattr__(self, name: str) -> Any:
        if name not in BUILT_IN:
            raise AttributeError(name)
        return partial(BUILT_IN[name], self)  # a formula may call x.cos(), as on a Value

    def __deepcopy__(self, memo: dict[int, Any]) -> Symbol:
        return self

    def __repr__(self) -> str:
        return f"%{self.node}"

    def __format__(self, spec: str) -> str:
        return repr(self)


_COMPARISONS = {
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
}

# Each rewrite returns something simpler, or None. At least one argument is a Symbol.


def _div(a: Number, b: Number) -> Number:
    exact_reciprocal = type(b) is float and math.frexp(b)[0] == 0.5 and 1e-300 < b < 1e300
    return a * (1 / b) if exact_reciprocal else None


def _neg(x: Symbol) -> Number:
    instruction, *args = x.tape.nodes[x.node]
    return Symbol(x.tape, args[0]) if instruction == "neg" else None


def _pow(a: Number, b: Number) -> Number:
    if type(b) is not float:
        return None
    if b == 0.5:  # sqrt differs from it only at -0.0 and -inf
        return a.emit("select", a == -math.inf, math.inf, abs(a.emit("sqrt", a)))
    if b not in (-2, -1, 0, 1, 2, 3, 4, 5, 6):
        return None
    return reduce(operator.mul, [a if b > 0 else 1.0 / a] * int(abs(b))) if b else 1.0


def _equals(a: Number, b: Number) -> Number:
    return a ^ True if type(b) is float and b == 0.0 and a.is_condition else None


def _differs(a: Number, b: Number) -> Number:
    return a if type(b) is float and b == 0.0 and a.is_condition else None


def _and(a: Symbol, b: Number) -> Number:
    return (a if b else False) if type(b) is float else a if a.node == b.node else None


def _or(a: Symbol, b: Number) -> Number:
    if type(b) is float:
        return True if b else a
    nodes = a.tape.nodes
    if nodes[a.node] == ("not", b.node) or nodes[b.node] == ("not", a.node):
        return True
    return a if a.node == b.node else None


def _select(condition: Symbol, a: Number, b: Number) -> Number:
    return a if condition.tape.number(a) == condition.tape.number(b) else None


_REWRITES: dict[str, Callable[..., Number]] = {
    "div": _div,
    "neg": _neg,
    "pow": _pow,
    "eq": _equals,
    "ne": _differs,
    "and": _and,
    "or": _or,
    "select": _select,
}
