"""Drawing a layer's first weights."""

from __future__ import annotations

import inspect
import math
import operator
import random
from collections.abc import Callable
from numbers import Real
from typing import Any

from autograd.parameter import refuse_to_record_new_parameter

Seed = int | random.Random | None
Init = str | float | Callable[[Any, int, int], float]

# Each draws one weight, given a generator and the layer's numbers of inputs and outputs.
_INITS: dict[str, Callable[[Any, int, int], float]] = {
    "uniform": lambda rng, nin, nout: rng.uniform(-1, 1),
    "he": lambda rng, nin, nout: rng.gauss(0, math.sqrt(2 / nin)),
    "xavier": lambda rng, nin, nout: rng.uniform(-1, 1) * math.sqrt(6 / (nin + nout)),
    "zeros": lambda rng, nin, nout: 0.0,
}


def generator(seed: Seed) -> Any:
    """A generator for `seed`. For None it is Python's global one, which `random.seed` fixes."""
    given: Any = random if seed is None else seed
    if given is random or isinstance(given, random.Random):
        return given
    return random.Random(operator.index(given))


def initial_weights(init: Init, rng: Any, nin: int, nout: int) -> list[float]:
    """The `nin` weights of one neuron in a layer of `nout`."""
    draw = _scheme(init)
    refuse_to_record_new_parameter()
    return [draw(rng, nin, nout) for _ in range(nin)]


def _scheme(init: Any) -> Callable[[Any, int, int], float]:
    if isinstance(init, str) and init in _INITS:
        return _INITS[init]
    if isinstance(init, Real) and not isinstance(init, bool) and 0 <= float(init) < math.inf:
        return lambda rng, nin, nout: rng.gauss(0, float(init))
    if callable(init):
        try:
            signature = inspect.signature(init)
        except ValueError:  # Some built-in functions have none.
            signature = inspect.Signature()
        # np.random.normal could take three arguments, but they are not these three.
        if "rng" not in signature.parameters and _accepts(signature, 0):
            return lambda rng, nin, nout: init()
        if _accepts(signature, 3):
            return lambda rng, nin, nout: init(rng, nin, nout)
    raise ValueError(
        f"init must be one of {', '.join(map(repr, _INITS))}, a deviation of 0 or more, or a "
        f"function that draws one weight, of (rng, nin, nout) or of no arguments; got {init!r}"
    )


def _accepts(signature: inspect.Signature, count: int) -> bool:
    try:
        signature.bind(*range(count))
    except TypeError:
        return False
    return True
