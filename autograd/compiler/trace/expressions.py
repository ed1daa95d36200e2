"""Rewriting a function, so that a trace hears what it does and has fewer branches to guard.

    f(x)                          hooks.callee(f)(x)
    model.h = x                   hooks.written(model).h = x
    p.grad                        hooks.grad_holder(p).grad
    table[token]                  hooks.item(table, token)
    one_hot[token] = 1            hooks.store(1, one_hot, token)
    h if h > 0 else 0.1 * h       hooks.conditional(h > 0, lambda: h, lambda: 0.1 * h)
    sum(w * x for ...)            hooks.sum_of_products(sum, ((w, x) for ...))
    sum(1 for ... if test)        hooks.count(sum, (test for ...))

Each straight run of statements starts with `hooks.entering(its lines)`. An `if` statement that only
returns or assigns plain arithmetic is treated as a conditional. Both arms of one are worked out, so
the hooks first make sure that they can have no effect.
"""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator, Sequence
from typing import Any

HOOKS = "<hooks>"  # a constant, for which the real object is swapped in after compiling
ARM = ".arm"  # the parameter that marks a lambda as ours
_PLAIN = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)
_BLOCKS = "body", "orelse", "finalbody"
# Their blocks count as run with them, which spares a loop a call of a hook in each iteration.
_UNCONDITIONAL = ast.ClassDef, ast.For, ast.With
_IN_PLACE = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
}  # fmt: skip


def _hook(name: str) -> ast.expr:
    return ast.Attribute(ast.Constant(HOOKS), name, ast.Load())


def _is_hook(node: object) -> bool:
    return isinstance(node, ast.Attribute) and getattr(node.value, "value", None) is HOOKS


def _call(name: str, *args: ast.expr, at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Call(_hook(name), list(args), []), at)


def _assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def _own_lines(node: Any) -> Iterator[int]:
    """The lines of a statement or an expression, without those of blocks that may be skipped."""
    if getattr(node, "end_lineno", None):  # the nodes that are made here have no place
        last: Any = node.end_lineno if isinstance(node, ast.expr) else node.lineno
        yield from range(node.lineno, last + 1)
    for child in ast.iter_child_nodes(node):
        if isinstance(node, _UNCONDITIONAL) or not isinstance(child, ast.stmt):
            yield from _own_lines(child)


def _is_plain(*nodes: ast.expr) -> bool:
    """Whether these might be worked out ahead of their turn. The hooks vet each call in them."""
    parts = [x for node in nodes for x in ast.walk(node) if isinstance(x, ast.expr)]
    # In a lambda, `super()` would not find its arguments.
    return all(isinstance(x, _PLAIN) and getattr(x, "id", "") != "super" for x in parts)


def _vetted(node: Any, is_operand: bool = False) -> Any:
    """A rewritten arm in which the hooks see each operand, and each holder of an attribute."""
    if isinstance(node, (ast.Lambda, ast.Constant)) or _is_hook(node):
        return node
    is_passive = isinstance(node, ast.Attribute) or _is_hook(getattr(node, "func", None))
    is_passive |= isinstance(node, ast.Compare) and isinstance(node.ops[0], (ast.Is, ast.IsNot))
    for field, child in ast.iter_fields(node):
        if isinstance(child, list):
            child[:] = [_vetted(each, not is_passive) for each in child]
        elif isinstance(child, ast.expr):
            setattr(node, field, _vetted(child, not is_passive and field != "func"))
    if isinstance(node, ast.Attribute):
        node.value = _call("holder", node.value, ast.Constant(node.attr), at=node.value)
    is_look_up = isinstance(node, (ast.Name, ast.Attribute, ast.Call))
    return _call("operand", node, at=node) if is_operand and is_look_up else node


def _as_conditionals(test: ast.expr) -> ast.expr:
    """A test with its `and`, `or`, `not` and chained comparisons as conditionals."""
    true, false = ast.Constant(True), ast.Constant(False)
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return ast.IfExp(test.operand, false, true)
    if isinstance(test, ast.Compare) and len(test.ops) == 2:
        middle, last = test.comparators
        if isinstance(middle, ast.Name) and _is_plain(last):
            first = ast.Compare(test.left, test.ops[:1], [middle])
            return ast.IfExp(first, ast.Compare(middle, test.ops[1:], [last]), false)
    if isinstance(test, ast.BoolOp) and _is_plain(*test.values[1:]):
        head, *tail = test.values
        rest = _as_conditionals(ast.BoolOp(test.op, tail) if tail[1:] else tail[0])
        return ast.IfExp(head, *((rest, false) if isinstance(test.op, ast.And) else (true, rest)))
    return test


def _result(statements: Sequence[ast.stmt], target: str | None) -> ast.expr | None:
    """What these statements return or, given a `target`, assign to it, as one expression."""
    if not statements:
        return ast.Name(target, ast.Load()) if target else None
    first = statements[0]
    if target and len(statements) > 1:
        return None
    if isinstance(first, ast.If):
        arms = _result(first.body, target), _result([*first.orelse, *statements[1:]], target)
        return ast.IfExp(first.test, arms[0], arms[1]) if arms[0] and arms[1] else None
    if not target:
        return first.value if isinstance(first, ast.Return) else None
    if _target(first) != target:
        return None
    if isinstance(first, ast.AugAssign):
        return ast.BinOp(ast.Name(target, ast.Load()), first.op, first.value)
    return first.value if isinstance(first, ast.Assign) else None


def _target(statement: ast.stmt) -> str | None:
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return targets[0].id if len(targets) == 1 and isinstance(targets[0], ast.Name) else None


class Rewriter(ast.NodeTransformer):
    """Rewrites the statements of one file."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._outer_names: set[str] = set()  # only Python's own choice may assign to these

    def rewritten(self, statement: ast.stmt) -> ast.stmt:
        """A changed copy of a statement."""
        changed = ast.fix_missing_locations(self.visit(copy.deepcopy(statement)))
        # Python puts a method's call on its last line, where coverage would then think it had been.
        for node in filter(_is_hook, ast.walk(changed)):
            vars(node).update(end_lineno=node.lineno, end_col_offset=node.col_offset)  # type: ignore[attr-defined]
        return changed

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        self._outer_names.update(node.names)
        return node

    visit_Nonlocal = visit_Global

    def _entering(self, *nodes: ast.AST) -> ast.expr:
        lines = frozenset((self._file, line) for node in nodes for line in _own_lines(node))
        return _call("entering", ast.Constant(lines), at=nodes[0])  # type: ignore[arg-type]

    def _arm(self, node: ast.expr) -> ast.expr:
        parameters = ast.arguments([], [], ast.arg(ARM), [], [], None, [])
        body = [self._entering(node), _vetted(self.visit(copy.deepcopy(node)))]
        return ast.Lambda(parameters, ast.BoolOp(ast.Or(), body))

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        entering = self._entering(node.body)
        self.generic_visit(node)
        node.body = ast.BoolOp(ast.Or(), [entering, node.body])
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_call("caught", at=node.body[0])))
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # A lambda would not see the names of the class's body.
        node.body = [self.visit(s) if isinstance(s, ast.FunctionDef) else s for s in node.body]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "id", "") == "sum" and node.args and not node.keywords:
            terms: Any = node.args[0]
            term = getattr(terms, "elt", None) if not isinstance(terms, ast.SetComp) else None
            is_one = isinstance(term, ast.Constant) and repr(term.value) == "1"
            if is_one and isinstance(terms, ast.GeneratorExp) and not node.args[1:]:
                tests = terms.generators[-1].ifs
                terms.elt = tests.pop() if tests else terms.elt
                return _call("count", node.func, terms, at=node)
            if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
                factors = [term.left, term.right]
                if all(_is_look_up(factor) for factor in factors):
                    terms.elt = ast.Tuple(factors, ast.Load())
                    return _call("sum_of_products", node.func, *node.args, at=node)
        node.func = _call("callee", node.func, at=node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _call("written", node.value, at=node.value)
            return node
        if isinstance(node.slice, ast.Slice):
            return node
        return _call("item", node.value, node.slice, at=node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = _call("written", node.value, at=node.value)
        if node.attr == "grad":
            node.value = _call("grad_holder", node.value, at=node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        target, *others = node.targets
        if others or not isinstance(target, ast.Subscript) or isinstance(target.slice, ast.Slice):
            return node
        call = _call("store", node.value, target.value, target.slice, at=node)
        return ast.copy_location(ast.Expr(call), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        other = node.comparators[0]
        is_none = isinstance(other, ast.Constant) and other.value is None
        if len(node.ops) > 1 or not isinstance(node.ops[0], (ast.Is, ast.IsNot)) or is_none:
            return node
        same = _call("same", node.left, other, at=node)
        return same if isinstance(node.ops[0], ast.Is) else ast.UnaryOp(ast.Not(), same)

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = _call("as_typed", node.subject, at=node.subject)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _is_plain(node.body, node.orelse):
            return self.generic_visit(node)
        test = self.visit(_as_conditionals(node.test))
        return ast.Call(_hook("conditional"), [test, *map(self._arm, (node.body, node.orelse))], [])

    def generic_visit(self, node: ast.AST) -> ast.AST:
        blocks = {
            name: self._block(block, isinstance(node, _UNCONDITIONAL))
            for name in _BLOCKS
            if isinstance(block := getattr(node, name, None), list)
        }
        vars(node).update(dict.fromkeys(blocks, None))
        super().generic_visit(node)
        vars(node).update(blocks)
        return node

    def _block(self, block: list[ast.stmt], is_entered: bool) -> list[ast.stmt]:
        """A statement with blocks under it may not come back, so it ends a straight run."""
        ends = [i + 1 for i, statement in enumerate(block) if _has_blocks(statement)]
        runs = {start: block[start:end] for start, end in zip([0, *ends], [*ends, len(block)])}
        calls = {start: ast.Expr(self._entering(*run)) for start, run in runs.items() if run}
        statements: list[ast.stmt] = []
        for i, statement in enumerate(block):
            if i in calls and not is_entered:
                statements.append(ast.copy_location(calls[i], statement))
            statements += self._statement(block[i:])
        return statements

    def _update(self, node: ast.AugAssign) -> list[ast.stmt]:
        """`a[i] += x` stores into `a`, and may also change `a[i]` itself in place."""
        target: Any = self.visit(node.target)
        node.value, statements = self.visit(node.value), []
        if not isinstance(target, ast.Name):
            statements.append(_assign(".holder", target.value))
            target.value = ast.Name(".holder", ast.Load())
        if isinstance(target, ast.Subscript):
            statements.append(_assign(".index", target.slice))
            target.slice = ast.Name(".index", ast.Load())
        (current := copy.copy(target)).ctx = ast.Load()
        method = ast.Constant(f"__i{_IN_PLACE[type(node.op)]}__")
        statements += [
            _assign(".item", _call("updated", current, method, at=node)),
            ast.AugAssign(ast.Name(".item", ast.Store()), node.op, node.value),
            ast.Assign([target], ast.Name(".item", ast.Load())),
        ]
        return [ast.copy_location(statement, node) for statement in statements]

    def _statement(self, rest: list[ast.stmt]) -> list[ast.stmt]:
        """The first of these, rewritten. An `if` first tries to work out both arms at once."""
        node = rest[0]
        if isinstance(node, ast.AugAssign):
            return self._update(node)
        if not isinstance(node, ast.If) or (target := _target(node.body[0])) in self._outer_names:
            return [self.visit(node)]
        whole = _result([node] if target else rest, target)
        if not (isinstance(whole, ast.IfExp) and _is_plain(whole.body, whole.orelse)):
            return [self.visit(node)]
        arms = [self._arm(arm) for arm in (whole.body, whole.orelse)]
        test, node.test = self.visit(_as_conditionals(node.test)), ast.Name(".test", ast.Load())
        result = ast.Name(".result", ast.Load())
        done = ast.Assign([ast.Name(target, ast.Store())], result) if target else ast.Return(result)
        is_merged = ast.Compare(result, [ast.IsNot()], [_hook("UNMERGED")])
        statements: list[ast.stmt] = [
            _assign(".test", test),
            _assign(".result", _call("merged_statement", node.test, *arms, at=node)),
            ast.If(is_merged, [done], [self.visit(node)]),
        ]
        return [ast.copy_location(statement, node) for statement in statements]


def _has_blocks(statement: ast.stmt) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)


def _is_look_up(node: ast.expr) -> bool:
    """Whether a factor only names a number, so that putting off the product reorders nothing."""
    is_item = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "item"
    return is_item or isinstance(node, (ast.Name, ast.Attribute))
