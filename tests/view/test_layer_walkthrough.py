"""The steps in matrices, against NumPy's own working."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import autograd as ag
import nn
from autograd import Parameter, Value

ACTIVATIONS = {
    "tanh": (np.tanh, lambda z: 1 - np.tanh(z) ** 2),
    "relu": (lambda z: np.maximum(z, 0), lambda z: z > 0),
    "sigmoid": (expit, lambda z: expit(z) * expit(-z)),
}


def matrices(walk):
    return {s.symbols.split(" = ")[0]: s.matrix for s in walk if s.matrix is not None}


def symbols(loss, **options):
    return [step.symbols for step in ag.explain(loss, detail="layer", **options)]


@pytest.mark.parametrize("seed", range(12))
def test_every_matrix_is_numpys(seed):
    rng, activation = np.random.default_rng(seed), [*ACTIVATIONS][seed % 3]
    sizes, n, decay = (
        rng.integers(2, 9, rng.integers(2, 5)).tolist(),
        1 + seed % 4,
        0.01 * (seed % 2),
    )
    model = nn.MLP(sizes[0], sizes[1:], activation=activation, seed=seed)
    for parameter in model.parameters():
        parameter.data = rng.normal()
    X, labels = rng.normal(size=(n, sizes[0])), rng.integers(sizes[-1], size=n)
    loss = sum(nn.cross_entropy(model(x), label) for x, label in zip(X, labels)) / n
    if decay:
        loss += decay * sum(w**2 for k in model.layers for each in k.neurons for w in each.w)

    f, slope = ACTIVATIONS[activation]
    W = [np.array([[w.data for w in each.w] for each in k.neurons]).T for k in model.layers]
    B = [np.array([[each.b.data for each in k.neurons]]) for k in model.layers]
    expected, A, Z = {}, [X], []
    for k, (w, b) in enumerate(zip(W, B), 1):
        Z.append(A[-1] @ w + b)
        A.append(f(Z[-1]))
        expected |= {f"Z{k}": Z[-1], **({f"A{k}": A[-1]} if k < len(W) else {})}
    P, Y = softmax(Z[-1], axis=1), np.eye(sizes[-1])[labels]
    L = -np.sum(Y * np.log(P)) / n + decay * sum(np.sum(w**2) for w in W)
    expected |= {"P": P, "L": np.array([[L]])}
    delta = (P - Y) / n
    for k in range(len(W), 0, -1):
        dW, dB = A[k - 1].T @ delta + 2 * decay * W[k - 1], delta.sum(0, keepdims=True)
        expected |= {f"δ{k}": delta, f"∂L/∂W{k}": dW, f"∂L/∂B{k}": dB}
        expected |= {f"new W{k}": W[k - 1] - 0.1 * dW, f"new B{k}": B[k - 1] - 0.1 * dB}
        if k > 1:
            expected[f"∂L/∂A{k - 1}"] = delta @ W[k - 1].T
            delta = delta @ W[k - 1].T * slope(Z[k - 2])

    found = matrices(ag.explain(loss, detail="layer", lr=0.1))
    assert found.keys() == expected.keys()
    for name, matrix in expected.items():
        np.testing.assert_allclose(found[name], matrix, rtol=1e-9, atol=1e-13, err_msg=name)


def test_the_formulas_are_a_textbooks():
    model = nn.MLP(2, [3, 2], seed=0)
    assert symbols(nn.cross_entropy(model([1, 2]), 1), lr=0.1)[:-4] == [
        "Z1 = X W1 + B1",
        "A1 = ReLU(Z1)",
        "Z2 = A1 W2 + B2",
        "P = exp(Z2) ÷ rowsum(exp(Z2))",
        "L = −sum(Y ⊙ log(P))",
        "δ2 = P − Y",
        "∂L/∂W2 = A1ᵀ δ2",
        "∂L/∂B2 = δ2",
        "∂L/∂A1 = δ2 W2ᵀ",
        "δ1 = ∂L/∂A1 ⊙ [Z1 > 0]",
        "∂L/∂W1 = Xᵀ δ1",
        "∂L/∂B1 = δ1",
        "new W1 = W1 − η × ∂L/∂W1",
    ]


def test_the_text_of_a_step_on_arrays_of_values():
    W = np.array([[Parameter(1), Parameter(2)], [Parameter(3), Parameter(4)]])
    loss = np.sum((np.array([[1.0, -1.0], [0.5, 2.0]]) @ W - np.eye(2)) ** 2)
    walk = ag.explain(loss, detail="layer")
    assert str(walk[0]).splitlines() == [
        "Z1 = X W1  [weighted sums]",
        "    X (2×2)         W1 (2×2)     Z1 (2×2)",
        "    [   1  −1 ]  ×  [ 1  2 ]  =  [  −2  −2 ]",
        "    [ 0.5   2 ]     [ 3  4 ]     [ 6.5   9 ]",
        "    Z1[1,1] = W1[1,1] × X[1,1] + W1[2,1] × X[1,2] = 1 × 1 + 3 × (−1) = −2",
    ]
    assert [s.symbols for s in walk[1:3]] == ["L = sum((Z1 − Y)^2)", "δ1 = 2 × (Z1 − Y)"]
    assert walk[1].result == loss.data


def test_dropouts_mask_is_a_matrix():
    first, drop, last = (
        nn.Layer(2, 4, activation="tanh", seed=0),
        nn.Dropout(seed=1),
        nn.Neuron(4, activation="linear"),
    )
    found = symbols(loss := sum((last(drop(first([x, 1]))) - x) ** 2 for x in (1, 2)))
    assert [step.symbols for step in ag.explain(loss, detail="layer").variant(0)] == found
    assert "A1 = tanh(Z1) ⊙ M1" in found and "δ1 = ∂L/∂A1 ⊙ M1 ⊙ (1 − tanh(Z1)²)" in found


def test_entries_that_differ_in_form_are_not_given_one_formula():
    a, b = nn.Layer(2, 2, activation="linear", seed=0)([1, 2])
    assert "δ1, entry by entry" in symbols(a * b + (a - 1) ** 2)


def test_wrt_chooses_the_matrices():
    model = nn.MLP(2, [2, 2], activation="tanh", seed=0)
    loss = nn.mse(model([1, 2]), [0, 1])
    found = symbols(loss, wrt=[w for each in model.layers[1].neurons for w in each.w], lr=0.1)
    assert [s for s in found if "∂W" in s or "∂B" in s] == [
        "∂L/∂W2 = A1ᵀ δ2",
        "new W2 = W2 − η × ∂L/∂W2",
    ]
    assert symbols(loss, wrt=model.parameters()[0], lr=0.1)[-2].startswith("W1[1,1] ← ")


def test_a_dead_neuron_is_counted_and_explained():
    model = nn.MLP(2, [2, 2], seed=0)
    walk = ag.explain(nn.cross_entropy(model([1, 2]), 0), detail="layer")
    [note] = (step.note for step in walk if step.symbols.startswith("∂L/∂W1"))
    assert "zero in 2 of its 4 entries" in note and "ReLU at A1[1,2] is closed" in note


def test_a_network_for_digits_is_abridged():
    model, x = nn.MLP(784, [16, 16, 10], seed=0), np.random.default_rng(0).random(784)
    walk = ag.explain(nn.cross_entropy(model(x), 3), detail="layer")
    text = str(walk)
    assert "W1 (784×16)" in text and "⋱" in text and len(text) < 25_000
    assert walk[-2].matrix.shape == (784, 16) and len(walk.html) < 1_000_000
    with pytest.raises(ValueError, match="by hand"):
        walk._board.questions  # noqa: B018


def test_a_large_batch_has_the_same_gradients():
    model, X = nn.MLP(100, [31, 2], seed=0), np.random.default_rng(0).normal(size=(10, 100))
    loss = sum(nn.cross_entropy(model(x), 1) for x in X)
    found = matrices(ag.explain(loss, detail="layer"))
    np.testing.assert_allclose(found["∂L/∂W1"], X.T @ found["δ1"], atol=1e-12)
    assert np.any(found["δ1"])


def test_what_is_no_stack_of_layers_is_refused():
    skip = nn.Network(["x"], ["o"], [("x", "h"), ("h", "o"), ("x", "o")]).error([1], [0])
    w, h = Parameter(0.5), Value(1)
    for _ in range(3):
        h = (w * h + 1).tanh()
    for loss, reason in (skip, "layer 2 reads more"), (h, "layer 2 shares weights"):
        with pytest.raises(ValueError, match=f'{reason}.*detail="neuron"'):
            ag.explain(loss, detail="layer")
