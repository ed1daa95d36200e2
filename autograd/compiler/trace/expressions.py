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
returns, assigns or appends plain arithmetic is treated as a conditional (see `arms`). Both arms of
one are worked out, so the hooks first make sure that they can have no effect.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from autograd.compiler.trace.arms import RESULT, as_conditional, as_conditionals, is_plain, vetted
from autograd.compiler.trace.syntax import ARM, assign, call_hook, copied, hook, is_hook, loaded

_ORDERS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_BLOCKS = "body", "orelse", "finalbody"
# Their blocks count as run with them, which spares a loop a call of a hook in each iteration.
_UNCONDITIONAL = ast.ClassDef, ast.For, ast.With
_IN_PLACE = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
}  # fmt: skip


def _own_lines(node: Any) -> Iterator[int]:
    """The lines of a statement or an expression, without those of blocks that may be skipped."""
    if getattr(node, "end_lineno", None):  # the nodes that are made here have no place
        last: Any = node.end_lineno if isinstance(node, ast.expr) else node.lineno
        yield from range(node.lineno, last + 1)
    for child in ast.iter_child_nodes(node):
        if isinstance(node, _UNCONDITIONAL) or not isinstance(child, ast.stmt):
            yield from _own_lines(child)


class Rewriter(ast.NodeTransformer):
    """Rewrites the statements of one file."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._outer_names: set[str] = set()  # only Python's own choice may assign to these

    def rewritten(self, statement: ast.stmt) -> ast.stmt:
        """A changed copy of a statement."""
        changed = ast.fix_missing_locations(self.visit(copied(statement)))
        # Python puts a method's call on its last line, where coverage would then think it had been.
        for node in filter(is_hook, ast.walk(changed)):
            vars(node).update(end_lineno=node.lineno, end_col_offset=node.col_offset)  # type: ignore[attr-defined]
        return changed

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.AST:
        self._outer_names.update(node.names)
        return node

    visit_Nonlocal = visit_Global

    def _entering(self, *nodes: ast.AST, at: ast.AST | None = None) -> ast.expr:
        lines = frozenset((self._file, line) for node in nodes for line in _own_lines(node))
        return call_hook("entering", ast.Constant(lines), at=at or nodes[0])  # type: ignore[arg-type]

    def _arm(self, node: ast.expr) -> ast.expr:
        parameters = ast.arguments([], [], ast.arg(ARM), [], [], None, [])
        body = [self._entering(node), vetted(self.visit(copied(node)))]
        return ast.Lambda(parameters, ast.BoolOp(ast.Or(), body))

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        entering = self._entering(node.body)
        self.generic_visit(node)
        node.body = ast.BoolOp(ast.Or(), [entering, node.body])
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(call_hook("caught", at=node.body[0])))
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # A lambda would not see the names of the class's body.
        node.body = [self.visit(s) if isinstance(s, ast.FunctionDef) else s for s in node.body]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if is_hook(node.func):
            return node
        if getattr(node.func, "id", "") == "sum" and node.args and not node.keywords:
            terms: Any = node.args[0]
            term = getattr(terms, "elt", None) if not isinstance(terms, ast.SetComp) else None
            is_one = isinstance(term, ast.Constant) and repr(term.value) == "1"
            if is_one and isinstance(terms, ast.GeneratorExp) and not node.args[1:]:
                tests = terms.generators[-1].ifs
                terms.elt = tests.pop() if tests else terms.elt
                return call_hook("count", node.func, terms, at=node)
            if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
                factors = [term.left, term.right]
                if all(_is_look_up(factor) for factor in factors):
                    terms.elt = ast.Tuple(factors, ast.Load())
                    return call_hook("sum_of_products", node.func, *node.args, at=node)
        node.func = call_hook("callee", node.func, at=node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = call_hook("written", node.value, at=node.value)
            return node
        if isinstance(node.slice, ast.Slice):
            return node
        return call_hook("item", node.value, node.slice, at=node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load):
            node.value = call_hook("written", node.value, at=node.value)
        if node.attr == "grad":
            node.value = call_hook("grad_holder", node.value, at=node.value)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        target, *others = node.targets
        if others or not isinstance(target, ast.Subscript) or isinstance(target.slice, ast.Slice):
            return node
        call = call_hook("store", node.value, target.value, target.slice, at=node)
        return ast.copy_location(ast.Expr(call), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        orders = [ast.Constant(_ORDERS.get(type(op))) for op in node.ops]
        if len(orders) == 2 and all(x.value for x in orders) and is_plain(node.comparators[1]):
            left, middle = self.visit(node.left), self.visit(node.comparators[0])
            return call_hook(
                "chain", *orders, left, middle, self._arm(node.comparators[1]), at=node
            )
        self.generic_visit(node)
        other = node.comparators[0]
        is_none = isinstance(other, ast.Constant) and other.value is None
        if len(node.ops) > 1 or not isinstance(node.ops[0], (ast.Is, ast.IsNot)) or is_none:
            return node
        same = call_hook("same", node.left, other, at=node)
        return same if isinstance(node.ops[0], ast.Is) else ast.UnaryOp(ast.Not(), same)

    def visit_Match(self, node: ast.Match) -> ast.AST:
        self.generic_visit(node)
        node.subject = call_hook("as_typed", node.subject, at=node.subject)
        return node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not is_plain(node.body, node.orelse):
            return self.generic_visit(node)
        test = self.visit(as_conditionals(node.test))
        return ast.Call(hook("conditional"), [test, *map(self._arm, (node.body, node.orelse))], [])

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
            statements.append(assign(".holder", target.value))
            target.value = ast.Name(".holder", ast.Load())
        if is_item := isinstance(target, ast.Subscript):
            statements.append(assign(".index", target.slice))
            target.slice = ast.Name(".index", ast.Load())
        current, result = loaded(target), ast.Name(".item", ast.Load())
        write: ast.stmt = ast.Assign([target], result)
        if is_item:
            current = call_hook("item_to_update", target.value, target.slice, at=node)
            write = ast.Expr(call_hook("store", result, target.value, target.slice, at=node))
        method = ast.Constant(f"__i{_IN_PLACE[type(node.op)]}__")
        statements += [
            assign(".item", call_hook("updated", current, method, at=node)),
            ast.AugAssign(ast.Name(".item", ast.Store()), node.op, node.value),
            write,
        ]
        return [ast.copy_location(statement, node) for statement in statements]

    def _statement(self, rest: list[ast.stmt]) -> list[ast.stmt]:
        """The first of these, rewritten. An `if` first tries to work out both arms at once."""
        node = rest[0]
        if isinstance(node, ast.AugAssign):
            return self._update(node)
        found = as_conditional(rest, self._outer_names) if isinstance(node, ast.If) else None
        if found is None:
            return [self.visit(node)]
        assert isinstance(node, ast.If)
        whole, uses = found
        arms = [self._arm(arm) for arm in (whole.body, whole.orelse)]
        entering = ast.Expr(self._entering(*uses, at=node))
        uses = [self.visit(ast.copy_location(copied(use), node)) for use in uses]
        test, node.test = self.visit(as_conditionals(node.test)), ast.Name(".test", ast.Load())
        is_merged = ast.Compare(ast.Name(RESULT, ast.Load()), [ast.IsNot()], [hook("UNMERGED")])
        statements: list[ast.stmt] = [
            assign(".test", test),
            assign(RESULT, call_hook("merged_statement", node.test, *arms, at=node)),
            ast.If(is_merged, [entering, *uses], [self.visit(node)]),
        ]
        return [ast.copy_location(statement, node) for statement in statements]


def _has_blocks(statement: ast.stmt) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)


def _is_look_up(node: ast.expr) -> bool:
    """Whether a factor only names a number, so that putting off the product reorders nothing."""
    is_item = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "item"
    return is_item or isinstance(node, (ast.Name, ast.Attribute))
