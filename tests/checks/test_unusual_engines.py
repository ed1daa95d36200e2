"""Engines that are right, in classes that are unusual: none is accused, and each can be drawn."""

import re
from html import unescape

import pytest

import autograd as ag

IMPORTS = """import collections, copy, dataclasses, fractions, math, numbers, types
import numpy as np
"""
FIELDS = {
    "closures": ("data", "grad", "_backward", "_prev", "_op", "label"),
    "stored": ("data", "grad", "parents", "local_grads", "label"),
}
BY_IDENTITY = "__hash__ = object.__hash__\n__eq__ = lambda a, b: a is b\n"
NEW = "def __new__(cls, data, *args, **options): return super().__new__(cls, data)\n"
TABLE = """
def __new__(cls, *args, **options):
    node = object.__new__(cls)
    object.__setattr__(node, "_data", {})
    return node
def __setattr__(self, name, x): self._data[name] = x
"""
# These edits make an engine that never hashes or compares its nodes.
BY_ID = "node not in", "id(node) not in", "add(node)", "add(id(node))", "set(_ch", "tuple(_ch"


def wrapped(data, grad="0.0"):
    """Edits that keep each node's numbers in another type."""
    return (
        *("self.data = data\n", f"self.data = {data}\n", "self.grad = 0.0", f"self.grad = {grad}"),
        *("= data, 0.0,", f"= {data}, {grad},"),
    )


def property_over(name, getter="self.kept_{0}", setter="self.kept_{0} = x"):
    hidden = name.strip("_")[::-1]
    return (
        f"@property\ndef {name}(self): return {getter.format(hidden)}\n"
        f"@{name}.setter\ndef {name}(self, x): {setter.format(hidden)}\n"
    )


# Each kind has its bases, what is added to the class's body, and edits of the engine's text.
KINDS = {
    "a float": ("float", NEW + BY_IDENTITY),
    "a float with no .data": (
        "float",
        NEW + BY_IDENTITY,
        *("self.data = data\n", "pass\n", "self.data, self.grad, self.label = data,"),
        *("self.grad, self.label =", ".data", ".real"),
    ),
    "a float that compares as one": ("float", NEW, *BY_ID),
    "an int": ("int", NEW + BY_IDENTITY),
    "a Fraction": ("fractions.Fraction", NEW + BY_IDENTITY),
    "a NumPy scalar": ("np.float64", NEW + BY_IDENTITY + "data = None"),
    "a list": ("list", BY_IDENTITY),
    "a dict": (
        "dict",
        BY_IDENTITY + "__getattr__, __setattr__ = dict.__getitem__, dict.__setitem__",
    ),
    "__getattr__ raises KeyError": ("", "def __getattr__(self, name): return {}[name]"),
    "__getattr__ over a dict": ("", TABLE + "def __getattr__(self, x): return self._data[x]"),
    "__getattr__ over a dict, with slots and other names": (
        "",
        TABLE + "__slots__ = ('_data',)\ndef __getattr__(self, x): return self._data.get(x)",
        *(".data", ".value", ".grad", ".adjoint"),
    ),
    "__getattr__ gives 0": ("", "def __getattr__(self, name): return 0.0", ".data", ".val"),
    "__getattr__ gives any method": (
        "",
        "def __getattr__(self, name): return lambda: {'tanh': Value.squash}[name](self)",
        *("def tanh", "def squash"),
    ),
    "__getattr__ asks the data": (
        "",
        "def __getattr__(self, name): return getattr(np.float64(self.value), name)",
        *(".data", ".value"),
    ),
    "a proxy": (
        "",
        TABLE.replace("{}", "types.SimpleNamespace()").replace(
            "self._data[name] = x", "setattr(self._data, name, x)"
        )
        + "def __getattr__(self, name): return getattr(self._data, name)",
    ),
    "slots": ("", "__slots__ = (*FIELDS, 'value', '__weakref__')"),
    "properties": ("", "PROPERTIES"),
    "a property that fails": ("", "name = inputs = gradient = property(lambda self: 1 / 0)"),
    "a method named as a gradient": ("", "def grad(self, x): return x.adj", ".grad", ".adj"),
    "a dataclass": (
        "",
        "data: float\ngrad: float",
        "class V",
        "@dataclasses.dataclass\nclass V",
        *BY_ID,
    ),
    "== makes a node": ("", "def __eq__(self, other): return Value(0.0)", *BY_ID),
    "nothing may be asked": (
        "",
        "def __bool__(self, *args): raise RuntimeError\n"
        "__eq__ = __ne__ = __hash__ = __len__ = __iter__ = __lt__ = __float__ = __bool__\n"
        "__repr__ = __getitem__ = __contains__ = __call__ = __array__ = __copy__ = __bool__",
        *BY_ID,
    ),
    "empty and false": ("", "def __len__(self): return 0\ndef __iter__(self): return iter(())"),
    "an iterator": ("", "def __iter__(self): return self\ndef __next__(self): raise StopIteration"),
    "registered as a number": (
        "",
        "def __float__(self): return self.data",
        *("class V", "@numbers.Real.register\nclass V"),
    ),
    "float64 data": (
        "",
        "",
        *wrapped("np.float64(data)"),
        "1.0 if self.data > 0 else 0.0",
        "self.data > 0",
    ),
    "float32 data": ("", "", *wrapped("np.float32(data)", "np.float32(0)")),
    "longdouble data": ("", "", *wrapped("np.longdouble(data)")),
    "arrays as data": ("", "", *wrapped("np.array(data, float)", "np.zeros(())")),
    "Fractions as data": ("", "", *wrapped("fractions.Fraction(data)", "0")),
    "parents in a deque": (
        "",
        "",
        *("set(_ch", "collections.deque(_ch", "= parents,", "= collections.deque(parents),"),
    ),
    "0 + a is a": ("", "def __radd__(self, other): return self + other if other else self"),
}


@pytest.fixture
def unusual(engine, style):
    def build(bases, body, *edits):
        source = engine.sources[style].partition("\ndef predict")[0]
        body = body.replace("FIELDS", repr(FIELDS[style]))
        body = body.replace("PROPERTIES", "".join(map(property_over, FIELDS[style])))
        for old, new in zip(edits[::2], edits[1::2]):
            source = source.replace(old, new)
        source = source.replace("class Value:", f"class Value({bases}):")
        return engine.build(IMPORTS + source + "".join(f"\n    {x}" for x in body.splitlines()))

    return build


def check(cls):
    return ag.check_engine(cls, quiet=True)


def words(drawing):
    return " ".join(unescape(re.sub("<[^>]*>", " ", drawing.svg)).split())


def neuron(cls):
    w, x, b = (cls(n, label=name) for name, n in {"w": 0.5, "x": -1.5, "b": 2.0}.items())
    y = (w * x + b).tanh() ** 3 * w.relu()
    y.label = "y"
    return y, w


@pytest.fixture(scope="module")
def ours():
    y, w = neuron(ag.Value)
    y.backward()
    return words(ag.draw(y)), str(ag.explain(y)), str(ag.explain(y, wrt=w, mode="forward"))


@pytest.mark.parametrize("kind", KINDS)
def test_it_passes_and_is_shown_as_our_values_are(unusual, kind, ours):
    cls = unusual(*KINDS[kind])
    report = check(cls)
    assert report.complete, report
    y, w = neuron(cls)
    y.backward()
    picture, walk = words(ag.draw([y])), str(ag.explain(y))
    assert (picture, walk, str(ag.explain(y, wrt=w, mode="forward"))) == ours
    assert words(ag.draw(y)) == picture  # Neither has changed a gradient.


@pytest.mark.parametrize("kind", KINDS)
def test_a_mistake_in_it_is_still_named_even_with_no_backward(unusual, kind):
    cls = unusual(*KINDS[kind], "(1 - ", "(1 + ")
    for _ in "with backward", "without":
        finding = check(cls).finding
        assert (finding.expression, finding.mistake) == ("y = a.tanh()", "a wrong formula")
        cls.backward = None


def test_what_a_float_has_only_inherited_is_to_do(unusual):
    cls = unusual(*KINDS["a float"])
    del cls.__rsub__, cls.__rtruediv__
    report = check(cls)
    assert report and report.to_do == ["__rsub__", "__rtruediv__"]


def test_a_float_with_no_constructor_of_its_own():
    class Value(float):
        grad, edges = 0.0, ()

        def __mul__(self, other):
            out = Value(float(self) * float(other))
            out.edges = (self, float(other)), (other, float(self))
            return out

        def __add__(self, other):
            out = Value(float(self) + float(other))
            out.edges = (self, 1.0), (other, 1.0)
            return out

        def backward(self, upstream=1.0):
            self.grad += upstream
            for parent, local in self.edges:
                if isinstance(parent, Value):
                    parent.backward(upstream * local)

    report = check(Value)
    assert report and [stage.to_do for stage in report.stages[:5]] == [[]] * 5
    x = Value(3.0)
    assert ag.explain(x * x + x)[-1].total == 7


FROZEN = """
@dataclasses.dataclass(frozen=True, eq=False)
class Value:
    data: float
    parents: tuple = ()
    rules: list = dataclasses.field(default_factory=list)
    grad: float = 0.0

    def __mul__(self, other):
        out = Value(self.data * other.data, (self, other))

        def send():
            object.__setattr__(self, "grad", self.grad + other.data * out.grad)
            object.__setattr__(other, "grad", other.grad + self.data * out.grad)

        object.__setattr__(out, "_backward", send)
        return out
"""
READ_ONLY = """
class Value:
    grad = property(lambda self: self.cell[0])

    def __init__(self, data, parents=(), local_grads=()):
        self.data, self.cell, self.parents, self.local_grads = data, [0.0], parents, local_grads

    def __mul__(self, other):
        return Value(self.data * other.data, (self, other), (other.data, self.data))
"""
NO_SETATTR = """
class Value:
    def __init__(self, data, parents=()):
        self.fields = {"data": data, "grad": 0.0, "parents": parents, "_backward": lambda: None}

    def __getattr__(self, name):
        return self.fields[name]

    def __mul__(self, other):
        out = Value(self.data * other.data, (self, other))

        def send():
            self.fields["grad"] += other.data * out.grad
            other.fields["grad"] += self.data * out.grad

        out.fields["_backward"] = send
        return out
"""
OWN_BACKWARD = """
class Value:
    def __init__(self, data, parents=(), send=lambda upstream: None):
        self.data, self.grad, self.parents = data, 0.0, parents

        def backward(upstream=1.0):
            self.grad += upstream
            send(upstream)

        self.backward = backward

    def __mul__(self, other):
        send = lambda g: (self.backward(g * other.data), other.backward(g * self.data))
        return Value(self.data * other.data, (self, other), send)
"""


@pytest.mark.parametrize("source", [FROZEN, READ_ONLY, NO_SETATTR, OWN_BACKWARD])
def test_gradients_that_are_written_in_a_way_of_the_classs_own(engine, source):
    cls = engine.build(IMPORTS + source)
    assert check(cls), check(cls)
    a, b = cls(3.0), cls(4.0)
    y = a * b * a
    before = repr(vars(a))
    walk = ag.explain(y, wrt=a)
    assert walk[-1].total == 24 and "wrong" not in str(walk)
    assert repr(vars(a)) == before
    if source is not READ_ONLY:
        assert not check(
            engine.build(
                IMPORTS + source.replace("other.data * out", "out").replace("g * other.data", "g")
            )
        )


SIGNS = {"add": "+", "sub": "-", "mul": "*", "truediv": "/", "pow": "**"}


@pytest.mark.parametrize("name", SIGNS)
def test_in_place_operators(unusual, name):
    sign = SIGNS[name]

    def report(*lines):
        return check(unusual("", f"def __i{name}__(self, other): " + "; ".join(lines)))

    assert report(f"return self {sign} other").complete
    assert report("return NotImplemented").complete
    assert report("raise RuntimeError('no op works in place')").complete
    lost = report(f"self.data {sign}= getattr(other, 'data', other)", "return self").finding
    assert lost.mistake == "an in-place operator that loses the graph"
    assert lost.expression.startswith(f"y = a * c; y {sign}= ")
    assert report(f"self {sign} other").finding.mistake == "a result that is no node"
    assert report(f"return -(self {sign} other)").finding.mistake == "a wrong forward value"


def test_an_in_place_operator_may_change_its_node_if_the_old_one_lives_on(engine):
    def change(self, old, other):
        vars(self).update(vars(old + other))
        return self

    cls = engine("stored")
    cls.__iadd__ = lambda self, b: change(self, cls(self.data, self.parents, self.local_grads), b)
    assert check(cls).complete
    cls.__iadd__ = lambda self, b: change(self, self, b)
    report = check(cls)
    assert report.finding.mistake == "an in-place operator that loses the graph"
    assert "a.grad is 0, and should be 5" in str(report) and report.drawing.svg


class Perceptron:
    def __init__(self, cls):
        self.w, self.b = [cls(0.5), cls(-0.25)], cls(0.125)

    def __call__(self, xs):
        return sum((w * x for w, x in zip(self.w, xs)), self.b).tanh()

    def parameters(self):
        return [*self.w, self.b]


@pytest.mark.parametrize("kind", ["a Fraction", "a dict", "__getattr__ over a dict"])
def test_a_model_is_drawn_though_its_nodes_cannot_be_copied(unusual, kind):
    pictures = [words(ag.draw(Perceptron(cls))) for cls in (unusual(*KINDS[kind]), ag.Value)]
    assert pictures[0] == pictures[1] and "−0.25" in pictures[0]
