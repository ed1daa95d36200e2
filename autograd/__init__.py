"""Scalar reverse-mode autodiff that you can read, draw, step through and compile."""

from typing import TYPE_CHECKING, Any

from autograd import wrap_util  # noqa: F401  (stops if PyPI's autograd is mixed in)
from autograd.core import stored_names  # noqa: F401  (lets stored pickles find what has moved)
from autograd.core.errors import EagerWarning, TraceError
from autograd.core.hooks import no_grad
from autograd.core.lazy import load as _load
from autograd.core.ops import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    cos,
    cosh,
    digamma,
    div,
    elu,
    erf,
    erfc,
    exp,
    expm1,
    floor,
    floordiv,
    gelu,
    hypot,
    leaky_relu,
    lgamma,
    log,
    log1p,
    log2,
    log10,
    log_ndtr,
    logaddexp,
    maximum,
    minimum,
    mod,
    mul,
    neg,
    pow,
    relu,
    sigmoid,
    silu,
    sin,
    sinh,
    softplus,
    sqrt,
    sub,
    tan,
    tanh,
)
from autograd.engine import Value
from autograd.maths import (
    linalg,
    numpy_functions,  # noqa: F401  (what NumPy's functions do on Values)
)
from autograd.maths.functions import clip, dot, interp, logsumexp, primitive, take, where
from autograd.parameter import Parameter
from autograd.transforms import grad, hessian, jacobian, jvp, value_and_grad

if TYPE_CHECKING:
    from autograd.checks.gradients import gradcheck
    from autograd.checks.nonfinite import first_nonfinite
    from autograd.compiler import Program, compile
    from autograd.compiler.calls.jit import jit
    from autograd.view import draw, explain
    from autograd.view.engine_report import check_engine

# Loaded on first use, so that `import autograd` costs little more than NumPy does.
_LAZY = {
    "Program": "compiler",
    "check_engine": "view.engine_report",
    "compile": "compiler",
    "draw": "view",
    "explain": "view",
    "first_nonfinite": "checks.nonfinite",
    "gradcheck": "checks.gradients",
    "jit": "compiler.calls.jit",
}

__all__ = [  # noqa: RUF022
    "EagerWarning", "Parameter", "Program", "TraceError", "Value",
    "check_engine", "first_nonfinite", "gradcheck",
    "compile", "draw", "explain", "jit", "no_grad", "primitive",
    "grad", "hessian", "jacobian", "jvp", "value_and_grad", "linalg",
    "abs", "acos", "acosh", "add", "asin", "asinh", "atan", "atan2", "atanh", "clip", "cos", "cosh",
    "digamma", "div", "dot", "erf", "erfc", "exp", "expm1", "floor", "floordiv", "hypot", "interp",
    "lgamma", "log", "log10", "log1p", "log2", "log_ndtr", "logaddexp", "logsumexp", "maximum",
    "minimum", "mod", "mul", "neg", "pow", "relu", "sigmoid", "sin", "sinh", "softplus", "sqrt",
    "sub", "take", "tan", "tanh", "where", "elu", "gelu", "leaky_relu", "silu",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'autograd' has no attribute {name!r}")
    return globals().setdefault(name, getattr(_load(f"autograd.{_LAZY[name]}"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
