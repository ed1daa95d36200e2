"""Drawing a layer's first weights."""

from __future__ import annotations

import math
import operator
import random
from collections.abc import Callable
from typing import Any

from autograd.parameter import refuse_to_record_new_parameter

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


def initial_weights(init: str, rng: Any, nin: int, nout: int) -> list[float]:
    """The `nin` weights of one neuron in a layer of `nout`, by the scheme that `init` names."""
    if init not in _INITS:
        raise ValueError(f"init must be one of {', '.join(map(repr, _INITS))}, got {init!r}")
    refuse_to_record_new_parameter()
    return [_INITS[init](rng, nin, nout) for _ in range(nin)]
