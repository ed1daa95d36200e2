"""However a function reaches a thing, a change to that thing reaches the compiled function."""

import re

import pytest

import autograd as ag

# Each case defines f, and then, after the arrow, changes what f gives.
NOTICED = """
# a global
k = 2.0
f = lambda x: k * x
-> k = 3.0
# an int that becomes a float
k = 2
f = lambda x: x * isinstance(k, int)
-> k = 2.0
# the sign of zero
k = 0.0
f = lambda x: x * math.copysign(1, k)
-> k = -0.0
# a builtin that comes to be hidden
f = lambda x: abs(x)
-> abs = lambda x: 7.0
# a closure
def make(k):
    def put(new):
        nonlocal k
        k = new
    return (lambda x: k * x), put
f, put = make(2.0)
-> put(3.0)
# defaults
def f(x, k=2.0): return k * x
-> f.__defaults__ = (3.0,)
# keyword defaults
def f(x, *, k=2.0): return k * x
-> f.__kwdefaults__["k"] = 3.0
# reloaded code
f = lambda x: 2 * x
-> f.__code__ = (lambda x: 3 * x).__code__
# a function's attribute
def f(x): return f.k * x
f.k = 2.0
-> f.k = 3.0
# a list in a dict in a tuple
held = ({"a": [1.0, 2.0]},)
f = lambda x: sum(held[0]["a"]) * x
-> held[0]["a"].append(4.0)
# a key that was missing
held = {}
f = lambda x: held.get("k", 2.0) * x
-> held["k"] = 3.0
# settings beside things that are not used
import datetime, logging, pathlib, random
unused = pathlib.Path(), logging.getLogger(), datetime.date.today(), np.random.default_rng()
held = {"k": 2.0, "rng": random.Random(), "others": unused}
f = lambda x: held["k"] * x
-> held["k"] = 3.0
# a set
held = {1, 2}
f = lambda x: x * (3 in held)
-> held.add(3)
# a deque
held = collections.deque([1.0, 2.0])
f = lambda x: x * held[0]
-> held.rotate()
# an ordered dict
held = collections.OrderedDict(a=1.0, b=2.0)
f = lambda x: x * list(held.values())[0]
-> held.move_to_end("a")
# a view of a dict
held = {"a": 1.0}
view = held.values()
f = lambda x: x * sum(view)
-> held["b"] = 2.0
# a read-only dict
held = {"a": 1.0}
view = types.MappingProxyType(held)
f = lambda x: x * view["a"]
-> held["a"] = 2.0
# a chain of dicts
held = {"a": 1.0}
view = collections.ChainMap({}, held)
f = lambda x: x * view["a"]
-> held["a"] = 2.0
# a dict with attributes
class Config(dict):
    __getattr__ = dict.__getitem__
c = Config(k=2.0)
f = lambda x: x * c.k
-> c["k"] = 3.0
# a subclass of UserDict
class Config(collections.UserDict): pass
c = Config(k=2.0)
f = lambda x: x * c["k"]
-> c["k"] = 3.0
# a bound method of a dict
held = {"k": 2.0}
get = held.get
f = lambda x: x * get("k")
-> held["k"] = 3.0
# an array
a = np.ones(3)
f = lambda x: a.sum() * x
-> a[1] = 5
# a view of an array
a = np.ones((3, 3))
column = a[:, 1]
f = lambda x: column.sum() * x
-> a[1, 1] = 5
# an array that is resized
a = np.ones(3)
f = lambda x: a.sum() * x
-> a.resize(50000, refcheck=False); a[9] = 1
# a masked array
a = np.ma.array([1.0, 2.0], mask=[False, False])
f = lambda x: float(a.sum()) * x
-> a.mask[0] = True
# a polynomial
p = np.poly1d([1.0, 2.0])
f = lambda x: p(2.0) * x
-> p.coeffs[0] = 3
# a vectorized function
k = 2.0
g = np.vectorize(lambda t: k * t)
f = lambda x: g([1.0, 2.0]).sum() * x
-> k = 3.0
# an array of Values
ws = np.array([Value(1.0), Value(2.0)])
f = lambda x: ws.sum() * x
-> ws[0] = Value(5.0)
# a namespace
c = types.SimpleNamespace(k=2.0, unread=iter([]))
f = lambda x: c.k * x
-> c.k = 3.0
# a namespace of argparse
import argparse
c = argparse.Namespace(k=2.0, unread=iter([]))
f = lambda x: c.k * x
-> c.k = 3.0
# attributes with the names of ours
class C: pass
c = C()
c._index, c._page, c._column_names = 1.0, 1.0, 1.0
f = lambda x: c._index * c._page * c._column_names * x
-> c._index = 3.0
# a property
class C:
    _k = 2.0
    @property
    def k(self): return self._k
c = C()
f = lambda x: c.k * x
-> c._k = 3.0
# a cached property
class C:
    base = 2.0
    @functools.cached_property
    def k(self): return self.base
c = C()
f = lambda x: c.k * x
-> del c.k; C.base = 3.0
# a private name
class C:
    def __init__(self): self.__k = 2.0
    def __call__(self, x): return self.__k * x if x > 0 else self.__k
f = C()
-> f._C__k = 3.0
# a class attribute of a base
class A: k = 2.0
class B(A): pass
c = B()
f = lambda x: c.k * x
-> B.k = 3.0
# a method that is replaced
class C:
    def g(self, x): return 2 * x
c = C()
f = lambda x: c.g(x)
-> C.g = lambda self, x: 3 * x
# a method of super()
class A:
    k = 2.0
    def g(self, x): return self.k * x
class B(A):
    def g(self, x): return super().g(x) if x > 0 else x
f = B().g
-> A.k = 3.0
# static and class methods
class C:
    k = 2.0
    @classmethod
    def g(cls): return cls.k
    @staticmethod
    def h(x): return C.g() * x
f = lambda x: C.h(x)
-> C.k = 3.0
# a changed class
class A: k = 2.0
class B: k = 3.0
c = A()
f = lambda x: c.k * x
-> c.__class__ = B
# a replaced __dict__
class C: pass
c = C()
c.k = 2.0
f = lambda x: c.k * x
-> c.__dict__ = {"k": 3.0}
# a special method that is added
class C: pass
c = C()
f = lambda x: x if c else -x
-> C.__bool__ = lambda self: False
# an attribute that is added
class C: pass
c = C()
f = lambda x: getattr(c, "k", 2.0) * x
-> c.k = 3.0
# an attribute of what a call gives
class C: k = 2.0
c, name, pick = C(), "k", lambda key, default=0: c
f = lambda x: getattr(pick("a"), name) * getattr(pick("a", 1), name) * x
-> C.k = 3.0
# an attribute of a module, by name
f = lambda x: getattr(math, "sin")(x) * getattr(np, name)(x)
name = "cos"
-> name = "tanh"
# a computed attribute
class C: k1 = 2.0
c, end = C(), "1"
f = lambda x: getattr(c, "k" + end) * x
-> C.k1 = 3.0
# __getattr__
class C:
    held = {"k": 2.0}
    def __getattr__(self, name): return self.held[name]
c = C()
f = lambda x: c.k * x
-> C.held["k"] = 3.0
# a descriptor
class D:
    def __get__(self, owner, cls): return k
class C: rate = D()
c, k = C(), 2.0
f = lambda x: c.rate * x
-> k = 3.0
# slots
class C: __slots__ = ("k",)
c = C()
c.k = 2.0
f = lambda x: c.k * x
-> c.k = 3.0
# a slot that a property hides
class A: __slots__ = ("pair",)
class B(A): pair = property(lambda self: [k, 1.0])
c, k = B(), 2.0
f = lambda x: c.pair[0] * x
-> k = 3.0
# a dataclass
@dataclasses.dataclass(slots=True)
class C: k: float = 2.0
c = C()
f = lambda x: dataclasses.replace(c).k * x
-> c.k = 3.0
# a dataclass as a tuple
@dataclasses.dataclass
class C: k: float = 2.0
from dataclasses import astuple
c = C()
f = lambda x: astuple(c)[0] * x
-> c.k = 3.0
# dataclasses that are compared
@dataclasses.dataclass
class C: k: float = 2.0
a, b = C(), C()
f = lambda x: x * (a == b)
-> b.k = 3.0
# a frozen dataclass that is made in the call
@dataclasses.dataclass(frozen=True)
class C:
    a: float
    b: list = dataclasses.field(default_factory=lambda: [k])
k = 2.0
f = lambda x: C(x).a * C(x).b[0]
-> k = 3.0
# a named tuple that is made in the call
class P(typing.NamedTuple):
    a: float
    def scaled(self): return k * self.a
k = 2.0
f = lambda x: P(x).scaled()
-> k = 3.0
# an object that is made in the call
class C:
    def __init__(self, x): self.y = k * x
k = 2.0
f = lambda x: C(x).y
-> k = 3.0
# an enum
class Mode(enum.Enum): A = 2.0; B = 5.0
mode = Mode.A
f = lambda x: mode.value * x if mode is Mode.A else Mode.B.value
-> mode = Mode.B
# a match statement
@dataclasses.dataclass
class C: k: float
c = C(2.0)
def f(x):
    match c:
        case C(k): return k * x
-> c.k = 3.0
# a format string
class C: k = 2
c = C()
f = lambda x: x * len("{0.k}".format(c))
-> C.k = 200
# a partial
held = [2.0]
f = functools.partial(lambda x, ks: ks[0] * x, ks=held)
-> held[0] = 3.0
# a decorator
def scaled(g):
    @functools.wraps(g)
    def wrapper(x): return 2 * g(x)
    return wrapper
@scaled
def f(x): return k * x
k = 2.0
-> k = 3.0
# no_grad as a decorator
@ag.no_grad()
def f(x): return k * x
k = 2.0
-> k = 3.0
# a context manager
import contextlib
@contextlib.contextmanager
def rate(): yield k
def f(x):
    with rate() as r: return r * x
k = 2.0
-> k = 3.0
# a cache's result
@functools.cache
def settings(): return {"k": 2.0}
f = lambda x: settings()["k"] * x
-> settings()["k"] = 3.0
# a bounded cache's result
@functools.lru_cache(maxsize=4)
def settings(): return {"k": 2.0}
f = lambda x: settings()["k"] * x
-> settings()["k"] = 3.0
# a cache that is cleared
@functools.cache
def rate(): return k
k = 2.0
f = lambda x: rate() * x
-> k = 3.0; rate.cache_clear()
# a memo dict
memo = {}
def rate(n):
    if n not in memo: memo[n] = 2.0 * n
    return memo[n]
f = lambda x: rate(1) * x
-> memo[1] = 3.0
# a generator
def terms(x):
    for k in ks: yield k * x
ks = [1.0, 2.0]
f = lambda x: sum(terms(x))
-> ks.pop()
# an exception handler
def f(x):
    try: return k * x
    except NameError: return x
-> k = 3.0
# an import inside the function
import sys
config = sys.modules["config_of_a_test"] = types.ModuleType("config_of_a_test")
config.k = 2.0
def f(x):
    from config_of_a_test import k
    return k * x
-> config.k = 3.0
# an op of the user's
k = 2.0
f = ag.primitive("scale", lambda x: k * x, lambda x, out: (k,))
-> k = 3.0
# another program
k = 2.0
inner = ag.compile(lambda x: k * x, 0.0)
f = lambda x: inner(x) + 1
-> k = 3.0
# a layer's activation
model = nn.MLP(1, [2, 1], seed=0)
f = lambda x: model([x])
-> model.layers[0].neurons[0].b = Value(9.0)
# an attribute of a Value
w = Value(2.0)
w.scale = 2.0
f = lambda x: w * w.scale * x
-> w.scale = 3.0
# a Value's label
w = Value(2.0, label="a")
f = lambda x: w * x * len(w.label)
-> w.label = "abc"
# a flag of a model
class Model(nn.Module):
    def __init__(self): self.w, self.halves = ag.Parameter(2.0), False
    def __call__(self, x): return self.w * x * (0.5 if self.halves else 1)
f = Model()
-> f.halves = True
# a method that a subclass gains
class Mine(nn.MLP): pass
model = Mine(1, [1], seed=0)
f = lambda x: model([x])
-> Mine.__call__ = lambda self, x: 7 * x[0]
# a layer that is added
model = nn.MLP(1, [1], seed=0)
f = lambda x: model([x])
-> model.layers.append(nn.Layer(1, 1, activation="tanh", seed=1))
# an activation
model = nn.MLP(1, [2, 1], seed=0)
f = lambda x: model([x])
-> for neuron in model.layers[0].neurons: neuron.activation = "tanh"
# a weight that only parameters() finds, beside data and a generator
class Model(nn.Module):
    def __init__(self):
        self.w, self.extra, self.rng = ag.Parameter(2.0), None, np.random.default_rng()
        self.data = np.zeros(10**7)
model = Model()
f = lambda x: x * sum(p * p for p in model.parameters())
-> model.extra = ag.Parameter(3.0)
# an attribute that a Value gains
w = Value(2.0)
f = lambda x: x * (1 if getattr(w, "is_frozen", False) else w)
-> w.is_frozen = True
# a subclass of Value
class Scaled(Value):
    __slots__ = ("scale",)
    def scaled(self): return self * self.scale
w = Scaled(2.0)
w.scale = 2.0
f = lambda x: w.scaled() * x
-> w.scale = 3.0
# one of many objects
@dataclasses.dataclass
class Point: t: float
points = [Point(float(i)) for i in range(50)]
f = lambda x: x * sum(p.t for p in points)
-> points[37].t = 0.5
# an item that moves to the next row
rows = [[1.0, 2.0], [3.0]]
f = lambda x: x * sum(rows[0])
-> rows[1].insert(0, rows[0].pop())
# one of many arrays
rows = [(np.ones(2), 1.0) for _ in range(50)]
f = lambda x: x * sum(a.sum() * b for a, b in rows)
-> rows[20][0][1] = 4
# the layout of an array
a = np.arange(6.0).reshape(2, 3)
f = lambda x: x * a.T[1, 1]
-> a.resize(3, 2)
# a long chain of objects
class Link:
    def __init__(self, rest): self.rest, self.k = rest, 2.0
last = first = Link(None)
for _ in range(1100): first = Link(first)
def f(x):
    link = first
    while link.rest: link = link.rest
    return link.k * x
-> last.k = 3.0
# a default of a dict
held = collections.defaultdict(lambda: 2.0)
f = lambda x: x * held.default_factory()
-> held.default_factory = lambda: 3.0
# a class that exec made
scope = {"k": 2.0}
exec("class C:\\n def rate(self): return k", scope)
c = scope["C"]()
f = lambda x: c.rate() * x
-> scope["k"] = 3.0
# a check after a dataclass is made again
@dataclasses.dataclass
class C:
    k: float
    def __post_init__(self): self.scaled = self.k * rate
rate = 2.0
c = C(1.0)
f = lambda x: dataclasses.replace(c).scaled * x
-> rate = 3.0
# an abstract class
import abc
class A(abc.ABC):
    @abc.abstractmethod
    def rate(self): ...
class B(A):
    def rate(self): return k
c, k = B(), 2.0
f = lambda x: c.rate() * x
-> k = 3.0
# a module that is passed around
config = types.ModuleType("config")
config.k = 2.0
f = lambda x, settings=config: settings.k * x
-> config.k = 3.0
# a function that NumPy calls
g = np.frompyfunc(lambda t: k * t, 1, 1)
k = 2.0
f = lambda x: g(2.0) * x
-> k = 3.0
# a function that SciPy calls
from scipy.integrate import quad
k = 2.0
f = lambda x: quad(lambda t: k * t, 0, 1)[0] * x
-> k = 3.0
# a seeded generator
seed = 1
f = lambda x: np.random.default_rng(seed).normal() * x
-> seed = 2
# a jitted function
k = 2.0
inner = ag.jit(lambda x: k * x)
f = lambda x: inner(x) + 1
-> k = 3.0
# a transform
k = 2.0
slope = ag.grad(lambda x: k * x * x)
f = lambda x: slope(x)
-> k = 3.0
# an attribute that a function gains
def f(x): return getattr(f, "k", 2.0) * x
-> f.k = 3.0
# an object that is unpacked
class C:
    names = ["k"]
    def keys(self): return self.names
    def __getitem__(self, name): return 5.0
c, g = C(), lambda k=1.0, m=2.0: k / m
f = lambda x: g(**c) * x
-> C.names[0] = "m"
# a constant of the system
import sys
k = 2.0
f = lambda x: k * x + sys.float_info.epsilon
-> k = 3.0
# a network
net = nn.Network(["a"], ["c"], [("a", "b"), ("b", "c")], seed=0)
f = lambda x: x * net.w["a", "b"] + net["c"].bias
-> net["c"].bias = 3.0
# an optimiser's setting
optimizer = nn.SGD([ag.Parameter(1.0)], lr=0.5)
f = lambda x: x * optimizer.lr
-> optimizer.lr = 0.1
# a mock
from unittest import mock
k = 2.0
f = lambda x: k * x
-> mock.patch.dict(globals(), k=3.0).start()
"""

# Nothing here can be watched, so each must be refused, or else give the new result.
DOUBTED = """
# a pandas table
import pandas as pd
table = pd.DataFrame({"k": [1.0, 2.0]})
f = lambda x: table["k"].sum() * x
-> table.loc[0, "k"] = 5.0
# a pandas series
import pandas as pd
series = pd.Series({"k": 2.0})
f = lambda x: series.k * x
-> series["k"] = 5.0
# a record of an array
a = np.ones(2, [("k", float)])
record = a[0]
f = lambda x: record["k"] * x
-> a["k"] = 3
# single dispatch
@functools.singledispatch
def g(a): return 2.0
f = lambda x: g("a") * x
-> g.register(str, lambda a: 3.0)
# a weak reference
import weakref
class C: k = 2.0
c = C()
reference = weakref.ref(c)
f = lambda x: reference().k * x
-> c.k = 3.0
# a spline
from scipy.interpolate import CubicSpline
spline = CubicSpline([0, 1, 2], [0.0, 1.0, 4.0])
f = lambda x: float(spline(0.5)) * x
-> spline.c[:] = 1
# the environment
import os
f = lambda x: x * float(os.environ.get("RATE_OF_A_TEST", 2))
-> os.environ["RATE_OF_A_TEST"] = str(f(1) + 1)
# globals()
k = 2.0
f = lambda x: x * globals()["k"]
-> k = 3.0
# eval
k = 2.0
f = lambda x: x * eval("k")
-> k = 3.0
# a thread's own storage
import threading
local = threading.local()
local.k = 2.0
f = lambda x: x * local.k
-> local.k = 3.0
# a context variable
import contextvars
k = contextvars.ContextVar("k", default=2.0)
f = lambda x: x * k.get()
-> k.set(3.0)
# a pool of threads
from concurrent.futures import ThreadPoolExecutor
k = 2.0
def f(x):
    with ThreadPoolExecutor(1) as pool: return pool.submit(lambda: k * x).result()
-> k = 3.0
# a file in memory
import io
file = io.StringIO("2")
f = lambda x: x * float(file.getvalue())
-> file.write("3")
# a path
import os, pathlib
held = {"file": pathlib.Path(os.environ["FOLDER_OF_A_TEST"], "rate")}
held["file"].write_text("2")
f = lambda x: x * float(held["file"].read_text())
-> held["file"].write_text("3")
# a sparse matrix
from scipy import sparse
a = sparse.csr_matrix([[2.0]])
f = lambda x: x * a[0, 0]
-> a[0, 0] = 3
# a weak proxy
import weakref
class C: k = 2.0
c = C()
proxy = weakref.proxy(c)
f = lambda x: proxy.k * x
-> c.k = 3.0
# the gradient of a weight
w = Value(2.0)
f = lambda x: x * w.grad
-> w.grad = 3.0
# the gradient of a weight, by its name
w = Value(2.0)
f = lambda x: x * getattr(w, "grad", 0)
-> w.grad = 3.0
# a flag that turns a draw on
import random
noisy = False
def f(x):
    if noisy:
        x += random.Random(1).random()
    return x
-> noisy = True
"""


def cases(text):
    found = re.findall(r"^# (.*?)\n(.*?)^-> (.*?)$", text, re.DOTALL | re.MULTILINE)
    return [pytest.param(source, change, id=name) for name, source, change in found]


def number(x):
    return x.data if isinstance(x, ag.Value) else x


def compiled(f):
    return ag.compile(f, 1.0)


def by_lines(f):
    """A doubt that never comes to pass makes the check watch only the lines that run."""

    def with_a_doubt(x):
        if x is None:
            print(x)
        return f(x)

    return compiled(with_a_doubt)


def check(module, function, change):
    before = number(module.f(1.5))
    for _ in range(7):  # by then the watches are native
        assert number(function(1.5)) == pytest.approx(before)
    exec(change, vars(module))
    found, after = number(function(1.5)), number(module.f(1.5))
    assert found == pytest.approx(after) and after != before


@pytest.mark.parametrize("way_in", [compiled, by_lines, ag.jit])
@pytest.mark.parametrize(("source", "change"), cases(NOTICED))
def test_a_change_is_noticed_and_the_code_is_native_again(
    source, change, way_in, script, python_runs
):
    module = script(source)
    function = way_in(module.f)
    check(module, function, change)
    function(1.5)
    python_runs.clear()
    assert number(function(1.5)) == pytest.approx(number(module.f(1.5))) and not python_runs


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize("way_in", [compiled, ag.jit])
@pytest.mark.parametrize(("source", "change"), cases(DOUBTED))
def test_what_cannot_be_watched_is_never_stale(
    source, change, way_in, script, monkeypatch, tmp_path
):
    monkeypatch.setenv("RATE_OF_A_TEST", "2")
    monkeypatch.setenv("FOLDER_OF_A_TEST", str(tmp_path))
    module = script(source)
    try:
        function = way_in(module.f)
    except ag.TraceError as error:
        assert "cannot compile" in str(error) and module.__name__ in str(error)
    else:
        check(module, function, change)


@pytest.mark.filterwarnings("ignore::autograd.EagerWarning")
@pytest.mark.parametrize(("way_in", "kind"), [(compiled, "ag.Parameter"), (ag.jit, "Value")])
@pytest.mark.parametrize(
    "reading",
    [
        "int(w)", "round(w.data)", "len(repr(w))", "len(str(w))", "len(f'{w:.1f}')",
        "np.array([w.data])[0]", "np.float32(w.data)",
        "w.detach()", "w > 5", "bool(w - 2)", "w == 2", "w in [2.0]", "{2.0: 1}.get(w.data, 5)",
        "statistics.mean([w.data, 1])", "math.fsum([w.data])", "h.parents[0]",
        "np.argmax([w, 5])", "Fraction(w.data).numerator", "complex(w.data).real",
    ],
)  # fmt: skip
def test_a_weight_is_never_stale_however_it_is_read(reading, kind, way_in, script):
    module = script(
        f"import statistics\nfrom fractions import Fraction\n"
        f"w = {kind}(2.0)\nh = w * 3\nf = lambda x: x * ({reading})"
    )
    if way_in is compiled and reading in ("len(repr(w))", "len(str(w))"):  # They read `.grad` too.
        with pytest.raises(ag.TraceError, match=r"use of \.grad"):
            compiled(module.f)
    else:
        check(module, way_in(module.f), "w.data = 30.25")


@pytest.mark.parametrize("way_in", [ag.compile, lambda f, _: ag.jit(f)], ids=["compile", "jit"])
@pytest.mark.parametrize(
    "start", ["@dataclasses.dataclass\nclass P:", "class P(typing.NamedTuple):"]
)
def test_the_methods_of_an_argument_are_watched(start, way_in, script):
    module = script(f"k = 2.0\n{start}\n a: float\n def scaled(self): return k * self.a")
    function = way_in(lambda p: p.scaled(), module.P(1.0))
    assert [function(module.P(1.5)) for _ in range(7)] == [3] * 7
    module.k = 4.0
    assert function(module.P(1.5)) == 6
    if isinstance(function, ag.Program):
        assert function.map(module.P([1.0, 2.0])).tolist() == [4, 8]
        module.k = 5.0
        assert function.map(module.P([1.0, 2.0])).tolist() == [5, 10]
