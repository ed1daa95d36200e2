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

_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef
_ARITHMETIC = ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp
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
        self._totals: set[str] = set()  # the variables that may hold a running sum
        self._calls_item = False  # whether even a plain index must go through the hook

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
        return ast.Lambda(parameters, vetted(self._with_items(node)))

    def _with_items(self, node: ast.expr) -> ast.expr:
        """A rewritten copy, in which every look-up calls the hook."""
        outer, self._calls_item = self._calls_item, True
        node = self.visit(copied(node))
        self._calls_item = outer
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer, self._totals = self._totals, _running_totals(node)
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
        name = _fused_sum(node)
        self.generic_visit(node)
        if name:
            return call_hook(name, node.func, *node.args, at=node)
        if not is_hook(node.func):
            node.func = call_hook("callee", node.func, at=node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        is_read = isinstance(node.ctx, ast.Load)
        names = _index_names(node) if is_read and not self._calls_item else None
        if names is not None and self._totals.isdisjoint(names_in(node)):
            # The usual index is a plain int, which this spares a call of the hook.
            kinds = [call_hook("type_of", ast.Name(x, ast.Load()), at=node) for x in sorted(names)]
            are_whole = ast.Compare(hook("whole"), [ast.Is()] * len(kinds), kinds)
            return ast.IfExp(are_whole, node, self._with_items(node)) if names else node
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
        if isinstance(target, ast.Name):
            current = self.visit(current)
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
        if (update := _product_update(node)) and update[0] in self._totals:
            name, how, product = update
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
        kind = call_hook("type_of", node.test, at=node)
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


def _is_arithmetic(node: ast.AST) -> bool:
    """Whether it calls nothing, so that putting off what is done with it reorders nothing."""
    return all(isinstance(x, _ARITHMETIC) for x in ast.walk(node) if isinstance(x, ast.expr))


def _index_names(node: ast.expr) -> set[str] | None:
    """The variables in the indices of `a[i][j + 1]`, if nothing else could be tracked there."""
    if isinstance(node, ast.Attribute):
        return _index_names(node.value) if node.attr != "grad" else None
    if not isinstance(node, ast.Subscript):
        return set() if isinstance(node, ast.Name) else None
    names, parts = _index_names(node.value), set(map(type, ast.walk(node.slice)))
    if names is None or not _is_arithmetic(node.slice) or parts & {ast.Attribute, ast.Subscript}:
        return None
    return names | names_in(node.slice)


def _fused_sum(call: ast.Call) -> str | None:
    """If a hook does all of this `sum`, its name. The terms are changed to what it takes."""
    terms: Any = call.args[0] if call.args and not call.keywords else None
    if getattr(call.func, "id", "") != "sum" or type(terms) not in (ast.GeneratorExp, ast.ListComp):
        return None
    term = terms.elt
    if _is_constant(term, 1) and isinstance(terms, ast.GeneratorExp) and not call.args[1:]:
        tests = terms.generators[-1].ifs
        terms.elt = tests.pop() if tests else term
        return "count"
    if isinstance(term, ast.BinOp) and _is_arithmetic(term):
        if isinstance(term.op, ast.Mult):
            terms.elt = ast.Tuple([term.left, term.right], ast.Load())
            return "sum_of_products"
        if isinstance(term.op, ast.Pow) and _is_constant(term.right, 2):
            terms.elt = term.left
            return "sum_of_squares"
    return None


def _is_constant(node: ast.expr, number: int) -> bool:
    return isinstance(node, ast.Constant) and repr(node.value) == repr(number)


def _product_update(node: Any) -> tuple[str, str, ast.BinOp] | None:
    """For `total += a * b` or `total = total - a * b`: the variable, operator and product."""
    if isinstance(node, ast.AugAssign):
        target, left, op, product, prefix = node.target, node.target, node.op, node.value, "i"
    elif (
        isinstance(node, ast.Assign) and isinstance(node.value, ast.BinOp) and not node.targets[1:]
    ):
        target, prefix = node.targets[0], ""  # type: ignore[assignment]
        left, op, product = node.value.left, node.value.op, node.value.right  # type: ignore[assignment]
    else:
        return None
    is_update = isinstance(target, ast.Name) and getattr(left, "id", None) == target.id
    is_product = isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult)
    if is_update and is_product and isinstance(op, (ast.Add, ast.Sub)):
        return target.id, prefix + _IN_PLACE[type(op)], product  # type: ignore
    return None


def _running_totals(function: ast.FunctionDef) -> set[str]:
    """Its own variables that some loop adds products to, and does not otherwise use."""
    totals, shared = set(), set()
    for node in ast.walk(function):
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            shared.update(node.names)
        elif isinstance(node, _SCOPES) and node is not function:
            shared |= names_in(node)
        elif isinstance(node, (ast.For, ast.While)):
            parts = list(ast.walk(node))
            mentions = [part.id for part in parts if isinstance(part, ast.Name)]
            for name, how, _ in filter(None, map(_product_update, parts)):
                if mentions.count(name) == (1 if how[0] == "i" else 2):
                    totals.add(name)
    return totals - shared
