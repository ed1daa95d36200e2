"""Dropout."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from autograd.core import ops
from autograd.core.arrays.scalar_array import elementwise
from autograd.core.hooks import listener
from autograd.core.ieee import Number, real
from autograd.maths.arguments import flatten
from autograd.maths.streams import Stream
from nn.initializers import Seed, generator
from nn.module import Module


class Dropout(Module):
    """In training, zeroes each input with probability `p`, and scales the rest by 1 / (1 - p).

    The scaling keeps each mean as it was, so outside training the inputs pass through as they are.
    It takes a number, a list or an array, and returns the same.

    Args:
        p: The chance that an input is dropped. It can be changed between steps.
        seed: Fixes the masks. Without it they come from Python's global generator.
            If an earlier Dropout in the model would draw the same masks, this one gets others.
    """

    def __init__(self, p: float = 0.5, seed: Seed = None) -> None:
        listener().refuse("a function that makes a Dropout", "make it once, in __init__")
        self.p = _chance(p)
        self.stream = Stream(generator(seed).getrandbits(64))

    def __call__(self, x: Any) -> Any:
        p = _chance(self.p)
        if not (self.training and p):
            return x
        shape, inputs = flatten(list(x) if isinstance(x, Iterator) else x, "the input of Dropout")
        scale = 1.0 / (1.0 - p) if p < 1.0 else 0.0
        draws = self.stream.draw(len(inputs))
        outputs = [_zero_if(draw < p, h * scale) for h, draw in zip(inputs, draws)]
        array = np.array(outputs, dtype=object).reshape(shape.dims)
        if isinstance(x, np.ndarray):
            return elementwise(lambda output, _: output, array, x)  # an array of x's own kind
        return tuple(array.tolist()) if isinstance(x, tuple) else array.tolist()

    def __repr__(self) -> str:
        return f"Dropout({self.p})"


def _zero_if(is_dropped: Number, h: Number) -> Number:
    """This is a choice and not a product with a mask, because 0 * inf would be nan."""
    return h if is_dropped is False else ops.choose(is_dropped, 0.0, h)


def _chance(p: object) -> float:
    chance: float = real(p)
    if not 0.0 <= chance <= 1.0:
        raise ValueError(f"Dropout's p is a probability, from 0 to 1, but got {p!r}")
    return chance
