"""Ways in which compiled code could differ from Python in silence, or fall back for no reason."""

import json
import math
import os
import random
import subprocess
import sys
import textwrap
import threading
from collections import OrderedDict
from decimal import Decimal, localcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx
from scipy import integrate, special

import autograd as ag
import nn
from autograd.compiler.validity.monitor import Monitor

ROOT = Path(__file__).parents[2]
may_fall_back = pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
with_and_without_source = pytest.mark.parametrize("has_file", [True, False], ids=["file", "typed"])
w = ag.Value(1.0)


def thrice(function, *args):
    return [function(*args) for _ in range(3)]


def run_script(tmp_path, source, *command, typed="", **environment):
    (tmp_path / "program.py").write_text(textwrap.dedent(source), encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | environment
    done = subprocess.run(
        [sys.executable, *command, "program.py"],
        **{"cwd": tmp_path, "env": environment, "input": typed},
        **{"capture_output": True, "text": True, "timeout": 120},
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


# No library is imitated.


@may_fall_back
@pytest.mark.parametrize(
    ("reduce", "expected"),
    [
        (np.mean, 200),
        (np.sum, 3200),
        (np.std, 0),
        (np.linalg.norm, 800),
        (lambda a: a.cumsum()[-1], 3200),
    ],
)
def test_a_narrow_array_is_not_summed_in_its_own_type(reduce, expected):
    results = thrice(ag.jit(lambda a: w * reduce(a)), np.full((4, 4), 200, np.uint8))
    assert [y.data for y in results] == [expected] * 3


@may_fall_back
def test_a_store_into_an_integer_array_truncates():
    def smoothed(y):
        t = y.copy()
        t[t == 1] = 0.9
        padded, filled = np.pad(y, 1, constant_values=0.9), np.full_like(y, 0.9)
        return t.sum(), padded.sum(), filled.sum(), np.vectorize(lambda k: k and 0.9)(y).sum()

    assert thrice(ag.jit(smoothed), np.array([0, 1, 1])) == [(0, 2, 0, 0)] * 3


@may_fall_back
@pytest.mark.parametrize("way_in", [ag.jit, lambda f: ag.compile(f, 0.5)])
def test_scipy_and_numpy_have_the_last_word_on_plain_floats(way_in):
    betaln = way_in(lambda x: special.betaln(x, 1.0))
    interp = way_in(lambda x: np.interp(x, [0, 1], [-np.inf, 0]))
    assert thrice(betaln, 1e16) == approx([-16 * math.log(10)] * 3)
    assert thrice(interp, 0.5) == [-math.inf] * 3


@may_fall_back
@pytest.mark.parametrize(
    ("read", "change"),
    [
        ("len(table.query('age > @limit'))", "limit = 35"),
        ("table['tags'][0][0]", "table['tags'][0][0] = 7"),
        ("len(series.name)", "series.name = 'longer'"),
        ("table.attrs['k']", "table.attrs['k'] = 5"),
        ("kinds.cat.codes[0]", "kinds = kinds.cat.reorder_categories(['b', 'a'])"),
    ],
)
def test_a_change_to_pandas_is_seen(read, change, script):
    module = script(f"""
        import pandas as pd
        table, limit = pd.DataFrame({{"age": [20, 30, 40], "tags": [[1], [2], [3]]}}), 25
        table.attrs["k"] = 2
        series, kinds = pd.Series([1.0], name="a"), pd.Series(["a", "b"], dtype="category")
        f = lambda x: x * {read}
    """)
    jitted = ag.jit(module.f)
    before = thrice(jitted, 1.0)
    exec(change, vars(module))
    assert jitted(1.0) == module.f(1.0) != before[-1]


@may_fall_back
def test_what_is_not_pure_is_not_trusted(tmp_path):
    estimate = ag.jit(lambda x: x * integrate.qmc_quad(np.exp, 0, 1, n_points=4).integral)
    assert len(set(thrice(estimate, 1.0))) == 3

    saved, array = tmp_path / "saved", np.ones(2)
    name = str(saved)
    for save in ag.jit(lambda x: array.tofile(name)), ag.jit(lambda x: (array * x).tofile(name)):
        for _ in range(3):
            saved.unlink(missing_ok=True)
            save(1.0)
            assert saved.stat().st_size == 16

    one, three = Decimal(1), Decimal(3)
    third = ag.jit(lambda x: x * float(one / three))
    assert thrice(third, 1.0) == [1 / 3] * 3
    with localcontext() as context:
        context.prec = 2
        assert third(1.0) == 0.33


@pytest.mark.parametrize("now", ['np.datetime64("now")', 'np.array("now", "M8[s]")'])
def test_numpys_clock_is_a_clock(now, script):
    with pytest.raises(ag.TraceError, match="clock"):
        ag.compile(script(f"f = lambda x: x * {now}.astype(int)").f, 1.0)


@may_fall_back
@pytest.mark.skipif(np.__version__ < "2", reason="StringDType is new in NumPy 2")
def test_a_long_string_in_an_array_is_watched():
    words = np.array(["a" * 40], np.dtypes.StringDType())
    count = ag.jit(lambda x: x * words[0].count("a"))
    assert thrice(count, 1) == [40] * 3
    words[0] = "b" * 40
    assert count(1) == 0


@may_fall_back
@pytest.mark.parametrize("way_in", [ag.jit, lambda f: ag.compile(f, 1.0)])
def test_numpys_error_state_is_obeyed(way_in):
    def strict(x):
        with np.errstate(all="raise"):
            return np.log(x)

    inside, outside = way_in(strict), way_in(lambda x: np.log(x))
    scalar = way_in(lambda x: 1 / np.float64(x + 1))
    assert thrice(inside, 1.0) == thrice(outside, 1.0) == [0] * 3 and thrice(scalar, 0.0) == [1] * 3
    with pytest.raises(FloatingPointError):
        inside(-1.0)
    for function in outside, scalar:
        with np.errstate(all="raise"), pytest.raises(FloatingPointError):
            function(-1.0)
    with np.errstate(all="ignore"):
        assert math.isnan(outside(-1.0))


@pytest.mark.parametrize("way_in", [ag.jit, lambda f: ag.compile(f, [0.0] * 3)])
def test_sum_is_this_pythons_own(way_in):
    total = way_in(lambda xs: sum(xs))
    for xs in [[1.0, 2.0, 3.0], [1e16, 1.0, -1e16], [math.inf, 1.0, 1.0], [0.1, 0.2, 0.3]] * 2:
        assert total(xs) == sum(xs)


# A Program's arguments are the caller's own.


def test_a_program_never_drops_a_write_to_its_argument():
    def overwrite(a):
        if a[1] > 0:
            a[0] = 9
        return a.sum()

    example = np.ones(2)
    with pytest.raises(ag.TraceError, match="changes its argument"):
        ag.compile(overwrite, example)
    program, array = ag.compile(overwrite, np.zeros(2)), np.ones(2)
    with pytest.warns(ag.EagerWarning, match="changes its argument"):
        assert program(array) == 10
    assert array.tolist() == [9, 1] and example.tolist() == [1, 1]
    for call in lambda: program(np.ones(2, np.float32)), lambda: program.map(np.ones((3, 2))):
        with pytest.raises(ag.TraceError, match="changes its argument"):
            call()


@may_fall_back
@with_and_without_source
@pytest.mark.parametrize("kind", [list, np.array])
def test_one_object_is_not_taken_for_two(kind, has_file, script):
    f, p, q = script("f = lambda a, b: 0.5 if a is b else 1", has_file).f, kind([1.0]), kind([1.0])
    for function in ag.compile(f, p, q), ag.jit(f):
        assert [function(p, q), function(p, p)] * 2 == [function(p, q), 0.5] * 2 == [1, 0.5] * 2


@may_fall_back
def test_a_whole_argument_is_never_rounded():
    late, early = 1700000000000000001, 1700000000000000000
    gap = ag.compile(lambda a, b: a - b, 0, 0)
    first = ag.compile(lambda t: t[0] - t[1], np.zeros(2, int))
    assert thrice(gap, 2, 1) == thrice(gap, late, early) == [1] * 3
    for kind in list, np.array:
        assert thrice(first, kind([2, 1])) == thrice(first, kind([late, early])) == [1] * 3
        for rows in [[2, 1]] * 2, [[2, 1], [late, early]]:
            assert first.map(kind(rows)).tolist() == [1, 1]
            assert nn.predict(lambda t: t[0] - t[1], kind(rows)).tolist() == [[1], [1]]


# No stand-in escapes.


@may_fall_back
@with_and_without_source
def test_what_is_stored_is_a_number(has_file, script):
    module = script(
        """
        seen, state = set(), types.SimpleNamespace(last=None)
        def remember(i): seen.add(i)
        def keep(i): state.last = i
        """,
        has_file,
    )
    for function in map(ag.jit, (module.remember, module.keep)):
        for i in 1, 1, 1, 2, 2, 2:
            function(i)
            assert json.dumps([sorted(module.seen), module.state.last])
    assert json.dumps([sorted(module.seen), module.state.last]) == "[[1, 2], 2]"


@may_fall_back
def test_a_returned_slice_is_a_view():
    table, row = np.arange(4.0).reshape(2, 2), np.arange(4.0)
    functions = lambda a: a[1:], lambda a: table[1:], lambda a: ((b := a + 1), b[1:])
    of_argument, of_table, of_result = map(ag.jit, functions)
    for _ in range(3):
        assert of_argument(row).base is row and of_table(row).base is table.base
        assert np.shares_memory(*of_result(row))


@may_fall_back
def test_an_array_keeps_its_order_in_memory():
    def f(a):
        (t := a * 1).ravel()[1] = 99  # this is a view only if t is in C's order
        return a.ravel("K") @ np.arange(6), a.reshape(-1, order="A")[1], t.sum()

    rows = np.arange(6.0).reshape(3, 2)
    arrays = [rows, np.asfortranarray(rows), np.arange(12.0).reshape(2, 6).T[::2]] * 3
    for function in ag.jit(f), ag.compile(f, rows):
        assert list(map(function, arrays)) == list(map(f, arrays))


@may_fall_back
def test_a_new_shape_reaches_the_caller():
    reshape = ag.jit(lambda a: a.__setattr__("shape", (3, 1)))
    for _ in range(3):
        reshape(array := np.ones(3))
        assert array.shape == (3, 1)


def test_compile_runs_a_writing_function_once():
    log = []
    with pytest.raises(ag.TraceError, match="assigns"):
        ag.compile(lambda x: log.append(x) or x, 1.5)
    assert json.dumps(log) == "[1.5]"


def test_a_choice_between_an_int_and_a_float_keeps_its_type():
    table = [1, 0.5, 2.0, 3]
    square = ag.jit(lambda i: (isinstance(table[i] ** 2, int), -table[i] + 1))
    for i in [0, 1, 2, 3] * 2:
        assert repr(square(i)) == repr((isinstance(table[i], int), -table[i] + 1))
    assert square.stats().python == 2


# Nothing happens twice, and nothing is lost.


@may_fall_back
def test_an_iterator_among_the_arguments_is_never_used_up_by_a_trace():
    @ag.jit
    def loss(batch, other):
        total = sum(w * x * y for x, y in batch)
        c = np.zeros(2)
        c += other
        return total + c.sum()

    for n in range(400):
        assert loss(zip([1.0, n], [2.0, 3.0]), np.ones(2)).data == 4 + 3 * n


EFFECTS = {
    "append": ("log.append(1)", "len(log)"),
    "draw": ("rng.random()", "draws()"),
    "next": ("next(ticks)", "int(repr(ticks)[6:-1])"),
    "loop": ("[t for t in itertools.islice(ticks, 1)]", "int(repr(ticks)[6:-1])"),
    "global": ("global n; n += 1", "n"),
    "item": ("counts['n'] += 1", "counts['n']"),
    "alias": ("rows = [log]; rows[0] += [1]", "len(log)"),
    "view": ("row = array[0]; row += 1", "array[0, 0]"),
    "view of a view": ("shaped[0][0] += 1", "shaped[0, 0]"),
    "vectorized": ("noting([1.0])", "len(log)"),
    "generator": ("items = closing(); next(items)", "len(log)"),
    "finaliser": ("Mortal()", "len(log)"),
    "out": ("np.add(array, 1, out=array)", "array[0, 0]"),
    "heap": ("heapq.heappush(log, 1)", "len(log)"),
    "unbound": ("list.append(log, 1)", "len(log)"),
    "callback": ("list(map(log.append, [1]))", "len(log)"),
    "key": ("[1].sort(key=log.append)", "len(log)"),
    "operator": ("tally + 1", "len(log)"),
    "property": ("tally.next", "len(log)"),
    "constructor": ("Tally()", "len(log)"),
    "new object": ("Fresh() * 2", "len(log)"),
    "hidden draw": ("tally @ (lambda: rng.random())", "draws()"),
    "default": ("groups[len(groups)]", "len(groups)"),
    "cached": ("noted(len(log))", "len(log)"),
    "activation": ("layer([1.0])", "len(log)"),
    "finally": ("\n    try: json.dumps(x)\n    finally: log.append(1)", "len(log)"),
}
EFFECTFUL = """
import heapq, json, random
log, n, counts, array, ticks = [], 0, {{"n": 0}}, np.zeros((1, 2)), itertools.count()
rng, groups = random.Random(0), collections.defaultdict(list)
def draws():
    twin = random.Random(0)
    return next(i for i in range(99) if twin.getstate() == rng.getstate() or twin.random() < 0)
class Tally:
    def __init__(self): log.append(1)
    def __add__(self, other): log.append(1)
    def __matmul__(self, function): return function()
    next = property(lambda self: log.append(1))
class Fresh:
    def __mul__(self, other): log.append(1)
class Mortal:
    def __del__(self): log.append(1)
def closing():
    try: yield
    finally: log.append(1)
shaped, noting = np.zeros(2).reshape(1, 2), np.vectorize(lambda t: log.append(1) or t, [float])
noted = functools.cache(log.append)
tally, layer = Tally(), nn.Layer(1, 1, activation=lambda h: log.append(1) or h, seed=0)
log.clear()
def f(x):
    {}
    {}
    return 2 * x
"""


@may_fall_back
@with_and_without_source
@pytest.mark.parametrize("then", ["pass", "json.dumps(x)", "x.tanh()"])
@pytest.mark.parametrize("effect", EFFECTS)
def test_an_effect_happens_once_whatever_comes_after_it(effect, then, has_file, script):
    act, count = EFFECTS[effect]
    source = EFFECTFUL.format(act.strip(), then)
    if then != "x.tanh()":
        jitted = ag.jit((module := script(source, has_file)).f)
        for calls in range(1, 6):
            assert jitted(float(calls)) == 2 * calls and eval(count, vars(module)) == calls
    elif effect == "finally":  # json takes no Value
        return
    module = script(source, has_file)
    try:
        assert nn.predict(module.f, [1.0, 2.0, 3.0]).tolist() == [[2], [4], [6]]
    except TypeError as error:  # to run it again on Values would repeat what cannot be taken back
        assert then == "x.tanh()" and "already had an effect" in str(error)
        assert effect in ("next", "loop", "cached", "finaliser") and eval(count, vars(module)) == 1
    else:
        assert eval(count, vars(module)) == 3


@may_fall_back
def test_a_handler_never_sees_an_error_that_only_a_trace_would_raise():
    @ag.jit
    def size(x):
        try:
            return len(json_text(x))
        except Exception:
            return -1

    def json_text(x):
        return float.__repr__(x)

    assert [size(x) for x in (1.5, 1.25, 1.5)] == [3, 4, 3]


def test_a_write_by_another_thread_during_a_trace_stays():
    log, inside, done = [], threading.Event(), threading.Event()

    def other():
        inside.wait()
        log.append("theirs")
        done.set()

    def hook(monitor, lines):
        inside.set()
        done.wait()

    (thread := threading.Thread(target=other)).start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Monitor, "entering", hook)
        assert ag.jit(lambda x: x * len(log))(2.0) == 2
    thread.join()
    assert log == ["theirs"]


@may_fall_back
def test_rows_see_an_effect_in_their_order():
    state = {"outliers": 0}

    def f(x):
        if x > 5:
            state["outliers"] += 1
        return x + 100 * state["outliers"]

    program = ag.compile(f, 0.0)
    assert program.map([1.0, 2.0]).tolist() == [1, 2]
    assert program.map([1.0, 9.0, 2.0, 9.0, 3.0]).tolist() == [1, 109, 102, 209, 203]


@may_fall_back
@pytest.mark.parametrize(
    "rows", [[1.0, -1.0, 1.0, 8.0, 1.0], [-1.0, 1.0, -1.0, 1.0, 8.0, -1.0, 2.0]]
)
def test_a_later_rows_effect_never_reaches_an_earlier_row(rows):
    def running_share():
        state = SimpleNamespace(peak=2.0)

        def share(x):
            if x < 0:
                return 0.0
            if x > state.peak:
                state.peak = x
            return x / state.peak

        return share

    assert nn.predict(running_share(), rows).ravel().tolist() == list(map(running_share(), rows))


@may_fall_back
def test_a_diverging_fit_calls_a_model_with_effects_no_extra_time():
    weight, log = ag.Parameter(1.0), []
    options = {"loss": nn.mse, "optimizer": nn.SGD([weight], lr=5), "epochs": 3, "progress": False}
    with pytest.warns(RuntimeWarning, match="diverged"):
        nn.fit(lambda x: log.append(x) or weight * x, [1.0, 2.0], [0.0, 0.0], **options)
    assert len(log) == 6


def test_a_trace_on_floats_does_not_serve_ints_where_they_differ():
    def halved(x):
        z = np.zeros_like(x)
        z[0] = x[0] / 2
        return z[0]

    for f in halved, lambda x: x[0] / 255 if x.dtype.kind in "iu" else x[0]:
        program = ag.compile(f, np.zeros(1))
        for rows in [np.array([[1], [3]]), np.array([[1.0], [3.0]])] * 2:
            expected = list(map(f, rows))
            assert list(map(program, rows)) == program.map(rows).tolist() == expected
            assert nn.predict(f, rows).ravel().tolist() == expected


# Debuggers and coverage

DEBUGGED = """
    import random, autograd as ag
    w, scale, noisy = ag.Value(1.0), 2.0, False
    @ag.jit
    def loss(x):
        if noisy:
            x = x + random.random()
        return (scale * w * x).data
    before = [loss(1.0) for _ in range(3)]
    print("ready")
    scale = 5.0
    print("results", [loss(3.0) for _ in range(3)])
    noisy = True
    print("draws", len({loss(3.0) for _ in range(3)}))
"""


def test_a_call_at_the_debuggers_prompt_leaves_nothing_stale(tmp_path):
    typed = "b 10\nc\np loss(3.0)\nc\n"
    shown = run_script(tmp_path, DEBUGGED, "-m", "pdb", typed=typed)
    assert "6.0" in shown and "results [15.0, 15.0, 15.0]" in shown and "draws 3" in shown


def test_a_breakpoint_is_hit_on_every_call(tmp_path):
    shown = run_script(tmp_path, DEBUGGED, "-m", "pdb", typed="b 8\n" + "c\n" * 10)
    assert shown.count("-> return (scale * w * x).data") == 9 and "draws 3" in shown


def test_another_tracer_sees_the_lines_that_plain_python_runs():
    noisy = False

    def f(x):
        if noisy:
            x = x + random.random()
        if x > 100:
            return -x
        if x > 2:
            x = x * 2
        return w * x

    def lines_run(function):
        seen = set()

        def tracer(frame, event, arg):
            if frame.f_code.co_filename == __file__ and event == "line":
                seen.add(frame.f_lineno)
            return tracer

        def caller():
            results = [function(x).data for x in (1.0, 3.0, 1.5, 4.0)]
            return results, sys.gettrace() is tracer

        previous = sys.gettrace()
        sys.settrace(tracer)
        try:
            return caller(), seen
        finally:
            sys.settrace(previous)

    assert lines_run(jitted := ag.jit(f)) == lines_run(f) and jitted.stats().native == 2


def test_one_variable_turns_all_compiling_off(tmp_path):
    source = """
        import sys, autograd as ag, nn
        w, model = ag.Value(2.0), nn.MLP(1, [1], seed=0)
        f, program = ag.jit(lambda x: w * x), ag.compile(ag.grad(ag.sin), 0.0)
        assert [f(3.0).op for _ in range(3)] == ["mul"] * 3 and "AUTOGRAD_COMPILE" in str(f.stats())
        assert program(0.0) == 1 and program.map([0.0]).tolist() == [1]
        optimizer = nn.SGD(model.parameters(), lr=0.1)
        nn.fit(model, [[1.0]], [2.0], loss=nn.mse, optimizer=optimizer, epochs=300, progress=False)
        print(round(nn.predict(model, [[1.0]]).item(), 6), "llvmlite" in sys.modules)
    """
    assert run_script(tmp_path, source, "-W", "error", AUTOGRAD_COMPILE="0") == "2.0 False\n"


# These have no reason to fall back.


def test_a_draw_behind_a_flag_that_is_off():
    training = False

    def on_one_line(x):
        if training: x = x + random.gauss(0, 1)  # fmt: skip # noqa: E701
        return w * x + (random.gauss(0, 1) if training else 0)

    jitted = ag.jit(on_one_line)
    assert [jitted(x).data for x in (1.0, 2.0, 3.0)] == [1, 2, 3] and jitted.stats().native == 2
    training = True
    assert len({y.data for y in thrice(jitted, 1.0)}) == 3


def test_a_default_library_that_is_never_used(script, monkeypatch, tmp_path):
    library = type(sys)("jax.numpy")
    source = "def exp(x): return x"
    exec(compile(source, str(tmp_path / "site-packages" / "jax.py"), "exec"), vars(library))
    monkeypatch.setitem(sys.modules, "jax_numpy", library)
    f = script("import jax_numpy\ndef f(x, m=jax_numpy): return m.exp(x)").f
    jitted = ag.jit(lambda x: f(x, m=ag))
    assert [jitted(x) for x in (0.0, 1.0)] == [1, math.e] and jitted.stats().native == 1
    with pytest.warns(ag.EagerWarning, match="jax"):
        assert ag.jit(f)(3.0) == 3


def test_a_repr_and_a_dataclass_that_do_no_harm(script):
    module = script("""
        @dataclasses.dataclass
        class Out:
            loss: object
            extras: dict = dataclasses.field(default_factory=dict)
        class Model:
            def __repr__(self): return f"{type(self).__name__} at {id(self)}"
            def __len__(self): return len(type(self).__name__)
            def __call__(self, x): return Out(len(self) * x[0]).loss
    """)
    jitted = ag.jit(module.Model())
    assert [jitted([x]) for x in (1.0, 2.0, 3.0)] == [5, 10, 15] and jitted.stats().native == 2


@pytest.mark.parametrize("text", ["str(c)", "f'{c}'", "'%s' % c", "'{}'.format(c)", "repr([c])"])
def test_a_repr_that_is_used_is_watched(text, script):
    module = script(f"""
        class C:
            def __repr__(self): return name
        c, name = C(), "a"
        f = lambda x: x * len({text})
    """)
    jitted = ag.jit(module.f)
    before, module.name = thrice(jitted, 1)[-1], "abc"
    assert jitted(1) == before + 2


def test_an_assert_in_a_test_file():
    @ag.jit
    def f(x):
        assert x > 0, "it must be positive"
        return w * math.exp(x)

    assert [f(x).data for x in (1.0, 2.0, 3.0)] == approx(np.exp([1, 2, 3]))
    assert f.stats().native == 2
    with pytest.raises(AssertionError, match=r"(?s)must be positive.*-1\.0 > 0"):
        f(-1.0)


@pytest.mark.parametrize("kind", [SimpleNamespace, OrderedDict])
def test_a_fresh_namespace_or_ordered_dict_as_an_argument(kind):
    jitted = ag.jit(lambda p: (w * (p["a"] if isinstance(p, dict) else p.a), kind(b=2)))
    results = [jitted(kind(a=float(a))) for a in range(5)]
    assert [(y.data, b) for y, b in results] == [(a, kind(b=2)) for a in range(5)]
    assert jitted.stats().native == 4


# Nothing goes stale.


@may_fall_back
def test_a_generator_that_is_reached_by_a_computed_name():
    name = "ran" + "dom"
    assert len(set(thrice(ag.jit(lambda x: x * getattr(np, name).rand()), 1.0))) == 3


def test_namespaces_that_are_compared():
    settings, defaults = SimpleNamespace(k=1), SimpleNamespace(k=1)
    is_default = ag.jit(lambda x: x * (settings == defaults))
    assert thrice(is_default, 1) == [1] * 3
    settings.k = 2
    assert is_default(1) == 0


def test_an_attribute_that_a_subclass_of_value_gains_later():
    class Weight(ag.Value):
        scale = 1

    weight = Weight(2.0)
    scaled = ag.jit(lambda x: weight * weight.scale * x)
    assert [y.data for y in thrice(scaled, 1.0)] == [2] * 3
    weight.scale = 10
    assert scaled(1.0).data == 20


def test_a_function_that_reads_local_grads_runs_in_python():
    slope = ag.jit(lambda x: (w * x).local_grads[0])
    with pytest.warns(ag.EagerWarning, match="local_grads"):
        assert [slope(float(x)) for x in range(8)] == list(range(8))
