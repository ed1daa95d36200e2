"""Rewriting a function's expressions, so that a recorded run has fewer branches to guard.

    f(x)                          hooks.callee(f)(x)
    table[token]                  hooks.item(table, token)
    h if h > 0 else 0.1 * h       hooks.conditional(h > 0, lambda: h, lambda: 0.1 * h)
    sum(w * x for ...)            hooks.sum_of_products(sum, ((w, x) for ...))

An `if` statement that only returns or assigns plain arithmetic is treated as a conditional. This is
for speed alone: a function with no source runs as it is, and guards give the same result.
"""

from __future__ import annotations
import __future__

import ast
import copy
import linecache
import warnings
from collections.abc import Iterator, Sequence
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any

from autograd.compiler.errors import NN_FOLDER, is_users

_HOOKS = "<hooks>"  # a constant, for which the real object is swapped in after compiling
_ARM = ".arm"  # the parameter that marks a lambda as ours
_PLAIN = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call, ast.Tuple),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp),
)


def rewritten(function: FunctionType, hooks: object) -> FunctionType:
    """A copy of the function that calls the hooks, or the function itself if there can be none."""
    code, file = function.__code__, function.__code__.co_filename
    # Our layers hold the user's activations and modules.
    if not (is_users(file) or (file.startswith(NN_FOLDER) and code.co_name == "__call__")):
        return function
    if is_rewritten(code) or not (
        source := "".join(linecache.getlines(file, function.__globals__))
    ):
        return function
    new = _rewritten_code(code, file, source, hooks)
    if new is None:
        return function
    twin = FunctionType(
        new, function.__globals__, None, function.__defaults__, function.__closure__
    )
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


def is_rewritten(code: CodeType) -> bool:
    """Whether this code came from here."""
    return bool(code.co_consts) and code.co_consts[-1] is _HOOKS


@lru_cache(maxsize=32)
def _parse(source: str) -> ast.Module | None:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


@lru_cache(maxsize=512)
def _rewritten_code(code: CodeType, file: str, source: str, hooks: object) -> CodeType | None:
    flags = code.co_flags & __future__.annotations.compiler_flag

    def compiled(statements: list[ast.stmt]) -> list[CodeType]:
        module = ast.Module(statements, [])
        return list(_functions(compile(module, file, "exec", flags, dont_inherit=True)))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they were given when the file was first compiled
        module = _parse(source)
        ending_later = (
            (s for s in module.body if (s.end_lineno or 0) >= code.co_firstlineno) if module else ()
        )
        statement = next(iter(ending_later), None)
        if module is None or statement is None:
            return None
        # A call of an imported module's function compiles differently; a notebook has no imports.
        for imports in (list(_imports(module.body, statement)), []):
            try:
                before = compiled([*imports, statement])
                if code in before:  # or else the source is not what is running
                    changed = _Rewriter().visit(copy.deepcopy(statement))
                    after = compiled([*imports, ast.fix_missing_locations(changed)])
                    if list(map(_outline, before)) == list(map(_outline, after)):
                        return _with_hooks(after[before.index(code)], hooks)
            except (SyntaxError, RecursionError):
                pass
    return None


def _imports(statements: Sequence[ast.AST], before: ast.stmt) -> Iterator[ast.stmt]:
    for node in statements:
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            if getattr(node, "module", "") != "__future__":
                yield node
        elif (
            isinstance(node, (ast.If, ast.Try, ast.With, ast.ExceptHandler)) and node is not before
        ):
            yield from _imports(list(ast.iter_child_nodes(node)), before)


def _functions(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType) and inner.co_varnames[:1] != (_ARM,):
            yield inner
            yield from _functions(inner)


def _outline(code: CodeType) -> tuple[object, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars


def _with_hooks(code: CodeType, hooks: object) -> CodeType:
    constants = [
        _with_hooks(x, hooks) if isinstance(x, CodeType) else hooks if x == _HOOKS else x
        for x in code.co_consts
    ]
    return code.replace(co_consts=(*constants, _HOOKS))


def _hook(name: str) -> ast.expr:
    return ast.Attribute(ast.Constant(_HOOKS), name, ast.Load())


def _call(name: str, *args: ast.expr, at: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Call(_hook(name), list(args), []), at)


def _is_plain(*nodes: ast.expr | None) -> bool:
    """Whether these might be worked out ahead of their turn. The hooks vet each call in them."""
    return all(
        node is not None
        and all(isinstance(x, _PLAIN) for x in ast.walk(node) if isinstance(x, ast.expr))
        for node in nodes
    )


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


class _Rewriter(ast.NodeTransformer):
    def _arm(self, node: ast.expr) -> ast.expr:
        parameters = ast.arguments([], [], ast.arg(_ARM), [], [], None, [])
        return ast.Lambda(parameters, self.visit(node))

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        # A lambda would not see the names of the class's body.
        node.body = [self.visit(s) if isinstance(s, ast.FunctionDef) else s for s in node.body]
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "id", "") == "sum" and node.args and not node.keywords:
            terms: Any = node.args[0]
            term = getattr(terms, "elt", None) if not isinstance(terms, ast.SetComp) else None
            if isinstance(term, ast.BinOp) and isinstance(term.op, ast.Mult):
                factors = [term.left, term.right]
                if all(_is_look_up(factor) for factor in factors):
                    terms.elt = ast.Tuple(factors, ast.Load())
                    return _call("sum_of_products", node.func, *node.args, at=node)
        node.func = _call("callee", node.func, at=node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node.ctx, ast.Load) or isinstance(node.slice, ast.Slice):
            return node
        return _call("item", node.value, node.slice, at=node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        other = node.comparators[0]
        is_none = isinstance(other, ast.Constant) and other.value is None
        if len(node.ops) > 1 or not isinstance(node.ops[0], (ast.Is, ast.IsNot)) or is_none:
            return node
        same = _call("same", node.left, other, at=node)
        return same if isinstance(node.ops[0], ast.Is) else ast.UnaryOp(ast.Not(), same)

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        if not _is_plain(node.body, node.orelse):
            return self.generic_visit(node)
        test = self.visit(_as_conditionals(node.test))
        call = ast.Call(_hook("conditional"), [test, *map(self._arm, (node.body, node.orelse))], [])
        return call

    def generic_visit(self, node: ast.AST) -> ast.AST:
        blocks = {
            name: [new for i in range(len(block)) for new in self._statement(block[i:])]
            for name in ("body", "orelse", "finalbody")
            if isinstance(block := getattr(node, name, None), list)
        }
        vars(node).update(dict.fromkeys(blocks, None))
        super().generic_visit(node)
        vars(node).update(blocks)
        return node

    def _statement(self, rest: list[ast.stmt]) -> list[ast.stmt]:
        """The first of these, rewritten. An `if` first tries to work out both arms at once."""
        node = rest[0]
        if not isinstance(node, ast.If):
            return [self.visit(node)]
        target = _target(node.body[0])
        whole = _result([node] if target else rest, target)
        if not (isinstance(whole, ast.IfExp) and _is_plain(whole.body, whole.orelse)):
            return [self.visit(node)]
        arms = [self._arm(arm) for arm in copy.deepcopy([whole.body, whole.orelse])]
        test, node.test = self.visit(_as_conditionals(node.test)), ast.Name(".test", ast.Load())
        result = ast.Name(".result", ast.Load())
        done = ast.Assign([ast.Name(target, ast.Store())], result) if target else ast.Return(result)
        is_merged = ast.Compare(result, [ast.IsNot()], [_hook("UNMERGED")])
        statements: list[ast.stmt] = [
            ast.Assign([ast.Name(".test", ast.Store())], test),
            ast.Assign(
                [ast.Name(".result", ast.Store())], _call("merged", node.test, *arms, at=node)
            ),
            ast.If(is_merged, [done], [self.visit(node)]),
        ]
        return [ast.copy_location(statement, node) for statement in statements]


def _is_look_up(node: ast.expr) -> bool:
    """Whether a factor only names a number, so that putting off the product reorders nothing."""
    is_item = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "item"
    return is_item or isinstance(node, (ast.Name, ast.Attribute))
