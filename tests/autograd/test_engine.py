import copy
import gc
import math
import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value


def test_a_node_shows_how_it_was_made():
    x, y = Value(2, label="x"), Value(5)
    assert (x.op, x.parents, x.local_grads, x.grad, x.label, y.label) == ("", (), (), 0, "x", "")
    for node, op, parents, local_grads in [
        (x + y, "add", (x, y), (1, 1)),
        (x * y, "mul", (x, y), (5, 2)),
        (3 - x, "sub", (3, x), (1, -1)),
        (x / 4, "div", (x, 4), (0.25, -0.125)),
        (x**3, "pow", (x, 3), (12, 8 * np.log(2))),
        (-x, "neg", (x,), (-1,)),
        (ag.maximum(x, y), "maximum", (x, y), (0, 1)),
        (ag.dot([x, 3], [y, x]), "dot", (x, 3, y, x), (5, 2, 2, 3)),
    ]:
        assert (node.op, node.parents, node.local_grads) == (op, parents, local_grads)


@pytest.mark.parametrize("upstream", [3, 3.0, np.float32(3), Value(3)], ids=type)
def test_upstream_scales_the_gradient(upstream):
    x = Value(0.1)
    (x * x).backward(upstream)
    assert type(x.grad) is float
    assert x.grad == 3 * 0.2


def test_outputs_that_share_a_node_each_count_once():
    x = Value(3)
    shared = x * x
    (shared * 2).backward()
    (shared * 5).backward()
    assert (x.grad, shared.grad) == (42, 5)


def test_a_leaf_is_its_own_output():
    x = Value(3)
    x.backward()
    x.backward(2)
    assert x.grad == 3


def test_detach_stops_the_gradient():
    x = Value(3)
    (x * (x * x).detach()).backward()
    assert x.grad == 9


@pytest.mark.parametrize("kind", [int, np.int64, np.float32, np.float64])
def test_data_may_be_overwritten_with_any_real(kind):
    a, b = Value(0), Value(0)
    a.data, b.data = kind(1), kind(3)
    results = [a + b, a * b, a / b, b**-1, 1 / b, -b, a * 0.1, a * Value(0.1), ag.dot([a], [0.1])]
    assert [y.data for y in results] == [4, 3, 1 / 3, 1 / 3, 1 / 3, -3, 0.1, 0.1, 0.1]
    assert {type(y.data) for y in results} == {float}
    results[7].backward(0.3)
    assert (type(a.grad), a.grad) == (float, 0.3 * 0.1)


def test_a_million_node_chain():
    x = Value(1.0)
    total = sum([x] * 1_000_000)
    total.backward()
    assert (repr(total), x.grad) == ("Value(data=1000000.0, grad=1.0)", 1_000_000)
    references = sys.getrefcount(x)
    del total  # freed at once, without overflowing the C stack
    assert references - sys.getrefcount(x) == 1_000_000


@pytest.mark.parametrize("link", [lambda y, x: y + x, lambda y, x: ag.dot([y, x], [1, 1])])
def test_a_long_chain_is_copied_and_differentiated(link):
    def chain(x):
        y = x * x
        for _ in range(20_000):
            y = link(y, x)
        return y

    x = Value(1.0)
    twin_y, twin_x = copy.deepcopy((chain(x), x))
    twin_y.backward()
    assert (twin_x.grad, x.grad) == (20_002, 0)
    assert ag.value_and_grad(ag.grad(chain))(1.0) == (20_002, 2)


def test_shared_nodes_are_visited_once():
    x = y = Value(1.0)
    for _ in range(500):
        y = y + y
    y.backward()
    assert x.grad == 2.0**500


def test_a_graph_has_no_cycles_to_collect():
    model = nn.MLP(2, [3, 1], seed=0)
    gc.collect()
    (model([1.0, Value(2.0)]).tanh() ** 2).backward()
    assert gc.collect() == 0


def interrupted(function, at):
    """Call `function`, with Ctrl-C before its `at`-th line. False if it has fewer lines."""
    lines = iter(range(at))

    def trace(frame, event, arg):
        if event == "line" and next(lines, None) is None:
            raise KeyboardInterrupt
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        function()
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(previous)
    return False


def test_ctrl_c_anywhere_in_backward_leaves_the_next_call_right():
    model, x = nn.MLP(2, [2, 1], activation="tanh", seed=0), Value(0.5)
    shared = x * x
    loss = model([shared, x]) * shared + ag.logsumexp([x, shared, model([1.0, 2.0])])
    leaves = [x, *model.parameters()]

    def grads_after(*calls):
        for leaf in leaves:
            leaf.grad = 0.25
        finished = [call() for call in calls]
        return finished[0], [leaf.grad for leaf in leaves]

    _, expected = grads_after(loss.backward)
    for line in range(10_000):
        stopped, grads = grads_after(partial(interrupted, loss.backward, line), loss.backward)
        if not stopped:
            break
        assert grads == expected, line
    assert 100 < line < 9_999


def test_threads_build_their_own_graphs(in_threads):
    def job(k):
        for _ in range(20):
            x = Value(k)
            with ag.no_grad():
                assert not sum(x * i for i in range(50)).parents
            sum(x * x * i for i in range(50)).backward()
            assert x.grad == 2 * k * 1225
            assert ag.grad(ag.grad(lambda x: k * x**3))(1.0) == 6 * k
            assert type(ag.grad(ag.sin)(0.0)) is float

    in_threads(*(partial(job, k) for k in range(1, 5)))


def test_threads_share_a_model_under_grad(in_threads):
    model = nn.MLP(2, [4, 1], activation="tanh", seed=0)

    @ag.no_grad()
    def job(k):
        return [ag.grad(model)([k, i / 10]).tolist() for i in range(20)]

    assert in_threads(*(partial(job, k) for k in range(4))) == [job(k) for k in range(4)]


def test_a_node_holds_two_tuples():
    x = Value(-2.0)
    for node in x, x + 1, 2 * x, x**2, x**3, x**0.5, x.tanh(), x.relu(), ag.dot([x, 1], [2, x]):
        assert type(node.parents) is type(node.local_grads) is tuple
        assert len(node.parents) == len(node.local_grads)


@pytest.mark.parametrize("x", [-3.0, -1e-200, 0.0, 0.7, 1e200, math.inf, math.nan])
@pytest.mark.parametrize("n", [-2, -1.5, 0, 0.5, 1, 2, 2.0, 3, 2.5])
def test_a_constant_exponent_gives_what_a_value_does(x, n):
    quick, general = Value(x) ** n, Value(x) ** Value(n)
    np.testing.assert_equal(quick.data, general.data)
    edges = 1 if x == 0 and n < 0 else 2  # inf has no derivative by its exponent
    np.testing.assert_equal(quick.local_grads[:edges], general.local_grads[:edges])


def test_a_copy_of_a_cut_edge_is_cut():
    x = Value(0.0)
    twin_x, twin_y = copy.deepcopy((x, (x.sqrt() - 1).relu() + x))
    twin_y.backward()
    assert twin_x.grad == 1


def test_pickled_gradients_are_plain_floats():
    hidden = Value(-1.0) * 2
    closed = hidden.relu()
    closed.backward()
    stored = pickle.dumps([hidden.grad, *closed.local_grads])
    assert b"autograd" not in stored and pickle.loads(stored) == [0, 0]


def test_edges_that_are_assigned_to_a_leaf_are_followed():
    def triple(x):
        out = Value(3 * x.data)
        out.parents, out.local_grads = (x,), (3.0,)
        return out

    x = Value(2.0)
    triple(x * x).backward()
    assert x.grad == ag.grad(lambda x: triple(x * x))(2.0) == 12


@pytest.mark.parametrize("count", [3, 300])
def test_edges_that_are_worked_out_late_read_as_tuples(count):
    neuron, x = nn.Neuron(count, nonlin=False, seed=0), Value(2.0)
    scaled = ag.jit(lambda x: x * neuron([1.0] * count))
    out = [scaled(x) for _ in range(8)][-1]
    parents, grads = (x, *neuron.parameters()), (neuron([1.0] * count).data, *[2.0] * (count + 1))
    assert out.op != "mul"  # it ran natively
    assert out.parents == parents and list(reversed(out.parents)) == list(parents)[::-1]
    assert (len(out.parents), out.parents[0], repr(out.parents)) == (count + 2, x, repr(parents))
    assert out.local_grads == pytest.approx(grads) and out.local_grads[1:] == grads[1:]
    twin_x, twin = copy.deepcopy((x, out))
    twin.backward()
    assert (x.grad, twin_x.grad) == (0, pytest.approx(grads[0]))


def test_grad_leaves_the_gradient_of_a_node_from_outside():
    h = Value(3.0) * 2
    (h * 5).backward()
    assert ag.grad(lambda x: x * h)(1.0).data == 6 and h.grad == 5


@pytest.mark.parametrize(("setup", "expected"), [("pass", 30_000), ("gc.set_threshold(50)", 50)])
def test_the_collector_runs_less_often_unless_the_program_has_chosen(setup, expected):
    code = f"import gc; {setup}; import autograd; print(gc.get_threshold()[0], gc.isenabled())"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [
        b"%d" % expected,
        b"True",
    ]
