"""Running one expression on a class, forward and backward."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable
from typing import Any

from autograd.checks import foreign
from autograd.checks.attributes import defines
from autograd.checks.engines.stages import Case
from autograd.checks.engines.tracebacks import is_on_purpose, operators_in, refuses
from autograd.checks.mirror import ancestors, links_of
from autograd.engine import Value

_OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}


class NotWrittenError(Exception):
    """The class does not have `part` yet, or has a method that does not take `number`."""

    def __init__(self, part: str, number: float | None = None) -> None:
        super().__init__(part if number is None else f"{part} with a number such as {number}")
        self.part = part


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
        has_hung: Whether the class's code had to be stopped.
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
    def results(self) -> list[Any]:
        """The nodes that ops have made."""
        return [node for node in self.nodes if id(node) in self.operands]

    @property
    def sweep(self) -> Any:
        """The class's `backward`, under whatever name; None if it has none."""
        return foreign.sweep_of(self.nodes[-1])

    def forward(self) -> Trial:
        """Run the expression's statements, up to the one that gives `y`."""
        for statement in ast.parse(self.case.source).body:
            match statement:
                case ast.Assign([ast.Name(name)], expression):
                    self.names[name] = self._evaluate(expression)
                case ast.Assign(grads, number):
                    for name in (ast.unparse(grad).removesuffix(".grad") for grad in grads):
                        foreign.set_grad(self.names[name], float(ast.literal_eval(number)))
                case ast.AugAssign(ast.Name(name), op, operand):
                    self.names[name] = self._in_place(self.names[name], op, self._evaluate(operand))
                case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "backward"))):
                    self.backward(name)
        return self

    def again(self, source: str = "") -> Trial:
        """A new forward pass on the same class, of this expression or of another."""
        return Trial(self.case._replace(source=source or self.case.source), self._leaf).forward()

    def wrong_leaves(self, right: Trial) -> list[tuple[Any, Any]]:
        """Each leaf whose gradient is not that of its counterpart in `right`, with that one."""
        pairs = ((self.names[x], right.names[x]) for x in self.case.point if x in self.names)
        return [(x, value) for x, value in pairs if not agree(foreign.grad_in(x), value.grad)]

    def leaves_out_a_parent(self, result: Any) -> bool:
        """Whether one of its operands cannot be reached through its parents."""
        reached = set(map(id, ancestors([result])))
        return not reached.issuperset(map(id, self.operands[id(result)]))

    def _evaluate(self, expression: ast.expr) -> Any:
        match expression:
            case ast.Name(name):
                if name not in self.names:
                    self.names[name] = self._new_leaf(self.case.point[name])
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

    def _in_place(self, node: Any, op: ast.operator, other: Any) -> Any:
        """`node += other`, or one of its kin. The class may make a new node, or change this one."""
        name, before = _OPERATORS[type(op)], Value(foreign.data_in(node))
        if type(node) is Value:
            return self._call(f"__{name}__", node, other)
        try:
            result = self._call(f"__i{name}__", node, other)
        except Exception as error:
            if is_on_purpose(error) and not isinstance(error, NoNodeError):  # It may forbid these.
                raise NotWrittenError(f"__i{name}__") from None
            raise
        if result is node:  # A stand-in keeps the place of the node as it was.
            self.nodes[:-1] = [before if x is node else x for x in self.nodes[:-1]]
        return result

    def _new_leaf(self, data: float) -> Any:
        try:
            return self._node("__init__", self._leaf, data)
        except NotImplementedError:
            raise NotWrittenError("__init__") from None

    def _call(self, method: str, node: Any, *others: Any) -> Any:
        if (function := foreign.method_of(node, method)) is None:
            raise NotWrittenError(method)
        if self.case.is_extra and foreign.required_arguments(function) > len(others):
            raise NotWrittenError(method)  # `log(base)` is another op than `log()`
        number = next(filter(_is_number, others), None)
        try:
            result = self._node(method, function, *others)
        except NotImplementedError as error:
            blank = [method, *operators_in(error)][-1]
            if blank.startswith("__r") and method in ("__add__", "__mul__") and number is None:
                raise  # it has added a node to a number, as in `self.data + other`
            raise NotWrittenError(blank) from None
        except Exception as error:
            if not defines(type(node), method):  # A `__getattr__` may offer any name at all.
                raise NotWrittenError(method) from None
            # A reflected method is there for numbers, so it may not refuse them.
            if number is not None and not method.startswith("__r") and refuses(error, number):
                raise NotWrittenError(method, number) from None
            raise
        if result is not node:  # An op may give back its operand, as `0 + a` often does.
            self.operands[id(result)] = [x for x in (node, *others) if not _is_number(x)]
            self.made_by[id(result)] = method
        return result

    def _node(self, method: str, function: Callable[..., Any], *args: Any) -> Any:
        self.method = method
        node = function(*args)
        if node is NotImplemented:
            raise NotWrittenError(method, *filter(_is_number, args))
        if not foreign.has_data(node):
            found = "None" if node is None else f"a plain {type(node).__name__}, with no .data"
            raise NoNodeError(f"{method} gave {found}")
        try:
            foreign.data_in(node)
        except TypeError as error:
            raise NoNodeError(f"after {method}, {error}") from None
        self.nodes.append(node)
        return node

    def backward(self, name: str = "y") -> bool:
        """Call the class's `backward()` on the node of this name. False if it is not written."""
        sweep = foreign.sweep_of(self.names[name])
        if sweep is None or foreign.is_blank(sweep):
            return False
        self.method = "backward"
        seed = [1.0] if foreign.required_arguments(sweep) else []  # It may ask for y's gradient.
        try:
            sweep(*seed)
        except NotImplementedError as error:
            if operators_in(error):  # it is written, and has computed on a node
                raise
            return False
        return True

    def sweep_for_it(self) -> None:
        """A right backward pass over the class's own parents and local rules."""
        self.method = "_backward"
        order = ancestors([self.output])
        for node in self.results:
            method, links = self.made_by[id(node)], links_of(node)
            if not links.sent and (not links.parents or self.leaves_out_a_parent(node)):
                raise NotWrittenError(f"the parents of {method} (a tuple of nodes)")
            if not links.sent:
                raise NotWrittenError(
                    f"the local rule of {method} (a tuple of plain numbers, or a closure)"
                )
        try:
            foreign.set_grad(self.output, 1.0)
        except AttributeError:  # Only the class's own sweep can write its gradients.
            raise NotWrittenError("backward") from None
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
    return type(x) in (int, float)  # A node may be of a subclass.
