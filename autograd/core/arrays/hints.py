"""Error messages that say what to write where NumPy, SciPy or `math` cannot take a Value."""

from __future__ import annotations

import dis
import re
import traceback
from collections.abc import Callable
from types import FrameType

FLOAT_ARRAY = (
    "an array of floats cannot hold a Value: make the array with dtype=object, "
    "as in np.zeros(n, dtype=object), or with np.zeros_like of an array of Values"
)
_OWN_OP = "declare it with autograd.primitive(name, forward, partials)"
_PUBLIC = re.compile(r"(numpy|scipy)\b(?!\.core\.overrides)")  # not the dispatcher of NumPy 1.24
_NOT_PANDAS = "pandas cannot do this with Values: compute with each column's .to_numpy()"
_LINALG = "solve, inv, det, slogdet and cholesky"
# How NumPy and SciPy say that they have no code for objects.
_NO_LOOP = re.compile(
    r"loop of ufunc does not support|ufunc '\w+' not supported for the input types"
    r"|'\w+' object has no attribute '(arctan2|hypot)'|Cannot cast array data from dtype\('O'\)"
    r"|Cannot cast ufunc '\w+' input( \d)? from dtype\('O'\)|object arrays are not"
    r"|Could not convert Value"
)
_NO_INDEX = re.compile(
    r"(or slices, not Value|'Value' object cannot be interpreted as an integer)$"
)


def no_derivative(name: str) -> str:
    """The message for a function that takes only floats."""
    return f"{name} cannot take Values: write it with autograd's functions, or {_OWN_OP}"


def not_a_float(caller: FrameType) -> str:
    """The message for `float(value)`, which depends on what the calling code was doing."""
    if dis.opname[caller.f_code.co_code[caller.f_lasti]] in ("STORE_SUBSCR", "STORE_SLICE"):
        return FLOAT_ARRAY
    library = str(caller.f_globals.get("__name__")).partition(".")[0]
    if library == "pandas":
        return _NOT_PANDAS
    if library == "scipy":
        return no_derivative("this function of scipy")
    return (
        "a Value is no float, since a float would lose the gradient: leave out float(), write "
        "autograd.exp(v) for math.exp(v), give an array dtype=object, or read v.data"
    )


def raise_with_remedy(error: Exception, function: Callable[..., object] | None = None) -> None:
    """If this is a library's complaint about objects, raise one that says what to do.

    `function` is the one that was called. If it is not given, the traceback tells.
    """
    if _NO_INDEX.search(str(error)):
        raise TypeError(
            f"{error}: write autograd.take(items, v) or int(v), or keep whole numbers out of the "
            "argument that is differentiated"
        ) from error
    if not _NO_LOOP.match(str(error)):
        return
    frames = traceback.walk_tb(error.__traceback__)
    calls = [(str(frame.f_globals.get("__name__")), frame.f_code.co_name) for frame, _ in frames]
    if function is not None:
        calls = [(function.__module__, function.__name__)]
    module, name = next((call for call in calls if _PUBLIC.match(call[0])), ("", ""))
    in_pandas = any(module.startswith("pandas.") for module, _ in calls)
    remedy = _NOT_PANDAS if in_pandas else _remedy(module.split("."), name)
    raise TypeError(f"{remedy} ({error})") from error


def _remedy(module: list[str], name: str) -> str:
    if not name:
        return (
            "np.array and np.asarray give a plain array of objects: use np.stack([...]) or "
            "np.asanyarray, which keep one that knows Values, or use autograd's own function"
        )
    library = ".".join(part for part in module[:2] if not part.startswith("_"))
    if name in ("logsumexp", "log_softmax"):
        return f"{library}.{name} cannot take Values: write it with autograd.logsumexp"
    if "linalg" in module:
        return f"{library} cannot take this matrix of Values: autograd.linalg has {_LINALG}"
    return no_derivative(f"this function of {library}")
