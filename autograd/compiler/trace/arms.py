"""Which branches may have both arms worked out, as far as their source can tell.

An `if` statement becomes a conditional, and the statements that use its result:

    if draw < rate:                 [kept] = (Value(0.0),) if draw < rate else (x * scale,)
        out.append(Value(0.0))      out.append(kept)
    else:
        out.append(x * scale)
"""

from __future__ import annotations

import ast
from collections.abc import Container, Iterator, Sequence
from typing import Any, NamedTuple

from autograd.compiler.trace.syntax import call_hook, is_hook, loaded, names_in

_PLAIN = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call, ast.Tuple, ast.List),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)
RESULT = ".result"  # the variable that holds what the conditional gave


def is_plain(*nodes: ast.expr) -> bool:
    """Whether these might be worked out ahead of their turn. The hooks vet each call in them."""
    parts = [x for node in nodes for x in ast.walk(node) if isinstance(x, ast.expr)]
    # In a lambda, `super()` would not find its arguments.
    return all(isinstance(x, _PLAIN) and getattr(x, "id", "") != "super" for x in parts)


def vetted(node: Any, is_operand: bool = False) -> Any:
    """A rewritten arm in which the hooks see each operand, and each holder of an attribute."""
    if isinstance(node, (ast.Lambda, ast.Constant)) or is_hook(node):
        return node
    is_passive = isinstance(node, ast.Attribute) or is_hook(getattr(node, "func", None))
    is_passive |= isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot))
    is_passive |= isinstance(node, (ast.Tuple, ast.List)) and not is_operand
    for field, child in ast.iter_fields(node):
        if field == "args":  # A tuple that is passed, such as a node's parents, is not compared.
            child[:] = [vetted(x, not (is_passive or hasattr(x, "elts"))) for x in child]
        elif isinstance(child, list):
            child[:] = [vetted(each, not is_passive) for each in child]
        elif isinstance(child, ast.expr):
            setattr(node, field, vetted(child, not is_passive and field != "func"))
    if isinstance(node, ast.Attribute):
        node.value = call_hook("holder", node.value, ast.Constant(node.attr), at=node.value)
    is_look_up = isinstance(node, (ast.Name, ast.Attribute, ast.Call))
    return call_hook("operand", node, at=node) if is_operand and is_look_up else node


def as_conditionals(test: ast.expr) -> ast.expr:
    """A test with its `and`, `or` and `not` as conditionals."""
    true, false = ast.Constant(True), ast.Constant(False)
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return ast.IfExp(test.operand, false, true)
    if isinstance(test, ast.BoolOp) and is_plain(*test.values[1:]):
        head, *tail = test.values
        rest = as_conditionals(ast.BoolOp(test.op, tail) if tail[1:] else tail[0])
        return ast.IfExp(head, *((rest, false) if isinstance(test.op, ast.And) else (true, rest)))
    return test


class _MustBranchError(Exception):
    """The statement does more than a conditional can."""


def as_conditional(
    block: Sequence[ast.stmt], outer_names: Container[str]
) -> tuple[ast.IfExp, list[ast.stmt]] | None:
    """The `if` that starts this block as a conditional, and the statements that use its RESULT.

    Only Python's own choice may assign to the `outer_names`.
    """
    result = ast.Name(RESULT, ast.Load())
    try:
        if any(isinstance(node, ast.Return) for node in ast.walk(block[0])):
            whole, uses = _returned(block), list[ast.stmt]([ast.Return(result)])
        else:
            places = _places(block[0], outer_names)
            whole = _written(block[:1], places)
            items = [ast.Subscript(result, ast.Constant(i), ast.Load()) for i in range(len(places))]
            uses = list(map(_Write.of, places.values(), items))
    except _MustBranchError:
        return None
    return (whole, uses) if is_plain(whole.body, whole.orelse) else None


def _returned(block: Sequence[ast.stmt]) -> Any:
    """What these statements return, as one expression."""
    first = block[0] if block else None
    if isinstance(first, ast.If):
        return ast.IfExp(first.test, _returned(first.body), _returned([*first.orelse, *block[1:]]))
    if isinstance(first, ast.Return) and first.value:
        return first.value
    raise _MustBranchError


class _Write(NamedTuple):
    """A value that goes to a place: a name, an item, an attribute, or the end of a list."""

    place: Any
    value: ast.expr
    is_append: bool = False

    @property
    def key(self) -> str:
        """The same for all writes to this place."""
        return ast.unparse(self.place) + "()" * self.is_append

    def of(self, value: ast.expr) -> ast.stmt:
        """The statement that writes another value to this place."""
        if self.is_append:
            return ast.Expr(ast.Call(self.place, [value], []))
        return ast.Assign([self.place], value)

    def kept(self) -> ast.expr:
        """What an arm that does not write to this place would have to write."""
        if isinstance(self.place, ast.Name):
            return loaded(self.place)
        if isinstance(self.place, ast.Subscript):
            return call_hook("own_item", self.place.value, self.place.slice, at=self.place)
        raise _MustBranchError


def _write(statement: Any) -> _Write:
    call: Any = statement.value if isinstance(statement, ast.Expr) else None
    if isinstance(statement, ast.AugAssign):
        place = statement.target
        return _Write(place, ast.BinOp(loaded(place), statement.op, statement.value))
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        return _Write(statement.targets[0], statement.value)
    is_append = isinstance(call, ast.Call) and getattr(call.func, "attr", "") == "append"
    if is_append and len(call.args) == 1 and not call.keywords:
        return _Write(call.func, call.args[0], is_append=True)
    raise _MustBranchError


def _is_nested(block: Sequence[ast.stmt]) -> bool:
    return len(block) == 1 and isinstance(block[0], ast.If)


def _arms(block: Any) -> Iterator[list[_Write]]:
    if _is_nested(block):
        yield from _arms(block[0].body)
        yield from _arms(block[0].orelse)
    else:
        yield list(map(_write, block))


def _places(statement: ast.stmt, outer_names: Container[str]) -> dict[str, _Write]:
    """Where its arms write. All values are worked out first, so none may depend on a write."""
    places: dict[str, _Write] = {}
    for arm in _arms([statement]):
        assigned: set[str] = set()
        for write in arm:
            is_in_order = isinstance(write.place, ast.Name) or write is arm[-1]
            if not is_in_order or write.key in outer_names or assigned & names_in(write.value):
                raise _MustBranchError
            assigned.add(write.key)
            places[write.key] = write
    others = [write.place for write in places.values() if not isinstance(write.place, ast.Name)]
    for place in others:
        has_call = any(isinstance(node, ast.Call) for node in ast.walk(place))
        is_one_place = isinstance(place, (ast.Attribute, ast.Subscript)) and is_plain(place)
        if others[1:] or has_call or not is_one_place or places.keys() & names_in(place):
            raise _MustBranchError
    # The names come first, since a store may raise an error.
    return dict(sorted(places.items(), key=lambda pair: pair[1].place in others))


def _written(block: Any, places: dict[str, _Write]) -> Any:
    """What these statements leave in each of the places, as one expression for a tuple."""
    if _is_nested(block):
        arms = _written(block[0].body, places), _written(block[0].orelse, places)
        return ast.IfExp(block[0].test, *arms)
    values = {write.key: write.value for write in map(_write, block)}
    if len(values) < len(block):  # The value that is overwritten might have raised an error.
        raise _MustBranchError
    return ast.Tuple([values.get(key) or each.kept() for key, each in places.items()], ast.Load())
