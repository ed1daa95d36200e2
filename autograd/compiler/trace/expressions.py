"""Rewriting a function, so that a trace hears what it does and has fewer branches to guard.

    f(x)                          hooks.callee(f)(x)
    model.h = x                   hooks.written(model).h = x
    p.grad                        hooks.grad_holder(p).grad
    table[token]                  hooks.item(table, token)
    one_hot[token] = 1            hooks.store(1, one_hot, token)
    h if h > 0 else 0.1 * h       hooks.conditional(h > 0, lambda: h, lambda: 0.1 * h)
    sum(w * x for ...)            hooks.sum_of_products(sum, ((w, x) for ...))
    total += w * x                total = hooks.add_product(total, w, x, "iadd")
    a + b                         hooks.add(a, b)
    sum(1 for ... if test)        hooks.count(sum, (test for ...))

Each straight run of statements starts with `hooks.entering(its lines)`. An `if` statement that only
returns, assigns or appends plain arithmetic is treated as a conditional (see `arms`). Both arms of
one are worked out, so the hooks first make sure that they can have no effect.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, TypeGuard

from autograd.compiler.trace.arms import RESULT, as_conditional, as_conditionals, is_plain, vetted
from autograd.compiler.trace.fusing import ProductUpdate, fused_sum, running_sums
from autograd.compiler.trace.syntax import (
    ARM,
    assign,
    call_hook,
    copied,
    hook,
    is_hook,
    loaded,
    names_in,
)

_OF_NAMES = ast.Name, ast.Constant, ast.BinOp, ast.UnaryOp, ast.Compare
_AS_THEY_ARE = "len", "range", "zip"  # A trace calls these built-in functions themselves.
_ORDERS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge", ast.Eq: "eq", ast.NotEq: "ne"}
_BLOCKS = "body", "orelse", "finalbody"
# Their blocks count as run with them, which spares a loop a call of a hook in each iteration.
_UNCONDITIONAL = ast.ClassDef, ast.For, ast.With
_IN_PLACE = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv",
    ast.Mod: "mod", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitAnd: "and", ast.BitOr: "or",
    ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift",
}  # fmt: skip


def _built_in(name: str) -> ast.expr:
    """The function may have another use for the name."""
    return ast.Attribute(hook("builtins"), name, ast.Load())


def _type_of(node: ast.expr) -> ast.expr:
    return ast.Call(hook("type_of"), [node], [])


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
        self._updates: dict[ast.stmt, ProductUpdate] = {}  # those that add to a running sum
        self._totals: set[str] = set()  # their variables
        self._calls_hooks = False  # whether even plain ints must go through them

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

    def _arm(self, node: ast.expr) -> ast.Lambda:
        parameters = ast.arguments([], [], ast.arg(ARM), [], [], None, [])
        return ast.Lambda(parameters, vetted(self._with_hooks(node)))

    def _with_hooks(self, node: ast.expr) -> ast.expr:
        """A rewritten copy, in which even plain ints go through the hooks."""
        outer, self._calls_hooks = self._calls_hooks, True
        node = self.visit(copied(node))
        self._calls_hooks = outer
        return node

    def _may_skip_hook(self, names: set[str] | None) -> TypeGuard[set[str]]:
        """Whether Python's own form of something will do, whenever these variables are ints."""
        return names is not None and not self._calls_hooks and self._totals.isdisjoint(names)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        updates, outer = running_sums(node), self._totals
        self._updates |= updates
        self._totals = {update.total for update in updates.values()}
        self.generic_visit(node)
        self._totals = outer
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        is_total = node.id in self._totals and isinstance(node.ctx, ast.Load)
        return call_hook("total_of", node, at=node) if is_total else node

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
        name = fused_sum(node)
        self.generic_visit(node)
        if name:
            return call_hook(name, node.func, *node.args, at=node)
        function = node.func
        if not is_hook(function):
            node.func = call_hook("callee", function, at=function)
        if getattr(function, "id", "") in _AS_THEY_ARE and not self._calls_hooks:
            is_built_in = ast.Compare(function, [ast.Is()], [_built_in(function.id)])  # type: ignore[attr-defined]
            node.func = ast.IfExp(is_built_in, function, node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if self._calls_hooks or not isinstance(node.op, (ast.Add, ast.Sub, ast.Mult)):
            return node
        if isinstance(node.right, ast.Constant) and isinstance(node.right.value, complex):
            return node  # It may be a pattern, as in `case 1 + 2j`.
        return call_hook(_IN_PLACE[type(node.op)], node.left, node.right, at=node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        is_read = isinstance(node.ctx, ast.Load)
        names = _index_names(node) if is_read and self._totals.isdisjoint(names_in(node)) else None
        if self._may_skip_hook(names):
            return _if_whole(names, node, self._with_hooks(node))
        self.generic_visit(node)
        if not is_read:
            node.value = call_hook("written", node.value, at=node.value)
        elif not isinstance(node.slice, ast.Slice):
            return call_hook("item", node.value, node.slice, at=node)
        return node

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
        [container] = target.value.args  # type: ignore[attr-defined]  # `store` calls `written`.
        call = call_hook("store", node.value, container, target.slice, at=node)
        return ast.copy_location(ast.Expr(call), node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        orders = [ast.Constant(_ORDERS.get(type(op))) for op in node.ops]
        if len(orders) == 2 and all(x.value for x in orders) and is_plain(node.comparators[1]):
            if self._may_skip_hook(names := _whole_names(node)):
                return _if_whole(names, node, self._with_hooks(node))
            left, middle = self.visit(node.left), self.visit(node.comparators[0])
            right = self._arm(node.comparators[1])
            return call_hook("chain", *orders, left, middle, right, at=node)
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
        if self._may_skip_hook(names := _whole_names(node.test)):
            hooked = self._with_hooks(node)
            node.body, node.orelse = self.visit(node.body), self.visit(node.orelse)
            return _if_whole(names, node, hooked)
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
        if isinstance(target, ast.Name):
            current = self.visit(current)
        if is_item:
            current = call_hook("item_to_update", target.value, target.slice, at=node)
            write = ast.Expr(call_hook("store", result, target.value, target.slice, at=node))
        method = ast.Constant(f"__i{_IN_PLACE[type(node.op)]}__")
        changed = call_hook("updated", current, method, at=node)
        if isinstance(current, ast.Name):  # The usual number is spared a call of the hook.
            is_float = ast.Compare(_type_of(current), [ast.Is()], [_built_in("float")])
            changed = ast.IfExp(is_float, current, changed)
        statements += [
            assign(".item", changed),
            ast.AugAssign(ast.Name(".item", ast.Store()), node.op, node.value),
            write,
        ]
        return [ast.copy_location(statement, node) for statement in statements]

    def _statement(self, rest: list[ast.stmt]) -> list[ast.stmt]:
        """The first of these, rewritten. An `if` first tries to work out both arms at once."""
        node = rest[0]
        if node in self._updates:
            name, how, product = self._updates[node]
            args = ast.Name(name, ast.Load()), self.visit(product.left), self.visit(product.right)
            call = call_hook("add_product", *args, ast.Constant(how), at=node)
            return [ast.copy_location(assign(name, call), node)]
        if isinstance(node, ast.AugAssign):
            return self._update(node)
        found = as_conditional(rest, self._outer_names) if isinstance(node, ast.If) else None
        if found is None:
            return [self.visit(node)]
        assert isinstance(node, ast.If)
        whole, uses = found
        arms = [self._arm(arm) for arm in (whole.body, whole.orelse)]
        for arm, source in zip(arms, (whole.body, whole.orelse)):
            arm.body = ast.BoolOp(ast.Or(), [self._entering(source), arm.body])
        entering = ast.Expr(self._entering(*uses, at=node))
        uses = [self.visit(ast.copy_location(copied(use), node)) for use in uses]
        test, node.test = self.visit(as_conditionals(node.test)), ast.Name(".test", ast.Load())
        is_merged = ast.Compare(ast.Name(RESULT, ast.Load()), [ast.IsNot()], [hook("UNMERGED")])
        kind = _type_of(node.test)
        merged = call_hook("merged_statement", node.test, *arms, at=node)
        is_tracked = ast.Compare(kind, [ast.Is()], [hook("Tracked")])
        statements: list[ast.stmt] = [
            assign(".test", test),
            assign(RESULT, ast.IfExp(is_tracked, merged, hook("UNMERGED"))),
            ast.If(is_merged, [entering, *uses], [self.visit(node)]),
        ]
        return [ast.copy_location(statement, node) for statement in statements]


def _has_blocks(statement: ast.stmt) -> bool:
    return hasattr(statement, "body") or isinstance(statement, ast.Match)


def _index_names(node: ast.expr) -> set[str] | None:
    """The variables in the indices of `a[i][j + 1]`, if nothing else could be tracked there."""
    if isinstance(node, ast.Attribute):
        return _index_names(node.value) if node.attr != "grad" else None
    if not isinstance(node, ast.Subscript):
        return set() if isinstance(node, ast.Name) else None
    outer, inner = _index_names(node.value), _whole_names(node.slice)
    return None if outer is None or inner is None else outer | inner


def _whole_names(node: ast.expr) -> set[str] | None:
    """Its variables, if it is made of nothing but those, constants and operators."""
    parts = [part for part in ast.walk(node) if isinstance(part, ast.expr)]
    return names_in(node) if all(isinstance(part, _OF_NAMES) for part in parts) else None


def _if_whole(names: set[str], plain: ast.expr, hooked: ast.expr) -> ast.expr:
    """The usual index or counter is a plain int, which this spares a call of a hook."""
    kinds = [_type_of(ast.Name(name, ast.Load())) for name in sorted(names)]
    are_whole = ast.Compare(_built_in("int"), [ast.Is()] * len(kinds), kinds)
    return ast.IfExp(are_whole, plain, hooked) if names else plain
