"""Finding the neurons of a graph, whether each is one `dot` or was written with + and ×."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any, NamedTuple

from autograd.core import ops
from autograd.engine import Value
from autograd.parameter import Parameter
from autograd.view.graphs.snapshot import path_of

_MOST_OPS_A_WEIGHT = 8


class Firing(NamedTuple):
    """One use of a neuron: `total` is weights · inputs + bias, and `output` its activation.

    Attributes:
        places: For each input, the product or dot that reads it, and which parent of that it is.
    """

    weights: Sequence[Value]
    inputs: Sequence[Value | float]
    bias: Value | float | None
    total: Value
    output: Value
    places: Sequence[tuple[Value, int]]


def find_firings(
    order: Sequence[Value], outputs: Sequence[Value], weights: Collection[Value] | None = None
) -> list[Firing]:
    """Every largest weighted sum of a graph, with its activation, in topological order.

    If a model's `weights` are given, a sum may have plain numbers among its own.
    """
    computed = [value for value in order if value.operation is not None]
    uses = Counter(map(id, chain(outputs, *(value.parents for value in computed))))
    # Where the user has declared Parameters, other leaves are data.
    weight_type = Parameter if any(isinstance(value, Parameter) for value in order) else Value
    leaves = (v for v in order if v.operation is None and isinstance(v, weight_type))
    trainable = set(map(id, weights or leaves))
    enough = any if weights else all

    products = (v for v in computed if v.operation in (ops.mul, ops.sum_of_products))
    factors = {id(x) for product in products for side in _factors(product)[:2] for x in side}

    biases: dict[int, int] = {}  # for each weighted sum so far, how many biases it adds
    sides: dict[int, list[int]] = {}  # for each product or dot, which factors could be the weights
    activations: dict[int, Value] = {}

    def biases_in(term: Value | float) -> int:
        """How many biases a term brings to a sum. Two, which no neuron has, disqualifies it."""
        if not isinstance(term, Value):
            return int(term != 0)  # sum() starts from 0
        if term.operation is None and (id(term) in trainable or id(term) not in factors):
            return 1
        return biases.get(id(term), 2) if uses[id(term)] == 1 else 2

    for value in computed:
        parents = value.parents
        if value.operation in (ops.mul, ops.sum_of_products):
            left, right, rest = _factors(value)
            possible = [
                i
                for i, side in enumerate((left, right))
                if enough(id(x) in trainable for x in side)
            ]
            if possible and left and left[0] is not right[0]:  # a square is a penalty, no neuron
                sides[id(value)] = possible
                biases[id(value)] = sum(isinstance(term, Value) or term != 0 for term in rest)
        elif value.operation is ops.add and any(id(term) in biases for term in parents):
            if (total := sum(map(biases_in, parents))) <= 1:
                for term in parents:
                    biases.pop(id(term), None)
                biases[id(value)] = total
        elif len(parents) == 1 and value.operation is not ops.neg and uses[id(parents[0])] == 1:
            activations[id(parents[0])] = value

    # With plain Values, w * x and x * w look alike. The user's habit elsewhere settles it.
    votes = Counter(possible[0] for possible in sides.values() if len(possible) == 1)
    habit = int(votes[1] > votes[0])
    side_of = {key: possible[0] if len(possible) == 1 else habit for key, possible in sides.items()}
    found = (
        _firing(value, activations.get(id(value), value), side_of)
        for value in computed
        if id(value) in biases
    )
    # A lone product, or one with a constant added, is a neuron only if an activation follows.
    return [
        firing
        for firing in found
        if firing.output is not firing.total
        or firing.total.operation is ops.sum_of_products
        or len(firing.weights) + isinstance(firing.bias, Value) > 1
    ]


def looks_like_network(firings: Sequence[Firing], order: Sequence[Value]) -> bool:
    """Whether these are a network's neurons, and not sums that a formula happens to hold.

    A formula uses a few variables again and again. A neuron has several weights of its own.
    """
    neurons = {tuple(map(id, firing.weights)) for firing in firings}
    roles = Counter(weight for neuron in neurons for weight in neuron)
    roles.update({id(x) for firing in firings for x in (*firing.inputs, firing.bias)})
    real = [
        firing
        for firing in firings
        if path_of(firing.weights[0])
        or (len(firing.weights) > 1 and all(roles[id(w)] == 1 for w in firing.weights))
    ]
    if len(neurons) == 1:  # a × sin(x) + b × cos(x) is a formula, and w1 × x1 + w2 × x2 a neuron
        real = [f for f in real if not any(getattr(x, "operation", None) for x in f.inputs)]
    op_count = sum(value.operation is not None for value in order)
    return _MOST_OPS_A_WEIGHT * sum(len(firing.weights) for firing in real) >= op_count


def _factors(product: Value) -> tuple[Sequence[Any], Sequence[Any], Sequence[Any]]:
    """The left factors, the right factors, and a dot's bias if it has one."""
    parents = product.parents
    n = len(parents) // 2
    return parents[:n], parents[n : 2 * n], parents[2 * n :]


def _firing(total: Value, output: Value, side_of: dict[int, int]) -> Firing:
    weights: list[Value] = []
    inputs: list[Value | float] = []
    places: list[tuple[Value, int]] = []
    bias: Value | float | None = None
    terms: list[Value | float] = [total]
    while terms:
        term = terms.pop()
        if not isinstance(term, Value):
            bias = term or bias
        elif id(term) in side_of:
            *factors, rest = _factors(term)
            side, n = side_of[id(term)], len(factors[0])
            weights += factors[side]
            inputs += factors[1 - side]
            places += [(term, (1 - side) * n + i) for i in range(n)]
            bias = next((b for b in rest if isinstance(b, Value) or b != 0), bias)
        elif term.operation is None:
            bias = term
        else:
            terms += reversed(term.parents)
    return Firing(weights, inputs, bias, total, output, places)
