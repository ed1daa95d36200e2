"""Dropouts in one model draw masks of their own, and a dropped unit is gone whatever it held."""

import copy
import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd as ag
import nn

X = np.random.default_rng(0).normal(size=(40, 4))


class Block(nn.Module):
    def __init__(self):
        self.layer = nn.Layer(4, 4, activation="tanh", seed=0)
        self.drop = nn.Dropout(0.5, seed=3)

    def __call__(self, x):
        return self.drop(self.layer(x))


class Stack(nn.Module):
    def __init__(self, blocks):
        self.blocks = blocks

    def __call__(self, x):
        return [sum(column) for column in zip(*(block(x) for block in self.blocks))]


def clones(count):
    block = Block()
    return [copy.deepcopy(block) for _ in range(count)]


def assigned_later():
    model = Stack([Block()])
    model.blocks = [*model.blocks, *(copy.deepcopy(model.blocks[0]) for _ in range(2))]
    return model


def appended_later():
    model = Stack([])
    model.blocks += clones(1)
    model.blocks.extend(clones(2))
    model.zero_grad()
    return model


def appended_and_switched_on():
    model = Stack([])
    model.blocks.extend(clones(3))
    return model.train()


def used_before():
    blocks = clones(3)
    for calls, block in enumerate(blocks):  # each would repeat the next one's last mask
        for _ in range(calls):
            block.drop(np.ones(500))
    return Stack(blocks)


WAYS = {
    "deepcopy": lambda: Stack(clones(3)),
    "pickle": lambda: Stack([pickle.loads(pickle.dumps(Block())) for _ in range(3)]),
    "one seed": lambda: Stack([Block() for _ in range(3)]),
    "assigned later": assigned_later,
    "appended later": appended_later,
    "appended, then train()": appended_and_switched_on,
    "used before": used_before,
}


def masks(blocks, calls=3):
    return np.array([block.drop(np.ones(500)) for block in blocks for _ in range(calls)])


def assert_independent(rows):
    assert abs(np.corrcoef(rows) - np.eye(len(rows))).max() < 4.5 / math.sqrt(rows.shape[1])


def weights(model):
    return [p.data for p in model.parameters()]


def fit(model, parameters, kind=nn.SGD):
    optimizer = kind(parameters, 0.1)
    nn.fit(model, X, loss=nn.mse, optimizer=optimizer, batch_size=8, shuffle=False, progress=False)


@pytest.mark.parametrize("way", WAYS)
def test_clones_in_one_model_draw_independent_masks(way):
    assert_independent(masks(WAYS[way]().blocks))


def test_the_first_keeps_its_seed_and_the_rest_repeat_from_run_to_run():
    first, second = (masks(Stack(clones(3)).blocks) for _ in range(2))
    assert (first == second).all() and (first[:3] == masks([Block()])).all()


def test_clones_of_a_stack_of_clones():
    inner = Stack(clones(3))
    outer = Stack([copy.deepcopy(inner) for _ in range(3)])
    assert_independent(masks([block for stack in outer.blocks for block in stack.blocks], 1))


def test_a_copy_of_the_whole_model_resumes_alike_and_native_code_agrees_with_a_loop():
    model = Stack(clones(2))
    fit(model, model.parameters())
    twin = copy.deepcopy(model)
    fit(model, model.parameters())
    optimizer = nn.SGD(twin.parameters(), 0.1)
    for batch in X.reshape(5, 8, 4):
        twin.zero_grad()
        (sum(nn.mse(twin(x), x) for x in batch) / 8).backward()
        optimizer.step()
    assert_allclose(weights(model), weights(twin), atol=1e-13)
    assert not np.allclose(*map(weights, model.blocks))  # equal masks would keep them equal


def test_clones_that_only_a_function_joins_train_apart():
    a, b = clones(2)
    fit(lambda x: [p + q for p, q in zip(a(x), b(x))], a.parameters() + b.parameters())
    assert not np.allclose(weights(a), weights(b))


@pytest.mark.parametrize("special", [math.inf, -math.inf, math.nan])
@pytest.mark.parametrize("kind", [list, np.array, lambda xs: [*map(ag.Value, xs)]])
def test_a_dropped_special_number_is_zero(special, kind):
    kept = np.array(nn.Dropout(0.5, seed=0)([1.0] * 8)) != 0
    outputs = nn.Dropout(0.5, seed=0)(kind([special] * 8))
    numbers = [x.data if isinstance(x, ag.Value) else x for x in outputs]
    assert 0 < kept.sum() < 8
    np.testing.assert_array_equal(numbers, np.where(kept, special, 0))


def test_a_dropped_unit_sends_no_gradient():
    x = ag.Value(0.0)
    (nn.Dropout(1)(x.sqrt()) + x).backward()  # the root's slope is inf
    assert x.grad == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [8, 4000])
def test_native_training_drops_an_infinity_and_its_gradient(rows):
    w, drop = nn.Parameter(2.0), nn.Dropout(1)
    model = lambda x: w * x[0] + drop(w / (x[0] - x[0])) + drop(ag.sqrt(w * 0.0))  # noqa: E731
    step = nn.train_step(model, lambda out: out, nn.SGD([w], 0.25))
    assert [step(np.ones((rows, 1))) for _ in range(6)] == pytest.approx(2 - 0.25 * np.arange(6))
