"""The functions of NumPy and SciPy that have native code, and the types that they have it for.

A test runs each name here on every real dtype, compiled against plain. Native code computes in
float64, so a narrower type may only be moved about, compared, or widened.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd.core.arrays.ufuncs import TESTS, UFUNCS

COMPARISONS = {"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"}
UFUNC_NAMES = {
    *(*UFUNCS, *TESTS, *COMPARISONS),
    *("matmul", "invert", "bitwise_and", "bitwise_or", "bitwise_xor"),
} - {"betaln"}  # ours is the more accurate, and so differs from SciPy's
# SciPy and LAPACK have answers of their own for these, at an overflow or a subnormal number.
ORDINARY_NUMBERS_ONLY = {
    *("erfc", "exp10", "expit", "gamma", "gammaln", "log_ndtr", "loggamma", "ndtr", "psi"),
    *("cholesky", "corrcoef", "cov", "det", "gradient", "inv", "slogdet", "solve"),
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These move or choose items, in whatever type.
MOVING = _names("""amax amin append argmax argmin argsort array array_split asanyarray asarray
    ascontiguousarray atleast_1d atleast_2d block broadcast_to column_stack concatenate copy
    count_nonzero delete diag diagonal expand_dims flip fliplr flipud full hstack max min moveaxis
    ravel repeat reshape roll sort split squeeze stack swapaxes take tile transpose tril triu
    vstack""")
# These compute in the type of their result, which may be wider than their argument's.
WIDENING = _names("mean std sum var")
# These have native code for float64, int64 and bool.
COMPUTING = _names("""all allclose any around average bincount cholesky clip convolve corrcoef cov
    cross cumprod cumsum det diff digitize dot einsum full_like gradient inner interp inv isclose
    kron linspace matrix_power median multi_dot nan_to_num nanmax nanmean nanmin nansum norm outer
    pad percentile polyval prod ptp quantile real round searchsorted select sinc slogdet solve
    tensordot trace trapezoid trapz vdot where""")
_SHAPE_ONLY = _names(
    "empty_like full_like iscomplexobj isscalar ndim ones_like shape size zeros_like"
)
_WIDE = frozenset(map(np.dtype, (np.float64, np.int64, np.bool_)))


def needs_only_shape(function: Any) -> bool:
    """Whether the numbers in its first argument make no difference to it."""
    return _name_in_numpy(function) in _SHAPE_ONLY


def only_moves(function: Any) -> bool:
    """Whether it does no arithmetic."""
    return _name_in_numpy(function) in MOVING or needs_only_shape(function)


def is_checked(
    function: Any, arguments: tuple[Any, dict[str, Any]], inputs: Any, result: Any
) -> bool:
    """Whether this call has native code, given its real arguments and result.

    `inputs` are the arguments that may differ in the next call.
    """
    name, ufunc = _name_in_numpy(function), getattr(function, "__self__", function)
    (args, options), given, found = arguments, _dtypes(arguments), _dtypes(result)
    if not found or any(dtype.kind not in "fiub" for dtype in given | found):
        return False
    if name in MOVING:  # a conversion to a narrow type pins the number by itself
        return True
    if options.get("dtype") not in (None, float, np.float64, np.bool_, bool):
        return False
    is_wide = all(dtype.itemsize == 8 or dtype.kind == "b" for dtype in found)
    if isinstance(ufunc, np.ufunc):
        has_weak_input = any(type(arg) in (float, int) for arg in args)
        is_choice = (
            ufunc in (np.maximum, np.minimum) and _dtypes(args) == found and not has_weak_input
        )
        return ufunc.__name__ in UFUNC_NAMES and (is_wide or is_choice)
    return is_wide and (name in WIDENING or (name in COMPUTING and _dtypes(inputs) <= _WIDE))


def _name_in_numpy(function: Any) -> str:
    if any(getattr(function, "__self__", None) is joiner for joiner in (np.r_, np.c_)):
        return "block"
    module = getattr(function, "__module__", None)
    return getattr(function, "__name__", "") if module in ("numpy", "numpy.linalg") else ""


def _dtypes(nest: Any) -> set[np.dtype[Any]]:
    if isinstance(nest, (tuple, list, dict)):
        return set().union(*map(_dtypes, nest.values() if isinstance(nest, dict) else nest))
    is_number = isinstance(nest, (np.ndarray, np.generic, float, int, complex))
    return {np.asarray(nest).dtype} if is_number else set()
