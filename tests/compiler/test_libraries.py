"""NumPy and SciPy on plain numbers: compiled code gives what the real functions give.

Each expression runs on every real dtype, with ordinary numbers and with numbers near the type's
limits. Results, dtypes, errors and writes to the arguments must all agree.
"""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from scipy import special

import autograd as ag
from autograd.compiler.trace import checked

DTYPES = [np.dtype(code) for code in "?bBhHiIqQefd"]
NUMPY_UFUNCS = sorted(x for x in checked.UFUNC_NAMES if isinstance(getattr(np, x, 0), np.ufunc))
SCIPY_UFUNCS = sorted(
    x
    for x in {*checked.UFUNC_NAMES, "betaln", "digamma"} - {*NUMPY_UFUNCS}
    if isinstance(getattr(special, x, 0), np.ufunc)
)
UFUNCS = [
    f"{module}.{name}({'a, b' if getattr(library, name).nin == 2 else 'a'})"
    for module, library, names in [("np", np, NUMPY_UFUNCS), ("special", special, SCIPY_UFUNCS)]
    for name in names
]
OF_ONE_ARRAY = """all amax amin any argmax argmin around array asanyarray asarray ascontiguousarray
    atleast_1d atleast_2d average copy corrcoef count_nonzero cov cumprod cumsum diag diff
    flip gradient linalg.norm max mean median min nan_to_num nanmax nanmean nanmedian nanmin nanstd
    nansum nanvar ones_like prod ptp ravel real round sinc sort squeeze std sum trapezoid transpose
    unique var zeros_like"""
OF_TWO_ARRAYS = "allclose append convolve dot inner isclose kron outer polyval vdot"
OF_A_MATRIX = """diagonal fliplr flipud trace tril triu linalg.cholesky linalg.det linalg.inv
    linalg.slogdet"""
OF_A_LIST = "block column_stack concatenate hstack stack vstack"
EXPRESSIONS = [
    *UFUNCS,
    *(f"np.{name}(a)" for name in OF_ONE_ARRAY.split()),
    *(f"np.{name}(a, b)" for name in OF_TWO_ARRAYS.split()),
    *(f"np.{name}(a.reshape(2, 2))" for name in OF_A_MATRIX.split()),
    *(f"np.{name}([a, b])" for name in OF_A_LIST.split()),
    *(f"a.{name}()" for name in "all argmax cumsum max mean prod std sum tolist".split()),  # noqa: SIM905
    *(f"a {sign} b" for sign in "+ - * / // % ** @ < == & | ^".split()),  # noqa: SIM905
    *(f"a[0] {sign} b[1]" for sign in "+ - * / // % ** < == &".split()),  # noqa: SIM905
    *(f"a.astype({kind})" for kind in "bool int float np.uint8 np.float32".split()),  # noqa: SIM905
    *"""-a; ~a; abs(a); -a[0]; abs(a[0]); a / 255; a * 0.1; a + 1; a > 0.1; a[0] > 0.1; a[1] * 0.1
    a[b > 0]; a.dot(b); a.clip(0, 1); float(a[0]); int(a[1]); a.dtype.name; a.nbytes; 1 / (a * 0)
    np.where(a > 0, a, 0.1); np.where(a > b, a, b); np.select([a > 0], [a], 0.1); np.clip(a, 0, 0.5)
    np.argsort(a, kind="stable"); np.quantile(a, 0.3); np.percentile(a, 70); np.nanquantile(a, 0.3)
    np.searchsorted([0, 1, 2], a); np.digitize(a, [0, 1, 2]); np.interp(a, [0, 1], [-np.inf, 0])
    np.interp(0.5, [0, 1], a[:2]); np.einsum("i,i", a, b); np.tensordot(a, b, 1); np.r_[a, 0.5]
    np.linalg.solve(a.reshape(2, 2), b[:2]); np.linalg.matrix_power(a.reshape(2, 2), 2)
    np.linalg.multi_dot([a, np.eye(4), b]); np.cross(a[:3], b[:3]); np.linspace(a[0], b[0], 3)
    np.pad(a, 1, constant_values=0.9); np.full_like(a, 0.9); np.full_like(a, b[0] / 2); np.c_[a, b]
    np.full(2, a[0]); np.array([a[0], 0.5]); np.array(a, dtype=int); np.sum(a, dtype=np.float32)
    np.vectorize(lambda t: t if t > 1 else 0.5)(a); np.roll(a, 1); np.repeat(a, 2); np.tile(a, 2)
    np.take(a, [3, 0]); np.delete(a, 0); np.reshape(a, (2, 2)).sum(0); np.expand_dims(a, 0) + 0
    np.split(a + 0, 2); np.array_split(a, 3); np.broadcast_to(a, (2, 4)); np.swapaxes(a, 0, 0)
    np.moveaxis(a, 0, 0); np.histogram(a, [0, 1, 9])[0]; np.partition(a, 1)[1]; a[1:]
    a ** 2; a ** 0.5; np.bincount(a % 5); np.bincount([0, 2, 2, 1], a)
    stored(a.copy(), a == a[0], 0.9); stored(a.copy(), 0, b[0] / 3); stored(a.copy(), ..., b * 0.5)
    stored(a, 0, 1); np.add(a, b, out=a); np.add(a, 0.5, out=a.copy()); a.sort(); a.fill(1)
    np.copyto(a, b); np.add.at(a, [0, 0], b[:2]); np.nan_to_num(a, copy=False)
    """.strip()
    .replace("\n", ";")
    .split(";"),
]
EXPRESSIONS = [expression.strip() for expression in EXPRESSIONS]
SOURCE = """
from scipy import special
def stored(array, index, item):
    array[index] = item
    return array
def f(a, b): return {}
"""


def numbers(rng, dtype, is_extreme):
    if dtype.kind == "b":
        return rng.random(4) < 0.5
    if not is_extreme:
        low = 1 if dtype.kind == "u" else -4
        return rng.uniform(low, [9, 5, 5, 9]).astype(dtype)
    if dtype.kind == "f":
        info = np.finfo(dtype)
        pool = [info.max, info.min, info.tiny, info.smallest_subnormal, 0.1, -0.0, 0, 1, -1]
        pool += [np.inf, -np.inf, np.nan]
    else:
        info = np.iinfo(dtype)
        pool = [info.max, info.min, info.max - 1, 0, 1, 2, max(info.min, -1)]
        pool = pool if rng.random() < 0.5 else [min(max(x, -(2**40)), 2**40) for x in pool]
    return np.array([pool[i] for i in rng.integers(len(pool), size=4)], dtype)


def outcome(function, arrays):
    """What it gives or raises, and what it leaves in its arguments."""
    copies = [array.copy() for array in arrays]
    try:
        return function(*copies), copies
    except Exception as error:
        return error, copies


def assert_same(found, expected, scale, checks_types=True):
    if isinstance(expected, (tuple, list)) and checks_types:
        assert type(found) is type(expected) and len(found) == len(expected)
        for pair in zip(found, expected):
            assert_same(*pair, scale)
    elif isinstance(expected, (Exception, str, type(None))):
        assert type(found) is type(expected) and str(found) == str(expected)
    elif checks_types:
        assert type(found) is type(expected)
        assert np.asarray(found).dtype == np.asarray(expected).dtype
        if np.asarray(expected).dtype == float:
            np.testing.assert_allclose(found, expected, 1e-9, 1e-14 * scale)
        else:
            np.testing.assert_array_equal(found, expected)
    else:  # a Program's results are float64
        parts = zip(found, expected) if isinstance(expected, (tuple, list)) else [(found, expected)]
        for ours, real in parts:
            np.testing.assert_allclose(ours, np.asarray(real, float), 1e-9, 1e-14 * scale)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_compiled_code_gives_what_the_library_gives(expression, script):
    f = script(SOURCE.format(expression)).f
    rng, jitted = np.random.default_rng(list(expression.encode())), ag.jit(f)
    for dtype in DTYPES:
        is_wide = dtype in (bool, np.int64, float)
        rounds = [False, True, False, True, True][: 5 if is_wide else 3]
        calls = [[numbers(rng, dtype, is_extreme) for _ in "ab"] for is_extreme in rounds]
        program = outcome(lambda *args: ag.compile(f, *args), calls[0])[0] if is_wide else None
        for arrays in calls:
            print(dtype, *arrays)
            sizes = np.abs(np.array(arrays, float))
            scale = sizes[sizes < 1e30].max(initial=0) if dtype.char == "d" else 1
            assert_same(outcome(jitted, arrays), outcome(f, arrays), scale)
            if isinstance(program, ag.Program):
                (found, left), (expected, written) = outcome(program, arrays), outcome(f, arrays)
                if not isinstance(expected, (str, type(None))):
                    is_error = isinstance(expected, Exception)
                    assert_same(found, expected, scale, is_error)
                assert_same(left, written, 0)


def test_every_checked_function_and_each_that_the_manual_lists_is_tried():
    manual = (Path(__file__).parents[2] / "docs" / "reference.md").read_text(encoding="utf-8")
    table = manual[manual.index("| Kind | What works |") :].partition("\n\n")[0]
    listed = set(re.findall(r"`(\w+)`", table))
    tried = set(re.findall(r"\.(\w+)[(\[]", " ".join(EXPRESSIONS)))
    wanted = listed | checked.MOVING | checked.WIDENING | checked.COMPUTING
    assert len(listed) > 50 and wanted - tried <= {"nan", "trapz"}  # NumPy 1's trapezoid


@pytest.mark.parametrize(
    ("dtype", "expression"),
    [
        *((np.uint8, x) for x in ("(a / 255).sum()", "a.mean()", "a.std()", "a.sum()", "a[0] > 9")),
        *((np.uint8, x) for x in ("a.astype(float) @ b", "a[0] / 255 - 0.5", "a / a.max()")),
        *((np.float32, x) for x in ("a.astype(float).sum()", "a > 0.1", "np.argmax(a)")),
        *(
            (float, f"np.sum({x} * 2)")
            for x in ("a.astype(object)", "np.array([a, b[0] * a], object)")
        ),
        *((int, x) for x in ("np.eye(9)[a % 9]", "np.mean(a == b)", "np.bincount(a * 0)")),
        *((float, x) for x in ("special.gammaln(a * a)", "np.r_[a, 1.0]", "np.sort(a) @ b")),
        *(
            (float, x)
            for x in ("np.dot(np.eye(4, dtype='f'), a)", "a * np.isscalar(a[0]) * a.itemsize")
        ),
        *(
            (int, f"stored(a.copy(), {i}, 0.9).sum()")
            for i in ("0", "slice(2)", "a > 99", "[0, 1]")
        ),
    ],
)
def test_everyday_uses_stay_native(dtype, expression, script):
    if np.__version__ < "2" and np.dtype(dtype).itemsize < 8:
        pytest.skip("in NumPy 1, narrow arrays run in Python")
    f, rng = script(SOURCE.format(expression)).f, np.random.default_rng(0)
    jitted = ag.jit(f)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for _ in range(10):
            arrays = list(rng.uniform(1, 250, (2, 4)).astype(dtype))
            assert_same(jitted(*arrays), f(*arrays), 250)
    assert jitted.stats().native == 9
