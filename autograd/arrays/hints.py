"""What to write instead, where NumPy, SciPy or `math` cannot take a Value."""

from __future__ import annotations

import dis
import re
import traceback
from types import FrameType

FLOAT_ARRAY = (
    "an array of floats cannot hold a Value: make the array with dtype=object, "
    "as in np.zeros(n, dtype=object), or with np.zeros_like of an array of Values"
)
_OWN_OP = "declare it with autograd.primitive(name, forward, partials)"
_LINALG = "solve, inv, det, slogdet and cholesky"
# How NumPy and SciPy say that they have no code for objects.
_NO_LOOP = re.compile(
    r"loop of ufunc does not support|ufunc '\w+' not supported for the input types"
    r"|'\w+' object has no attribute '(arctan2|hypot)'|Cannot cast array data from dtype\('O'\)"
    r"|Cannot cast ufunc '\w+' input( \d)? from dtype\('O'\)|object arrays are not"
)


def no_derivative(name: str) -> str:
    """For a function that only floats can be given to."""
    return f"{name} cannot take Values: write it with autograd's functions, or {_OWN_OP}"


def not_a_float(caller: FrameType) -> str:
    """For the code that asked a Value for a float."""
    if dis.opname[caller.f_code.co_code[caller.f_lasti]] in ("STORE_SUBSCR", "STORE_SLICE"):
        return FLOAT_ARRAY
    library = str(caller.f_globals.get("__name__")).partition(".")[0]
    if library in ("scipy", "pandas"):
        return no_derivative(f"this function of {library}")
    return (
        "a Value is no float, since a float would lose the gradient: write autograd.exp(v) for "
        "math.exp(v), dtype=object for an array of Values, or v.data for the bare number"
    )


def raise_with_remedy(error: Exception) -> None:
    """If this is NumPy's complaint about objects, raise one that says what to do."""
    if not _NO_LOOP.match(str(error)):
        return
    calls = (
        (frame.f_globals.get("__name__", "").split("."), frame.f_code.co_name)
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )
    called = next((call for call in calls if call[0][0] in ("numpy", "scipy")), None)
    if called is None:
        remedy = (
            "np.array([...]) of Values holds mere objects: build it with np.stack([...]), which "
            "knows Values, or use autograd's own function"
        )
    else:
        module, name = called
        library = ".".join(part for part in module[:2] if not part.startswith("_"))
        if name == "logsumexp":
            remedy = f"{library}.logsumexp cannot take Values: write autograd.logsumexp"
        elif "linalg" in module:
            remedy = f"{library} cannot take this matrix of Values: autograd.linalg has {_LINALG}"
        else:
            remedy = no_derivative(f"this function of {library}")
    raise TypeError(f"{remedy} ({error})") from error
