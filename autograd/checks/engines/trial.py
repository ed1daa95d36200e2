"""Running one expression on a class, forward and backward."""

from __future__ import annotations

import ast
import dis
import inspect
import math
from collections.abc import Callable
from typing import Any

from autograd.checks import foreign
from autograd.checks.engines.stages import Case
from autograd.checks.mirror import ancestors, links_of

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
_SWEEPS = ("backward", "backwards", "backprop", "backpropagate", "back_prop", "backward_pass")


class NotWrittenError(Exception):
    """The class does not have this yet. The message says what."""


class NoNodeError(Exception):
    """An op has returned something other than a node with a number in it."""


class Trial:
    """An expression, evaluated on the nodes of one class.

    Attributes:
        nodes: The leaves and the result of each op, in the order in which they were made.
        names: The nodes that have a name in the expression.
        operands: By the id of each result, the nodes that it was made from.
        made_by: By the id of each result, the method that made it.
        method: The method that was called last.
    """

    def __init__(self, case: Case, leaf: Callable[[float], Any]) -> None:
        self.case, self._leaf = case, leaf
        self.nodes: list[Any] = []
        self.names: dict[str, Any] = {}
        self.operands: dict[int, list[Any]] = {}
        self.made_by: dict[int, str] = {}
        self.method, self.has_hung = "", False

    @property
    def output(self) -> Any:
        """The node `y`."""
        return self.names["y"]

    @property
    def sweep(self) -> Any:
        """The class's `backward`, under whatever name; None if it has none."""
        found = (getattr(type(self.output), name, None) for name in _SWEEPS)
        return next(filter(callable, found), None)

    def forward(self) -> Trial:
        """Evaluate the expression."""
        for statement in ast.parse(self.case.source).body:
            assert isinstance(statement, ast.Assign)
            self.names[ast.unparse(statement.targets[0])] = self._evaluate(statement.value)
        return self

    def again(self, source: str = "") -> Trial:
        """A new forward pass on the same class, of this expression or of another."""
        return Trial(self.case._replace(source=source or self.case.source), self._leaf).forward()

    def wrong_leaves(self, right: Trial) -> list[tuple[Any, Any]]:
        """Each leaf whose gradient is not that of its counterpart in `right`, with that one."""
        pairs = ((self.names[x], right.names[x]) for x in self.case.point if x in self.names)
        return [
            (node, value)
            for node, value in pairs
            if not agree(foreign.grad_in(node), value.grad)
            # An engine may take a node as an exponent, and still hold it to be a constant.
            and not (self.case.op == "a ** b" and value.label != "a" and not foreign.grad_in(node))
        ]

    def _evaluate(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Name(name):
                if name not in self.names:
                    self.names[name] = self._node("__init__", self._leaf, self.case.point[name])
                return self.names[name]
            case ast.BinOp(left, op, right):
                a, b, name = self._evaluate(left), self._evaluate(right), _OPERATORS[type(op)]
                if _is_number(a):
                    return self._call(f"__r{name}__", b, a)
                return self._call(f"__{name}__", a, b)
            case ast.UnaryOp(ast.USub(), ast.Name() | ast.BinOp() as operand):
                return self._call("__neg__", self._evaluate(operand))
            case ast.Call(ast.Attribute(operand, method)):
                return self._call(method, self._evaluate(operand))
            case ast.Call(ast.Name("abs"), [operand]):
                return self._call("__abs__", self._evaluate(operand))
        return ast.literal_eval(expression)

    def _call(self, method: str, node: Any, *others: Any) -> Any:
        function = getattr(node, method, None)
        if function is None or foreign.is_blank(function):
            raise NotWrittenError(method)
        try:
            result = self._node(method, function, *others)
        except Exception as error:
            # A reflected method is there for numbers, so it may not turn them down.
            if others and not method.startswith("__r") and _turns_down(error, others[0]):
                raise NotWrittenError(f"{method} with a plain number") from None
            raise
        self.operands[id(result)] = [x for x in (node, *others) if not _is_number(x)]
        self.made_by[id(result)] = method
        return result

    def _node(self, method: str, function: Callable[..., Any], *args: Any) -> Any:
        self.method = method
        try:
            node = function(*args)
        except NotImplementedError:
            raise NotWrittenError(method) from None
        if node is NotImplemented:
            raise NotWrittenError(method + " with a plain number" * any(map(_is_number, args)))
        if _is_number(node) or not foreign.has_data(node):
            found = "None" if node is None else f"a plain {type(node).__name__}, with no .data"
            raise NoNodeError(f"{method} gave {found}")
        try:
            foreign.data_in(node)
        except TypeError as error:
            raise NoNodeError(f"after {method}, {error}") from None
        self.nodes.append(node)
        return node

    def backward(self) -> bool:
        """Call the class's `backward()` on the output. False if that is not written yet."""
        sweep = self.sweep
        if sweep is None or foreign.is_blank(sweep):
            return False
        self.method = "backward"
        parameters = inspect.signature(sweep).parameters.values()
        required = sum(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in parameters)
        try:
            sweep(self.output, *[1.0] * (required == 2))  # it may ask for the output's gradient
        except NotImplementedError:
            return False
        return True

    def sweep_for_it(self) -> None:
        """A right backward pass over the class's own parents and local rules."""
        self.method = "_backward"
        order = ancestors([self.output])
        for node in (node for node in self.nodes if id(node) in self.operands):
            method, links = self.made_by[id(node)], links_of(node)
            if not links.parents:
                raise NotWrittenError(f"the parents of {method} (as nodes)")
            if not links.sent:
                raise NotWrittenError(f"the local rule of {method} (in plain numbers)")
        foreign.set_grad(self.output, 1.0)
        for node in reversed(order):
            if rule := foreign.rule_of(node):
                rule()
                continue
            for parent, local, _ in links_of(node).sent or ():
                foreign.set_grad(parent, foreign.grad_in(parent) + foreign.grad_in(node) * local)


def agree(found: float, right: float) -> bool:
    """Whether two numbers are the same, but for float32's rounding or an epsilon in a formula."""
    return math.isclose(found, right, rel_tol=1e-5, abs_tol=1e-6)


def _is_number(x: object) -> bool:
    return isinstance(x, (int, float))


def _turns_down(error: Exception, operand: object) -> bool:
    """Whether an op failed only because it takes no plain number, or none of this kind."""
    if not _is_number(operand):
        return False
    if isinstance(error, AttributeError):
        return error.obj is operand
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    on_purpose = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return bool(on_purpose) and isinstance(error, (AssertionError, TypeError, ValueError))
