"""The pieces of syntax that the rewriting is made of."""

from __future__ import annotations

import ast
from typing import Any

HOOKS = "<hooks>"  # a constant, for which the real object is swapped in after compiling
ARM = ".arm"  # the parameter that marks a lambda as ours


def hook(name: str) -> ast.expr:
    """`hooks.name`."""
    return ast.Attribute(ast.Constant(HOOKS), name, ast.Load())


def is_hook(node: object) -> bool:
    """Whether `hook` made this."""
    return isinstance(node, ast.Attribute) and getattr(node.value, "value", None) is HOOKS


def call_hook(name: str, *args: ast.expr, at: ast.AST) -> ast.expr:
    """`hooks.name(*args)`, in the place of another node."""
    return ast.copy_location(ast.Call(hook(name), list(args), []), at)


def assign(name: str, value: ast.expr) -> ast.stmt:
    """`name = value`."""
    return ast.Assign([ast.Name(name, ast.Store())], value)


def copied(tree: Any) -> Any:
    """A copy of a node, or a list of them, that can be changed. `deepcopy` is far slower."""
    if type(tree) is list:
        return list(map(copied, tree))
    if not isinstance(tree, ast.AST) or not tree._fields:
        return tree
    twin = ast.AST.__new__(type(tree))
    vars(twin).update({name: copied(part) for name, part in vars(tree).items()})
    return twin


def loaded(target: Any) -> ast.expr:
    """The target of an assignment, as an expression that reads it."""
    (twin := copied(target)).ctx = ast.Load()
    return twin


def names_in(node: ast.AST) -> set[str]:
    """The variables that it mentions."""
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
