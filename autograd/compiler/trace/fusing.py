"""Which sums may be traced as one step (see `sums`), as far as their source can tell."""

from __future__ import annotations

import ast
from typing import Any, NamedTuple

from autograd.compiler.trace.syntax import names_in

# The most ops in a term. A larger one gains little. And the compiler joins a loop to its backward
# pass only if the additions stay inside it.
SMALL_TERM = 8
_SCOPES = ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef
_ARITHMETIC = ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.BinOp, ast.UnaryOp
_ANY_AMOUNT_OF_WORK = ast.Call, ast.For, ast.While, ast.comprehension


def is_arithmetic(node: ast.AST) -> bool:
    """Whether it calls nothing, so that putting off what is done with it reorders nothing."""
    return all(isinstance(x, _ARITHMETIC) for x in ast.walk(node) if isinstance(x, ast.expr))


def _is_small(*nodes: ast.AST) -> bool:
    parts = [part for node in nodes for part in ast.walk(node)]
    in_indices = [
        x for part in parts if isinstance(part, ast.Subscript) for x in ast.walk(part.slice)
    ]
    ops = {part for part in parts if isinstance(part, ast.BinOp)}.difference(in_indices)
    return len(ops) <= SMALL_TERM and not any(isinstance(x, _ANY_AMOUNT_OF_WORK) for x in parts)


def fused_sum(call: ast.Call) -> str | None:
    """If a hook does all of this `sum`, its name. The terms are changed to what it takes."""
    terms: Any = call.args[0] if call.args and not call.keywords else None
    if getattr(call.func, "id", "") != "sum" or type(terms) not in (ast.GeneratorExp, ast.ListComp):
        return None
    term = terms.elt
    if _is_constant(term, 1) and isinstance(terms, ast.GeneratorExp) and not call.args[1:]:
        tests = terms.generators[-1].ifs
        terms.elt = tests.pop() if tests else term
        return "count"
    if isinstance(term, ast.BinOp) and is_arithmetic(term) and _is_small(term):
        if isinstance(term.op, ast.Mult):
            terms.elt = ast.Tuple([term.left, term.right], ast.Load())
            return "sum_of_products"
        if isinstance(term.op, ast.Pow) and _is_constant(term.right, 2):
            terms.elt = term.left
            return "sum_of_squares"
    return None


def _is_constant(node: ast.expr, number: int) -> bool:
    return isinstance(node, ast.Constant) and repr(node.value) == repr(number)


class ProductUpdate(NamedTuple):
    """`total += a * b` or `total = total - a * b`. `how` is its function in `operator`."""

    total: str
    how: str
    product: ast.BinOp


def _product_update(node: Any) -> ProductUpdate | None:
    if isinstance(node, ast.AugAssign):
        targets, left, op, product, prefix = [node.target], node.target, node.op, node.value, "i"
    elif type(node) is ast.Assign and isinstance(value := node.value, ast.BinOp):
        targets, left, op, product, prefix = node.targets, value.left, value.op, value.right, ""  # type: ignore[assignment]
    else:
        return None
    if not (isinstance(left, ast.Name) and [getattr(x, "id", None) for x in targets] == [left.id]):
        return None
    how = {ast.Add: "add", ast.Sub: "sub"}.get(type(op))
    if how and isinstance(product, ast.BinOp) and isinstance(product.op, ast.Mult):
        return ProductUpdate(left.id, prefix + how, product)
    return None


def running_sums(function: ast.FunctionDef) -> dict[ast.stmt, ProductUpdate]:
    """Where a loop adds products to a variable of the function's that it does not otherwise use."""
    found: dict[Any, ProductUpdate] = {}
    shared: set[str] = set()
    for node in ast.walk(function):
        if isinstance(node, (ast.Global, ast.Nonlocal)):
            shared.update(node.names)
        elif isinstance(node, _SCOPES) and node is not function:
            shared |= names_in(node)
        elif isinstance(node, (ast.For, ast.While)) and _is_small(*node.body):
            parts = list(ast.walk(node))
            mentions = [part.id for part in parts if isinstance(part, ast.Name)]
            for part in parts:
                update = _product_update(part)
                if update and mentions.count(update.total) == (1 if update.how[0] == "i" else 2):
                    found[part] = update
    return {node: update for node, update in found.items() if update.total not in shared}
