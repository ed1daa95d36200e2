"""Neuron, Layer and MLP."""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autograd import Parameter, Value, dot
from autograd.core.edits import Announcing, AnnouncingList
from autograd.maths.arguments import require_sequence, whole_number
from autograd.maths.bundle import Inputs, Weights
from nn.activations import Activation, activation_name, find_activation, op_name, softmax
from nn.core.labels import check_row
from nn.core.search import holds_only
from nn.core.state import linear
from nn.module import Module

Seed = int | random.Random | None

# Each draws one weight, given a generator and the layer's numbers of inputs and outputs.
_INITS: dict[str, Callable[[Any, int, int], float]] = {
    "uniform": lambda rng, nin, nout: rng.uniform(-1, 1),
    "he": lambda rng, nin, nout: rng.gauss(0, math.sqrt(2 / nin)),
    "xavier": lambda rng, nin, nout: rng.uniform(-1, 1) * math.sqrt(6 / (nin + nout)),
}


def generator(seed: Seed) -> Any:
    """A generator for `seed`. For None it is Python's global one, which `random.seed` fixes."""
    given: Any = random if seed is None else seed
    if given is random or isinstance(given, random.Random):
        return given
    return random.Random(operator.index(given))


def initial_weight(init: str, rng: Any, nin: int, nout: int) -> float:
    """One weight by the scheme that `init` names."""
    if init not in _INITS:
        raise ValueError(f"init must be one of {', '.join(map(repr, _INITS))}, got {init!r}")
    return _INITS[init](rng, nin, nout)


def _as_inputs(model: Module, x: Any) -> Inputs:
    if type(x) is Inputs:
        return x
    require_sequence(x, "the inputs")
    check_row(model, x)
    # A one-neuron layer hands on a bare Value.
    return Inputs(x if isinstance(x, Iterable) and getattr(x, "ndim", 1) != 0 else [x])


class Neuron(Module, Announcing):
    """`activation(w · x + b)`.

    Args:
        nin: The number of inputs.
        nonlin: False leaves out the activation.
        activation: A name such as "relu", "tanh", "sigmoid" or "linear", or a function of a Value.
        init: How weights are drawn: "uniform" on (-1, 1), "he" or "xavier". The bias starts at 0.
        seed: Fixes the weights. Without it they come from Python's global generator.
        fan_out: The width of its layer, for "xavier".
    """

    __slots__ = ("_weights",)  # a cache, and so kept out of vars(): not copied, not a parameter
    activation: Activation = "relu"

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: Activation = "relu",
        init: str = "uniform",
        seed: Seed = None,
        fan_out: int = 1,
    ) -> None:
        if isinstance(nonlin, str) or callable(nonlin):  # it is true, so it would mean ReLU
            raise TypeError(f"nonlin is True or False: write activation={nonlin!r}")
        rng, nin = generator(seed), whole_number(nin, "the number of inputs")
        self.w: list[Value] = AnnouncingList(
            Parameter(initial_weight(init, rng, nin, fan_out)) for _ in range(nin)
        )
        self.b: Value = Parameter(0.0)
        self.activation = activation
        self.nonlin = bool(nonlin) and find_activation(activation) is not None

    def __call__(self, x: Any) -> Value:
        inputs = _as_inputs(self, x)
        if len(inputs) != len(self.w):
            raise ValueError(f"Neuron takes {len(self.w)} inputs, got {len(inputs)}")
        if inputs.plain:
            weights = getattr(self, "_weights", None)
            if weights is None or not weights.holds(self.w, self.b):
                self._weights = weights = Weights(self.w, self.b)
            total = weights.apply(inputs)
        else:
            total = dot(self.w, inputs, self.b)
        activation = find_activation(self.activation) if self.nonlin else None
        return total if activation is None else activation(total)

    def _op_name(self) -> str:
        if type(self).__call__ is not Neuron.__call__:  # it may apply anything
            return ""
        return op_name(self.activation if self.nonlin else None)

    def _regrouped(self) -> tuple[tuple[str, ...], dict[str, object]]:
        return ("w", "b"), linear([self.w], [self.b], [self._op_name()])

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __repr__(self) -> str:
        return f"{activation_name(self.activation if self.nonlin else None)}Neuron({len(self.w)})"


class Layer(Module):
    """`nout` neurons that read the same `nin` inputs.

    It returns a list of Values, or a bare Value if it has one neuron. It takes Neuron's options,
    and also `activation="softmax"`.
    """

    softmax = False

    def __init__(self, nin: int, nout: int, *, seed: Seed = None, **options: Any) -> None:
        rng, nout = generator(seed), whole_number(nout, "the number of neurons")
        if options.get("activation") in ("softmax", softmax):
            if nout == 1:
                raise ValueError('the softmax of one neuron is always 1: use "sigmoid"')
            self.softmax, options["activation"] = True, "linear"
        self.neurons = [Neuron(nin, seed=rng, fan_out=nout, **options) for _ in range(nout)]

    def __call__(self, x: Any) -> Any:
        inputs = _as_inputs(self, x)
        outputs = [neuron(inputs) for neuron in self.neurons]
        if self.softmax:
            outputs = softmax(outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def _regrouped(self) -> tuple[tuple[str, ...], dict[str, object]]:
        neurons = self.neurons
        if not all(isinstance(n, Neuron) and holds_only(n, "w", "b") for n in neurons):
            return (), {}
        names = ["softmax" if self.softmax else n._op_name() for n in neurons]
        return ("neurons",), linear([n.w for n in neurons], [n.b for n in neurons], names)

    def __repr__(self) -> str:
        return f"{'Softmax' * self.softmax}Layer of [{', '.join(map(str, self.neurons))}]"


class MLP(Module):
    """Layers in a row: `MLP(784, [16, 16, 10])` has 784 inputs and 10 outputs.

    Args:
        nin: The number of inputs.
        nouts: The width of each layer.
        activation: The hidden layers' activation, or a list with one per hidden layer (or one
            per layer, the last included).
        output: The last layer's activation. Leave it linear for a loss that takes logits.
        init: "uniform", "he" or "xavier".
        seed: Fixes the weights. Without it they come from Python's global generator.
    """

    def __init__(
        self,
        nin: int,
        nouts: Sequence[int],
        *,
        activation: Activation | Sequence[Activation] = "relu",
        output: Activation = None,
        init: str = "uniform",
        seed: Seed = None,
    ) -> None:
        sizes, rng = [nin, *nouts], generator(seed)
        count = len(sizes) - 1
        if count == 0:
            raise ValueError("an MLP needs at least one layer")
        each = (
            list(activation)
            if isinstance(activation, (list, tuple))
            else [activation] * (count - 1)
        )
        if len(each) != count or output is not None:
            each.append(output)
        if len(each) != count:
            raise ValueError(
                f"the MLP has {count - 1} hidden layer(s), but got {len(each) - 1} activation(s)"
            )
        self.layers = [
            Layer(sizes[i], sizes[i + 1], activation=each[i], init=init, seed=rng)
            for i in range(count)
        ]

    def __call__(self, x: Any) -> Any:
        check_row(self, x)
        for layer in self.layers:
            x = layer(x)
        return x

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(str, self.layers))}]"
