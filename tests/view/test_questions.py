"""Each question follows from what is given and from earlier answers, by its printed formula."""

import random
import re
from itertools import product

import numpy as np
import pytest

import autograd as ag
import nn
from autograd import Value
from autograd.view.grids import Grid

OPS = [ag.add, ag.sub, ag.mul, ag.mul, ag.div, ag.sigmoid, ag.tanh, ag.sin, ag.relu, ag.maximum]


def data(x):
    if isinstance(x, Grid):
        return np.array([[cell.value for cell in row] for row in x.cells])
    return x.quantity.value


def work_through(walk, solve):
    """Answer every question, knowing only the facts and the answers so far. Returns those."""
    board, known, shares, given = walk._board, {}, {}, set()

    def learn(name, value):
        known[name] = value
        for (i, j), entry in np.ndenumerate(value) if np.ndim(value) else ():
            known[f"{name}[{i + 1},{j + 1}]"] = entry

    for fact in board.facts:
        learn(name := board.write(fact.name), data(fact.value))
        given.add(name)
    for question in board.questions:
        name, equation, where = map(board.write, (question.name, question.symbols, question.where))
        assert "…" not in equation + where
        assert question.phase == "update" or name not in given, "an answer was shown early"
        given.update(board.write(x.name) for x in question.givens)
        if "(from " in equation:
            found = sum(shares[name])
            assert equation.count("(from ") == len(shares[name])
        else:
            found = solve(equation, where, known)
        assert found == pytest.approx(data(question.answer), rel=1e-7, abs=1e-12), equation
        if " += " in equation:
            shares.setdefault(name, []).append(found)
        if question.phase != "update":
            learn(name, found)
        if entry := re.fullmatch(r"(.+)\[(\d),(\d)\]", name):  # a matrix that goes entry by entry
            whole = known.setdefault(entry[1], np.zeros((0, 0)))
            i, j = int(entry[2]), int(entry[3])
            whole = np.pad(whole, [(0, max(i - len(whole), 0)), (0, max(j - whole.shape[1], 0))])
            whole[i - 1, j - 1] = found
            known[entry[1]] = whole
    return known


# By op, a loss is a formula like any other, so a few seeds will do.
@pytest.mark.parametrize(
    ("detail", "seed"), [*product(["neuron", "layer"], range(14)), *product(["op"], (3, 6, 8, 10))]
)
def test_a_networks_questions_lead_to_its_gradients(seed, detail, random_loss, solve):
    model, loss = random_loss(seed)
    if detail == "layer":  # whose entries are then called by their places
        for parameter in model.parameters():
            parameter.label = ""
    walk = ag.explain(loss(), detail=detail, lr=0.5, digits=15)
    work_through(walk, solve)
    asked = [
        x for q in walk._board.questions if q.phase == "update" for x in np.ravel(data(q.answer))
    ]
    loss().backward()
    assert sorted(asked) == pytest.approx(sorted(p.data - 0.5 * p.grad for p in model.parameters()))
    assert {walk._board.write(x.name) for q in walk._board.questions for x in q.givens} <= {"rest"}


@pytest.mark.parametrize("seed", range(20))
def test_a_formulas_questions_lead_to_its_gradients(seed, random_graph, solve):
    y, leaves = random_graph(seed, random.Random(seed).randint(3, 14), OPS)
    y = y + ag.dot(leaves, leaves[::-1])
    y.backward()
    if not np.isfinite([y.data, *(leaf.grad for leaf in leaves)]).all():
        pytest.skip("this formula divides by zero")
    known = work_through(ag.explain(y, lr=0.1, digits=15), solve)
    assert [known[f"{x.label}.grad"] for x in leaves] == pytest.approx([x.grad for x in leaves])
    known = work_through(ag.explain(y, mode="forward", wrt=leaves[0], digits=15), solve)
    assert known["dout/da"] == pytest.approx(leaves[0].grad)


@pytest.mark.parametrize("seed", range(8, 14))
def test_skip_edges_have_their_formulas(seed, random_network, solve):
    work_through(ag.explain(random_network(seed)[1], detail="neuron", lr=0.5, digits=15), solve)


def layer(inputs, outputs, activation="tanh"):
    return nn.Layer(inputs, outputs, activation=activation, seed=inputs + outputs)


def residual(first, last):
    h = first([1, 2])
    return nn.mse(last([a + b for a, b in zip(h, layer(3, 3)(h))]), [0, 1])


def normalised(first, last):
    h = first([1, 2])
    mean = sum(h) / 3
    deviation = (sum((x - mean) ** 2 for x in h) / 3).sqrt()
    return nn.cross_entropy(last([(x - mean) / deviation for x in h]), 0)


def centred_on_the_batch(first, last):
    rows = first([1, 2]), first([0.5, -1])
    means = [(a + b) / 2 for a, b in zip(*rows)]
    return sum(nn.mse(last([h - m for h, m in zip(row, means)]), [0, 1]) for row in rows)


def logistic_by_hand(first, last):
    p = last(first([1, 2]))[0].sigmoid()
    return -(0.9 * p.log() + 0.1 * (1 - p).log())


UNUSUAL = [
    residual,
    normalised,
    centred_on_the_batch,
    logistic_by_hand,
    lambda f, g: (nn.mse(g(f([1, 2])), [0, 1]) + nn.mse(g(f([2, 1])), [1, 1])).sqrt(),
    lambda f, g: nn.cross_entropy([z / ag.Parameter(2) for z in g(f([1, 2]))], 1),
    lambda f, g: nn.cross_entropy(g(f([2 * ag.Parameter(0.3), 1])), 1),
    lambda f, g: sum(p * p.log() for p in nn.softmax(g(f([1, 2])))),
    lambda f, g: -nn.softmax([g(f([1, 2]))[0], 0.0])[0].log(),
    lambda f, g: nn.softmax(g(f([1, 2])))[1],
    lambda f, g: g(f([1, 2]))[0],
]


@pytest.mark.parametrize("detail", ["neuron", "layer"])
@pytest.mark.parametrize("build", UNUSUAL)
def test_an_unusual_network_has_its_formulas_too(build, detail, solve):
    output = build(layer(2, 3), layer(3, 2, "linear"))
    assert work_through(ag.explain(output, 2.0, detail=detail, lr=0.1, digits=15), solve)


def test_a_cross_entropy_that_is_written_out_has_p_minus_y():
    logistic = logistic_by_hand(layer(2, 3), layer(3, 2, "linear"))
    assert "δ[o1] = o1 − y[o1]" in [s.symbols for s in ag.explain(logistic, detail="neuron")]
    assert "δ2 = A2 − Y" in [s.symbols for s in ag.explain(logistic, detail="layer")]
    W = np.array([[ag.Parameter(0.1), ag.Parameter(0.2)], [ag.Parameter(-0.3), ag.Parameter(0.4)]])
    powers = np.exp(np.array([[1.0, 2.0], [0.5, -1.0]]) @ W)
    loss = -np.sum(np.eye(2) * np.log(powers / powers.sum(1, keepdims=True))) / 2
    assert "δ1 = 0.5 × (P − Y)" in [s.symbols for s in ag.explain(loss, detail="layer")]


def test_a_confident_mistake_shows_the_digits_that_its_loss_needs(solve):
    loss = nn.binary_cross_entropy_with_logits(ag.dot([ag.Parameter(6)], [2]), 0)
    step = ag.explain(loss, detail="neuron")[2]
    assert solve(f"out = {step.working}") == pytest.approx(loss.data, rel=1e-3)


def test_a_recurrent_weight_gets_one_step_with_a_term_for_each_use(solve):
    w, u, h = ag.Parameter(0.5, "w"), ag.Parameter(-0.8, "u"), 0.1
    for x in 1, 2, -1:
        h = (w * x + u * h).tanh()
    walk = ag.explain((h - 1) ** 2, detail="neuron", digits=15)
    work_through(walk, solve)
    [step] = (step for step in walk if step.parent is w)
    assert step.symbols.count("δ") == 3


def test_xor_a_wide_neuron_and_a_target_have_whole_formulas():
    model = nn.MLP(2, [2, 1], activation="tanh", seed=0)
    xor = sum((model([a, b]) - (a ^ b)) ** 2 for a in (0, 1) for b in (0, 1))
    wide = (nn.Neuron(9, activation="tanh", seed=0)([*range(9)]) - Value(1)) ** 2
    for loss, line in (xor, "out = (o1 − 0)^2 + rest"), (wide, "out = (o1 − t1)^2"):
        board = ag.explain(loss, detail="neuron")._board
        assert line in [board.write(question.symbols) for question in board.questions]
    assert board.write(board.questions[0].symbols).count("×") == 9


@pytest.mark.parametrize("detail", ["op", "neuron"])
def test_softmaxs_shift_gives_no_logit_away(detail):
    logits = nn.MLP(2, [3], seed=3)([1, 2])
    board = ag.explain(-nn.softmax(logits)[1].log(), detail=detail, digits=3)._board
    printed = " ".join(board.write((q.symbols, " ", q.where)) for q in board.questions)
    assert f"{max(z.data for z in logits):.3g}" not in printed


def test_softmax_and_cross_entropy_show_their_working():
    logits = nn.MLP(2, [3], seed=3)([1, 2])
    p = np.exp([z.data for z in logits]) / np.exp([z.data for z in logits]).sum()
    for loss in nn.cross_entropy(logits, 1), -nn.softmax(logits)[1].log():
        steps = {step.symbols: step for step in ag.explain(loss, detail="neuron")}
        for k in 1, 2, 3:
            share = f"p[o{k}] = exp(o{k}) ÷ (exp(o1) + exp(o2) + exp(o3))"
            assert steps[share].result == pytest.approx(p[k - 1])
            delta = steps[f"δ[o{k}] = p[o{k}] − y[o{k}]"]
            assert delta.result == pytest.approx(p[k - 1] - (k == 2))
        assert "class 1 is o2" in steps["out = −log(p[o2])"].join


def test_an_op_with_no_formula_is_given_and_not_asked(solve):
    cube = ag.primitive("cube", lambda x: x**3, lambda x, out: (3 * x**2,))
    x = Value(2, label="x")
    known = work_through(ag.explain(cube(x) * x), solve)
    assert known["x.grad"] == 32 and "v1" not in known


def test_a_sheet_is_worked_from_its_givens_as_they_are_printed():
    model = nn.MLP(2, [2, 1], activation="tanh", seed=0)
    board = ag.explain((model([1 / 3, 2]) - 2 / 3) ** 2, detail="neuron", digits=2)._board.rounded()
    assert all(data(fact.value) == float(f"{data(fact.value):.2g}") for fact in board.facts)
    [output, loss] = (data(question.answer) for question in board.questions[4:6])
    assert loss == pytest.approx((output - 0.67) ** 2, rel=1e-12)
