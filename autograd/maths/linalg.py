"""Linear algebra on matrices of Values and numbers: nested lists, arrays, or stacks of either.

Each function means what NumPy's of the same name does. Rows are swapped with `where`, so that
pivoting is no branch and one compiled path serves every matrix that is not singular.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from autograd.core import ops
from autograd.core.arrays.scalar_array import has_scalars, scalar_array
from autograd.core.hooks import listener
from autograd.core.ieee import Number, select
from autograd.core.operation import Op, data_of
from autograd.maths.arguments import flatten

__all__ = ["cholesky", "det", "inv", "slogdet", "solve"]

Rows = list[list[Number]]


def solve(a: Any, b: Any) -> Any:
    """The `x` for which `a @ x` is `b`, a vector or a matrix. A singular `a` is a LinAlgError."""
    left, right = _square(a, "solve"), _array(b, "the right-hand side of solve")
    columns = right[:, None] if right.ndim == 1 else right
    if columns.ndim < 2 or columns.shape[-2] != left.shape[-1]:
        raise ValueError(f"solve got a matrix of shape {left.shape}, but b has {right.shape}")
    stack = np.broadcast_shapes(left.shape[:-2], columns.shape[:-2])
    both = [np.broadcast_to(each, stack + each.shape[-2:]) for each in (left, columns)]
    dims = right.shape if right.ndim == 1 else columns.shape[-2:]
    return _for_each(_solve, np.concatenate(both, axis=-1), dims)


def inv(a: Any) -> Any:
    """The inverse. `solve(a, b)` is quicker and more exact than `inv(a) @ b`."""
    matrix = _square(a, "inv")
    return solve(matrix, np.eye(matrix.shape[-1]))


def det(a: Any) -> Any:
    """The determinant. Its derivatives are right for a singular matrix too."""
    return _for_each(lambda rows: [math.prod(_factors(rows))], _square(a, "det"), ())


class SlogdetResult(NamedTuple):
    """A determinant as `sign * exp(logabsdet)`."""

    sign: Any
    logabsdet: Any


def slogdet(a: Any) -> SlogdetResult:
    """The determinant's sign and the log of its size, which cannot overflow as `det` can."""

    def both(rows: Rows) -> list[Number]:
        factors = _factors(rows)
        sign = math.prod(ops.abs.partials(data_of(x), None)[0] for x in factors)
        return [sign + 0.0, sum(ops.log(abs(x)) for x in factors)]

    found = _for_each(both, _square(a, "slogdet"), (2,))
    return SlogdetResult(found[..., 0][()], found[..., 1][()])


def cholesky(a: Any, *, upper: bool = False) -> Any:
    """The lower triangle `L` for which `L @ L.T` is `a`, or with `upper` its transpose.

    Only that triangle of `a` is read. If `a` is not positive definite, it is a LinAlgError.
    """
    matrix = _square(a, "cholesky")
    if upper:
        return cholesky(matrix.swapaxes(-1, -2)).swapaxes(-1, -2)
    return _for_each(_cholesky, matrix, matrix.shape[-2:])


def singular_value_norm(order: int | str, rows: int, columns: int) -> Op:
    """The norm of order 2, −2 or "nuc" as an op of a matrix's entries, row by row.

    NumPy finds the singular values, so the op does not compile and has first derivatives only.
    """
    listener().refuse(f"the matrix norm of order {order!r}", "use another order")
    counted = {2: slice(1), -2: slice(-1, None), "nuc": slice(None)}[order]

    def decompose(entries: Sequence[Number]) -> Any:
        if has_scalars(entries):
            raise TypeError(f"the matrix norm of order {order!r} has first derivatives only")
        return np.linalg.svd(np.reshape(entries, (rows, columns)), full_matrices=False)

    def partials(*entries_and_out: Number) -> Any:
        left, sizes, right = decompose(entries_and_out[:-1])
        return ((left * np.sign(sizes))[:, counted] @ right[counted]).ravel().tolist()

    return Op("norm", lambda *xs: float(decompose(xs)[1][counted].sum()), partials, arity=None)


def _array(given: Any, what: str) -> Any:
    shape, items = flatten(given, what)
    return np.fromiter(items, object, len(items)).reshape(shape.dims)


def _square(given: Any, name: str) -> Any:
    matrix = _array(given, f"the matrix of {name}")
    if matrix.ndim < 2 or matrix.shape[-1] != matrix.shape[-2]:
        raise LinAlgError(f"{name} needs a square matrix, got shape {matrix.shape}")
    return matrix


def _for_each(function: Callable[[Rows], list[Number]], stack: Any, dims: tuple[int, ...]) -> Any:
    """The results, each of shape `dims`, for every matrix of a stack."""
    outer = stack.shape[:-2]
    items = [x for index in np.ndindex(outer) for x in function(stack[index].tolist())]
    return scalar_array(items, outer + dims) if outer + dims else items[0]


def _less_products(x: Number, a: Sequence[Number], b: Sequence[Number]) -> Number:
    """x − a · b."""
    return x - ops.sum_of_products.apply([*a, *b]) if a else x


def _pivot(rows: Rows, k: int) -> Number:
    """Bring the largest entry of column k up to row k. Returns −1 for an odd number of swaps."""
    sign = 1.0
    for row in rows[k + 1 :]:
        top = rows[k]
        swaps = abs(data_of(row[k])) > abs(data_of(top[k]))
        sign = select(swaps, -sign, sign)
        for j in range(k, len(top)):
            top[j], row[j] = ops.either(swaps, row[j], top[j]), ops.either(swaps, top[j], row[j])
    return sign


def _eliminate(rows: Rows, k: int) -> None:
    """Take a multiple of row k from each row below it, to clear column k."""
    top = rows[k]
    for row in rows[k + 1 :]:
        ratio = ops.div(row[k], top[k])
        row[k + 1 :] = [x - ratio * above for x, above in zip(row[k + 1 :], top[k + 1 :])]


def _solve(rows: Rows) -> list[Number]:
    """Gaussian elimination, on rows that have the right-hand sides after them."""
    n = len(rows)
    for k in range(n):
        _pivot(rows, k)
        _eliminate(rows, k)
    if reduce(operator.or_, (data_of(rows[k][k]) == 0.0 for k in range(n)), False):
        raise LinAlgError("Singular matrix")
    for k, row in reversed(list(enumerate(rows))):
        for j in range(n, len(row)):
            known = [below[j] for below in rows[k + 1 :]]
            row[j] = ops.div(_less_products(row[j], row[k + 1 : n], known), row[k])
    return [x for row in rows for x in row[n:]]


def _factors(rows: Rows) -> list[Number]:
    """Numbers whose product is the determinant."""
    sign = 1.0
    pivots: list[Number] = []
    for k in range(len(rows)):
        sign = sign * _pivot(rows, k)
        if k < len(rows) - 1 and data_of(rows[k][k]) == 0.0:
            return [sign, *pivots, _det_without_dividing([row[k:] for row in rows[k:]])]
        pivots.append(rows[k][k])
        _eliminate(rows, k)
    return [sign, *pivots]


def _det_without_dividing(rows: Rows) -> Number:
    """Bird's method, for when a column is all zeros: the result is 0, but its gradient is not."""
    n, product = len(rows), rows
    for _ in range(n - 1):
        diagonal = [-sum((product[j][j] for j in range(i + 1, n)), 0.0) for i in range(n)]
        product = [
            [
                ops.sum_of_products.apply([diagonal[i], *row[i + 1 :], *column[i:]])
                for column in zip(*rows)
            ]
            for i, row in enumerate(product)
        ]
    return product[0][0] * (-1) ** (n - 1)


def _cholesky(rows: Rows) -> list[Number]:
    fails = False
    for i, row in enumerate(rows):
        for j, above in enumerate(rows[:i]):
            row[j] = ops.div(_less_products(row[j], row[:j], above[:j]), above[j])
        square = _less_products(row[i], row[:i], row[:i])
        fails = (data_of(square) <= 0.0) | fails
        row[i:] = [ops.sqrt(square), *[0.0] * (len(row) - i - 1)]
    if fails:
        raise LinAlgError("Matrix is not positive definite")
    return [x for row in rows for x in row]
