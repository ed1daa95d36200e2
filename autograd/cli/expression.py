"""Arithmetic typed as text, turned into a graph. The text is parsed, and never executed."""

from __future__ import annotations

import ast
import difflib
import math
import operator
import warnings
from collections.abc import Callable, Mapping
from typing import Any

from autograd.core import ops
from autograd.core.ieee import Number, real, select
from autograd.core.operation import BUILT_IN, Op
from autograd.engine import Value
from autograd.maths.functions import dot, interp, logsumexp

_OPERATORS: dict[type, Callable[..., Number]] = {
    ast.Add: ops.add,
    ast.Sub: ops.sub,
    ast.Mult: ops.mul,
    ast.Div: ops.div,
    ast.Mod: ops.mod,
    ast.FloorDiv: ops.floordiv,
    ast.Pow: lambda a, b: a**b if isinstance(a, Value) else ops.pow(a, b),
    ast.USub: ops.neg,
    ast.UAdd: operator.pos,
}


def _comparison(sign: str, test: Callable[[Number, Number], Number]) -> Op:
    """A condition as a node worth 1 or 0, so that the player can test it again after an edit."""
    return Op(
        test.__name__,
        lambda a, b: select(test(a, b), 1.0, 0.0),
        lambda a, b, out: (None, None),
        symbol=sign,
        rule="a comparison has no slope",
        arity=2,
    )


_COMPARISONS = {
    ast.Lt: _comparison("<", operator.lt),
    ast.LtE: _comparison("≤", operator.le),
    ast.Gt: _comparison(">", operator.gt),
    ast.GtE: _comparison("≥", operator.ge),
    ast.Eq: _comparison("==", operator.eq),
    ast.NotEq: _comparison("≠", operator.ne),
}
_CONSTANTS = {"pi": math.pi}  # not e, which a, b, c, d, e would silently reach

# Each function, with what it takes in turn: a number (x), a list of them (L) or a condition (?).
FUNCTIONS: dict[str, tuple[Callable[..., Number], tuple[str, ...]]] = {
    **{name: (op, ("x" * (op.arity or 0),)) for name, op in BUILT_IN.items()},
    "max": (ops.maximum, ("xx",)),
    "min": (ops.minimum, ("xx",)),
    "dot": (dot, ("LL", "LLx")),
    "interp": (interp, ("xLL",)),
    "logsumexp": (logsumexp, ("L",)),
    "where": (ops.choose, ("?xx",)),
}


class ExpressionError(ValueError):
    """The text is not arithmetic that can be evaluated. The message is one line."""


def evaluate(text: str, variables: Mapping[str, Value]) -> Value:
    """The Value of the last statement, as in `h = a*b; h*h + h`. Assigned names become labels."""
    try:
        statements = _parse(text)
        scope = _Scope(variables)
        for statement in statements[:-1]:
            if isinstance(statement, ast.Expr):
                raise ExpressionError(
                    f"{_quote(statement)} is never used: give it a name, as in h = a*b; h*h"
                )
            scope.run(statement)
        result = scope.run(statements[-1])
    except (RecursionError, MemoryError):  # Python's parser raises either one
        raise ExpressionError(
            "the expression is nested too deeply: split it into statements"
        ) from None
    return result if isinstance(result, Value) else Value(result)


def _parse(text: str) -> list[ast.stmt]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as "invalid decimal literal"; an error follows
            statements = ast.parse("\n".join(map(str.strip, text.splitlines()))).body
    except (SyntaxError, ValueError) as error:
        reason = getattr(error, "msg", str(error))
        hint = " (write 2*x, not 2x)" if "decimal literal" in reason else ""
        raise ExpressionError(f"cannot read {text!r:.60}: {reason}{hint}") from None
    if not statements:
        raise ExpressionError("the expression is empty")
    if any(isinstance(node, ast.BitXor) for line in statements for node in ast.walk(line)):
        raise ExpressionError("^ is not a power in Python: write x**2")
    return statements


def _quote(node: ast.AST) -> str:
    return f"{ast.unparse(node)!r:.60}"


class _Scope:
    """The names that have a value so far, and the meaning of each piece of syntax."""

    def __init__(self, variables: Mapping[str, Value]) -> None:
        self.names: dict[str, Number] = {**_CONSTANTS, **variables}

    def run(self, statement: ast.stmt) -> Number:
        match statement:
            case ast.Expr(value=expression):
                return self.number(expression)
            case ast.Assign(targets=[ast.Name(id=name)], value=expression):
                result = self.number(expression)
            case ast.AugAssign(target=ast.Name(id=name) as left, op=op, value=right):
                result = self.number(ast.BinOp(left, op, right))
            case _:
                raise ExpressionError(f"{_quote(statement)} is neither arithmetic nor name = ...")
        if isinstance(result, Value) and not result.label:
            result.label = name
        self.names[name] = result
        return result

    def number(self, node: ast.expr) -> Number:
        # A long sum leans left, so its spine is walked with a loop.
        spine = []
        while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            spine.append(node)
            node = node.left
        result = self._term(node)
        for step in reversed(spine):
            result = _OPERATORS[type(step.op)](result, self.number(step.right))
        return result

    def _term(self, node: ast.expr) -> Number:
        match node:
            case ast.Constant(value=int() | float() as constant) if type(constant) is not bool:
                return real(constant)
            case ast.Name(id=name) if name in self.names:
                return self.names[name]
            case ast.Name(id=name):
                raise ExpressionError(f"{name} has no value: add {name}=NUMBER")
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self.number(operand))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, arguments)
        raise ExpressionError(
            f"{_quote(node)} is not allowed: use numbers, names, + - * / // % ** and the functions"
        )

    def _call(self, name: str, arguments: list[ast.expr]) -> Number:
        if name not in FUNCTIONS:
            close = ["log"] if name == "ln" else difflib.get_close_matches(name.lower(), FUNCTIONS)
            hint = f"did you mean {close[0]}?" if close else "--help lists the functions"
            raise ExpressionError(f"unknown function {name}: {hint}")
        function, signatures = FUNCTIONS[name]
        kinds = next((kinds for kinds in signatures if len(kinds) == len(arguments)), None)
        if kinds is None:
            wanted = " or ".join(str(len(kinds)) for kinds in signatures)
            raise ExpressionError(f"{name} takes {wanted} argument(s), got {len(arguments)}")
        readers: dict[str, Callable[[ast.expr], Any]]
        readers = {"x": self.number, "L": self._list, "?": self._condition}
        values = [readers[kind](argument) for kind, argument in zip(kinds, arguments)]
        try:
            return function(*values)
        except ValueError as error:
            raise ExpressionError(str(error)) from None

    def _list(self, node: ast.expr) -> list[Number]:
        if not isinstance(node, (ast.List, ast.Tuple)):
            raise ExpressionError(f"expected a list such as [a, b], got {_quote(node)}")
        return [self.number(item) for item in node.elts]

    def _condition(self, node: ast.expr) -> Number:
        match node:
            case ast.Compare(left=a, ops=[test], comparators=[b]) if type(test) in _COMPARISONS:
                return _COMPARISONS[type(test)](self.number(a), self.number(b))
        raise ExpressionError(f"expected one comparison such as x > 0, got {_quote(node)}")
