"""A copy of a function with its expressions rewritten, made from its source.

This is for speed alone: a function with no source runs as it is, and guards give the same result.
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

from autograd.compiler.errors import NN_FOLDER, is_users
from autograd.compiler.front.expressions import ARM, HOOKS, Rewriter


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
    return bool(code.co_consts) and code.co_consts[-1] is HOOKS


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
                    changed = Rewriter().visit(copy.deepcopy(statement))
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
        if isinstance(inner, CodeType) and inner.co_varnames[:1] != (ARM,):
            yield inner
            yield from _functions(inner)


def _outline(code: CodeType) -> tuple[object, ...]:
    return code.co_name, code.co_firstlineno, code.co_freevars


def _with_hooks(code: CodeType, hooks: object) -> CodeType:
    constants = [
        _with_hooks(x, hooks) if isinstance(x, CodeType) else hooks if x == HOOKS else x
        for x in code.co_consts
    ]
    return code.replace(co_consts=(*constants, HOOKS))
