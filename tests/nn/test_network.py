"""The engine's deltas and gradients against the textbook's closed forms."""

import copy
import math
import pickle
import random
from itertools import pairwise

import numpy as np
import pytest

import autograd as ag
import nn
from autograd.core.graph import topological_order

XOR_X, XOR_Y = [[0, 0], [0, 1], [1, 0], [1, 1]], [[0], [1], [1], [0]]


def skip_net(seed=0):
    edges = [("x1", "h"), ("x2", "h"), ("h", "o"), ("x1", "o"), ("x2", "o")]
    return nn.Network(inputs=["x1", "x2"], outputs=["o"], edges=edges, seed=seed)


def random_net(rng):
    """Nodes 0 to 2 are inputs. Output 8 also feeds output 9, and the edges come in any order."""
    edges = {(i, j) for j in range(3, 10) for i in rng.sample(range(j), 3)}
    edges |= {(i, rng.randrange(i + 1, 10)) for i in range(3, 9)}
    net = nn.Network([0, 1, 2], [9, 8], rng.sample(sorted(edges), len(edges)), seed=rng)
    for name in range(3, 10):
        net[name].bias = rng.uniform(-1, 1)
    return net


def backpropagate_by_hand(net, inputs, target, alpha):
    """The algorithm as a student writes it, with only the public names."""
    for node, x in zip(net.input_nodes, inputs):
        node.output = x
    perceptrons = [node for node in net.all_nodes if node.back_nodes]
    for j in perceptrons:
        total = j.bias + sum(net.w[i, j] * i.output for i in j.back_nodes)
        j.output = 1 / (1 + math.exp(-total))
    miss = {j: j.output - t for j, t in zip(net.output_nodes, target)}
    delta = {}
    for j in reversed(perceptrons):
        blame = miss.get(j, 0) + sum(delta[f] * net.w[j, f] for f in j.front_nodes)
        delta[j] = j.output * (1 - j.output) * blame
    gradient = {(i, j): delta[j] * i.output for j in perceptrons for i in j.back_nodes}
    for edge, g in gradient.items():
        net.w[edge] -= alpha * g
    for j in perceptrons:
        j.bias -= alpha * delta[j]
    return sum(m * m for m in miss.values()) / 2, delta, gradient


def weights_of(net):
    return [p.data for p in net.parameters()]


@pytest.mark.parametrize("seed", range(10))
def test_backpropagate_matches_the_closed_forms_on_any_acyclic_graph(seed):
    rng = random.Random(seed)
    net = random_net(rng)
    twin = copy.deepcopy(net)
    for _ in range(3):
        inputs, target = [rng.uniform(-2, 2) for _ in range(3)], [rng.random(), rng.random()]
        result = net.backpropagate(inputs, target, alpha=0.7)
        error, delta, gradient = backpropagate_by_hand(twin, inputs, target, alpha=0.7)
        assert result.error == pytest.approx(error, rel=1e-12)
        assert (len(result.delta), len(result.gradient)) == (len(delta), len(gradient))
        for node in delta:
            assert result.delta[node] == net[node].delta == pytest.approx(delta[node], abs=1e-14)
            assert net[node].output == pytest.approx(node.output, rel=1e-13)
        for edge in gradient:
            assert result.gradient[edge] == pytest.approx(gradient[edge], abs=1e-14)
        assert result.outputs == [net[9].output, net[8].output]
        assert weights_of(net) == pytest.approx(weights_of(twin), abs=1e-13)


def test_plain_numbers_go_in_and_come_out():
    net = skip_net()
    net.w["h", "o"], net["h"].bias = np.float32(0.5), 1
    assert (net.w[net["h"], net["o"]], net["h"].bias) == (0.5, 1.0)
    outputs = net.feed(np.array([3, 0]))
    assert (net["x1"].output, outputs) == (3.0, [net["o"].output])
    result = net.backpropagate([1, 0], 1, alpha=0.5)
    numbers = [*outputs, net["h"].bias, result.error, result.delta["h"], *net.w.values()]
    assert {type(x) for x in numbers} == {float}
    with pytest.raises(TypeError, match="real number"):
        net.w["h", "o"] = "0.5"


def test_nodes_know_their_neighbours():
    net = skip_net()
    x1, x2, h, o = net.all_nodes
    assert (h.back_nodes, h.front_nodes) == ([x1, x2], [o])
    assert (x1.back_nodes, x1.front_nodes, net.output_nodes) == ([], [h, o], [o])
    assert list(net) == net.all_nodes and "h" in net and "z" not in net


def test_backpropagate_ignores_grads_and_no_grad():
    net, twin = skip_net(), skip_net()
    for p in net.parameters():
        p.grad = 5.0
    with ag.no_grad():
        result = net.backpropagate([1, 1], [0], alpha=1)
    assert result == twin.backpropagate([1, 1], [0], alpha=1)
    assert weights_of(net) == weights_of(twin) != weights_of(skip_net())
    assert {p.grad for p in net.parameters()} == {5.0}


def test_from_sizes_is_a_sigmoid_mlp():
    net = nn.Network.from_sizes([3, 4, 2, 2], seed=1)
    mlp = nn.MLP(3, [4, 2, 2], activation="sigmoid", output="sigmoid")
    mlp.load_state_dict(net.state_dict())
    assert net.feed([1, -2, 0.5]) == pytest.approx([v.data for v in mlp([1, -2, 0.5])], rel=1e-14)
    assert weights_of(net) == weights_of(mlp)
    assert [node.name for node in net["o2"].back_nodes] == ["h5", "h6"]


def test_the_delta_rule_learns_xor():
    net = skip_net(seed=1)
    for _ in range(800):
        for x, t in zip(XOR_X, XOR_Y):
            net.backpropagate(x, t, alpha=3)
    assert [[round(net.feed(x)[0])] for x in XOR_X] == XOR_Y


def test_fit_with_one_sample_a_batch_is_the_delta_rule():
    net, twin = skip_net(), skip_net()
    optimizer = nn.SGD(net.parameters(), lr=0.5)
    options = {"epochs": 5, "batch_size": 1, "shuffle": False, "progress": False}
    nn.fit(net, XOR_X, XOR_Y, loss=nn.sse, optimizer=optimizer, **options)
    for x, t in [*zip(XOR_X, XOR_Y)] * 5:
        twin.backpropagate(x, t, alpha=0.5)
    assert weights_of(net) == pytest.approx(weights_of(twin), abs=1e-12)
    assert nn.predict(net, XOR_X) == pytest.approx(np.array([twin.feed(x) for x in XOR_X]))
    assert net["h"].output is None


def test_error_is_a_labelled_graph_with_the_same_numbers():
    net = skip_net()
    result = net.backpropagate([1, 0.5], [1], alpha=0)
    error = net.error([1, 0.5], [1])
    error.backward()
    by_label = {node.label: node for node in topological_order([error])}
    assert by_label["E"].data == result.error
    assert by_label["x2"].data == 0.5
    assert by_label["s[h]"].grad == result.delta["h"]
    assert by_label["w[x2,h]"].grad == result.gradient["x2", "h"]
    assert "w[x2,h]" in "\n".join(map(str, ag.explain(error)))


def test_a_long_chain_runs_and_pickles():
    net = nn.Network([0], [3000], pairwise(range(3001)), seed=0)
    twin = pickle.loads(pickle.dumps(net))
    assert twin.backpropagate([1], [0], 1).error == net.backpropagate([1], [0], 0).error
    assert twin[3000].bias != net[3000].bias == 0


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("xa ab ba bo", "cycle: 'a' -> 'b' -> 'a'"),
        ("xo oo", "cycle: 'o' -> 'o'"),
        ("xh zh ho", "unknown node 'z'"),
        ("xh hz", "no edge leads to output 'o'.*unknown node 'z'"),
        ("xo yx", "leads into input 'x'"),
        ("xo xo", r"\('x', 'o'\) is given twice"),
        ("xho", "an edge is a pair"),
    ],
)
def test_bad_wiring_is_named(edges, message):
    with pytest.raises(ValueError, match=message):
        nn.Network(["x", "y"], ["o"], map(tuple, edges.split()))


def test_bad_names_and_sizes():
    with pytest.raises(ValueError, match="'x' is given twice"):
        nn.Network(["x"], ["x"], [])
    with pytest.raises(ValueError, match="1 names two nodes"):
        nn.Network([1], ["1"], [(1, "1")])
    with pytest.raises(TypeError, match="list of names"):
        nn.Network("x1", ["o"], [("x1", "o")])
    with pytest.raises(ValueError, match="at least 1"):
        nn.Network.from_sizes([2, 0, 1])
    with pytest.raises(ValueError, match="inputs and outputs"):
        nn.Network.from_sizes([2])


def test_a_dead_end_warns_and_gets_no_blame():
    with pytest.warns(UserWarning, match="'oo' feeds nothing") as caught:
        net = nn.Network(["x"], ["o"], [("x", "o"), ("x", "oo")])
    assert caught[0].filename == __file__
    result = net.backpropagate([1], [1], alpha=1)
    assert result.delta["oo"] == result.gradient["x", "oo"] == 0


def test_unknown_keys_are_named():
    net = skip_net()
    with pytest.raises(KeyError, match="no node 'z'"):
        net["z"]
    with pytest.raises(KeyError, match=r"no edge \(.*o.*h.*\)"):
        net.w["o", "h"] = 1
    with pytest.raises(ValueError, match="'x1' is an input"):
        net["x1"].bias = 1


@pytest.mark.parametrize(
    ("inputs", "target", "alpha", "kind", "message"),
    [
        ([1], [1], 1, ValueError, "takes 2 inputs, got 1"),
        ([1, 0], [1, 0], 1, ValueError, r"1 output\(s\), got 2"),
        ([1, math.nan], [1], 1, ValueError, r"inputs\[1\] is nan"),
        ([1, 0], [math.inf], 1, ValueError, r"target\[0\] is inf"),
        ([1, "0"], [1], 1, TypeError, "real number"),
        ([1, 0], [1], -1, ValueError, "alpha"),
        ([1, 0], [1e150], 1e300, FloatingPointError, "nothing was changed"),
    ],
)
def test_bad_input_changes_no_weight(inputs, target, alpha, kind, message):
    net = skip_net()
    with pytest.raises(kind, match=message):
        net.backpropagate(inputs, target, alpha)
    assert weights_of(net) == weights_of(skip_net())
