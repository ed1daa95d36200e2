"""A Neuron is `activation(w · x + b)`, a Layer is neurons side by side, and an MLP is layers.

Read each class's `__call__` first. Three names here are for speed, and change no result:

- `as_inputs` checks a sample and makes it a list, once for all the neurons of a layer.
- `QuickDot` gives Neuron its `_dot`, which is `autograd.dot` with the weights kept ready.
- `AnnouncingList` is a list that reports changes to its items, so that whatever was kept ready
  or compiled for the old weights is not used for new ones.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autograd import Parameter, Value
from autograd.core.edits import AnnouncingList
from autograd.maths.arguments import whole_number
from nn.activations import Activation, activation_name, find_activation, op_name, softmax
from nn.core.labels import check_row
from nn.core.search import holds_only
from nn.core.state import linear
from nn.core.weighted_sum import QuickDot, as_inputs
from nn.initializers import Init, Seed, generator, initial_weights
from nn.module import Module


class Neuron(Module, QuickDot):
    """`activation(w · x + b)`.

    Args:
        nin: The number of inputs.
        nonlin: False leaves out the activation.
        activation: A name such as "relu", "tanh", "sigmoid" or "linear", or a function of a Value.
        init: How weights are drawn: "uniform" on (-1, 1), "he", "xavier", "zeros", the deviation
            of a normal distribution, or a function `(rng, nin, nout)`. The bias starts at 0.
        seed: Fixes the weights. Without it they come from Python's global generator.
        fan_out: The width of its layer, for "xavier".
    """

    activation: Activation = "relu"

    def __call__(self, x: Any) -> Value:
        x = as_inputs(self, x)
        if len(x) != len(self.w):
            raise ValueError(f"Neuron takes {len(self.w)} inputs, got {len(x)}")
        total = self._dot(self.w, x, self.b)  # w · x + b, as one node
        activation = find_activation(self.activation) if self.nonlin else None
        return total if activation is None else activation(total)

    def __init__(
        self,
        nin: int,
        nonlin: bool = True,
        *,
        activation: Activation = "relu",
        init: Init = "uniform",
        seed: Seed = None,
        fan_out: int = 1,
    ) -> None:
        if isinstance(nonlin, str) or callable(nonlin):  # It is true, so it would mean ReLU.
            raise TypeError(f"nonlin is True or False: write activation={nonlin!r}")
        nin = whole_number(nin, "the number of inputs")
        weights = initial_weights(init, generator(seed), nin, fan_out)
        self.w: list[Value] = AnnouncingList(Parameter(weight) for weight in weights)
        self.b: Value = Parameter(0.0)
        self.activation = activation
        self.nonlin = bool(nonlin) and find_activation(activation) is not None

    def __repr__(self) -> str:
        return f"{activation_name(self.activation if self.nonlin else None)}Neuron({len(self.w)})"

    # State dicts and checkpoints use these.

    def _op_name(self) -> str:
        if type(self).__call__ is not Neuron.__call__:  # It may apply any activation.
            return ""
        return op_name(self.activation if self.nonlin else None)

    def _state_dict_parts(self) -> tuple[tuple[str, ...], dict[str, object]]:
        return ("w", "b"), linear([self.w], [self.b], [self._op_name()])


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
        x = as_inputs(self, x)
        outputs = [neuron(x) for neuron in self.neurons]
        if self.softmax:
            outputs = softmax(outputs)
        return outputs[0] if len(outputs) == 1 else outputs

    def __repr__(self) -> str:
        return f"{'Softmax' * self.softmax}Layer of [{', '.join(map(str, self.neurons))}]"

    def _state_dict_parts(self) -> tuple[tuple[str, ...], dict[str, object]]:
        neurons = self.neurons
        if not all(isinstance(n, Neuron) and holds_only(n, "w", "b") for n in neurons):
            return (), {}
        names = ["softmax" if self.softmax else n._op_name() for n in neurons]
        return ("neurons",), linear([n.w for n in neurons], [n.b for n in neurons], names)


class MLP(Module):
    """Layers in a row: `MLP(784, [16, 16, 10])` has 784 inputs and 10 outputs.

    Args:
        nin: The number of inputs.
        nouts: The width of each layer.
        activation: The hidden layers' activation, or a list with one per hidden layer (or one
            per layer, the last included).
        output: The last layer's activation. Leave it linear for a loss that takes logits.
        init: "uniform", "he", "xavier", "zeros", a deviation or a function, as for a Neuron.
        seed: Fixes the weights. Without it they come from Python's global generator.
    """

    def __init__(
        self,
        nin: int,
        nouts: Sequence[int],
        *,
        activation: Activation | Sequence[Activation] = "relu",
        output: Activation = None,
        init: Init = "uniform",
        seed: Seed = None,
    ) -> None:
        sizes, rng = [nin, *nouts], generator(seed)
        activations = _one_for_each_layer(activation, output, len(sizes) - 1)
        self.layers = [
            Layer(sizes[i], sizes[i + 1], activation=each, init=init, seed=rng)
            for i, each in enumerate(activations)
        ]

    def __call__(self, x: Any) -> Any:
        check_row(self, x)
        for layer in self.layers:
            x = layer(x)
        return x

    def __repr__(self) -> str:
        return f"MLP of [{', '.join(map(str, self.layers))}]"


def _one_for_each_layer(hidden: Any, output: Activation, layers: int) -> list[Activation]:
    if layers == 0:
        raise ValueError("an MLP needs at least one layer")
    each = list(hidden) if isinstance(hidden, (list, tuple)) else [hidden] * (layers - 1)
    if len(each) != layers or output is not None:
        each.append(output)
    if len(each) != layers:
        raise ValueError(
            f"the MLP has {layers - 1} hidden layer(s), but got {len(each) - 1} activation(s)"
        )
    return each
