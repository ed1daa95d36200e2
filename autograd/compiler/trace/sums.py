"""A sum of many terms as one step, which is far quicker to trace and to interpret than its ops.

    sum(w * x for w, x in zip(row, xs))         one dot product
    for j in range(n): total += w[j] * x[j]     the same, which is made when `total` is next read
    sum(terms)                                  one total

Most rows of factors are used many times, as a layer's inputs are, so their slots are remembered.
"""

from __future__ import annotations

import math
import operator
import sys
from array import array
from collections.abc import Iterable
from itertools import chain
from operator import add, is_, mul
from typing import Any

from autograd.compiler.trace.choices import SCALARS
from autograd.compiler.trace.fusing import SMALL_TERM
from autograd.compiler.trace.lookups import updated
from autograd.compiler.trace.recording import COPY, SQUARES, TOTAL
from autograd.compiler.trace.tracked import Tracked, untracked
from autograd.core import ieee, ops
from autograd.core.hooks import keeping_graph, listener
from autograd.core.operation import as_parent
from autograd.engine import Value
from autograd.parameter import Parameter

_VALUES = frozenset({Value, Parameter})
_SHORT_ROW = 8  # A shorter row is not worth remembering, and its constants share their slots.
_USES_TO_GATHER = 3

# Some factors as a node holds them, or else as they are; their numbers; and their slots.
Row = tuple[tuple[Any, ...], tuple[Any, ...], "array[int]"]


def _factors(recorder: Any, a: Any, b: Any, are_parents: bool = True) -> Row | None:
    """Both rows, end to end; or None unless all their items are scalars."""
    if len(a) < _SHORT_ROW:
        return _read(recorder, a + b, are_parents)
    left, right = _row(recorder, a, are_parents), _row(recorder, b, are_parents)
    return left and right and (left[0] + right[0], left[1] + right[1], left[2] + right[2])


def _row(recorder: Any, items: tuple[Any, ...], are_parents: bool) -> Row | None:
    """`_read`, for a row that may come again."""
    key = id(items[0]), id(items[-1]), len(items), are_parents
    known = recorder.rows.get(key)
    if known is None or not all(map(is_, known[0], items)):
        if type(items[0]) is float and set(map(type, items)) == {float}:
            row: Any = items, items, array("i", recorder.recording.add_constants(items))
        else:
            row = _read(recorder, items, are_parents)
        known = recorder.rows[key] = [items, row, 0]
    known[2] += 1
    if known[2] == _USES_TO_GATHER and known[1]:
        known[1] = *known[1][:2], _side_by_side(recorder, known[1][2])
    return known[1]


def _side_by_side(recorder: Any, slots: array[int]) -> array[int]:
    """Adjacent slots for the same numbers, which the interpreter then reads as vectors."""
    if slots.tolist() == list(range(slots[0], slots[0] + len(slots))):
        return slots
    return array("i", [recorder.recording.add(COPY, [slot]) for slot in slots])


def _read(recorder: Any, items: tuple[Any, ...], are_parents: bool) -> Row | None:
    numbers = [x._data for x in items if type(x) is Value]
    if len(numbers) < len(items):
        if not SCALARS.issuperset(map(type, items)):
            return None
        if are_parents:
            items = tuple(map(as_parent, items))
            numbers = [x if type(x) is float else x._data for x in items]
        else:
            numbers = list(map(untracked, items))
    return items, tuple(numbers), array("i", recorder.slots(items))


def _dot(recorder: Any, factors: Any, start: Any = None) -> Value:
    """The node for a sum of products that have a Value among them."""
    (parents, numbers, slots), first = factors, 0.0
    left, right = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    local_grads = right + left
    if start is not None:
        start = as_parent(start)
        parents, local_grads = (*parents, start), (*local_grads, 1.0)
        slots.append(recorder.slot(start))
        first = start if type(start) is float else start._data
    recorder.value_ops += 0.7 * len(slots)  # These are the engine's quickest ops.
    data = sum(map(mul, left, right), first)
    return recorder.node(data, ops.sum_of_products, parents, local_grads, slots)


def _plain_dot(recorder: Any, a: tuple[Any, ...], b: tuple[Any, ...]) -> Tracked | None:
    """A sum of products of plain numbers, if each of the products is one of Python's floats."""
    if sys.version_info >= (3, 12):  # There `sum` adds up the rounding errors too.
        return None
    if Tracked not in map(type, a + b) or not recorder.mixed.keys().isdisjoint(map(id, a)):
        return None
    if recorder.mixed and any(
        recorder.mixed.traits(x).is_numpy is not False for x in b if id(x) in recorder.mixed
    ):
        return None
    if (factors := _factors(recorder, a, b, False)) is None:
        return None
    left, right = factors[1][: len(a)], factors[1][len(a) :]
    if {*map(type, left)} != {float} or not {float, int, bool}.issuperset(map(type, right)):
        return None
    slot = recorder.add_long(ops.sum_of_products, factors[2])
    return Tracked(recorder, slot, sum(map(mul, left, right)))


def sum_of_products(python: Any, pairs: Iterable[tuple[Any, Any]], *start: Any) -> Any:
    """`python(a * b for a, b in pairs)`, where `python` is whatever the name `sum` stood for."""
    recorder: Any = listener()
    if python is sum and recorder.may_fuse and (pairs := list(pairs)):
        a, b = zip(*pairs)
        if type(a[0]) is not Value and _VALUES.isdisjoint(map(type, a + b)):
            if not start and (found := _plain_dot(recorder, a, b)) is not None:
                return found
        elif (not start or type(start[0]) in SCALARS) and (factors := _factors(recorder, a, b)):
            return _dot(recorder, factors, *start)
    return recorder.callee(python)((a * b for a, b in pairs), *start)


def sum_of_squares(python: Any, terms: Iterable[Any], *start: Any) -> Any:
    """`python(x ** 2 for x in terms)`, where `python` is as above."""
    recorder: Any = listener()
    if python is sum and recorder.may_fuse:
        terms = tuple(terms)
        are_values = terms and _VALUES.issuperset(map(type, terms))
        if are_values and SCALARS.issuperset(map(type, start)):
            numbers, slots = [x._data for x in terms], array("i", recorder.slots(terms))
            slopes = tuple(map(add, numbers, numbers))
            recorder.value_ops += 2 * len(terms)
            total = recorder.node(sum(map(mul, numbers, numbers)), SQUARES, terms, slopes, slots)
            return start[0] + total if start else total
    return recorder.callee(python)((x**2 for x in terms), *start)


class _RunningSum:
    """A total, and the terms that have yet to be added to it. Each of those is or has a Value.

    Attributes:
        terms: Values; or the two factors of each product in turn.
        how: None for Values; or the operator that the products are met with, such as "isub".
    """

    __slots__ = ("how", "keeps_graph", "recorder", "terms", "total")

    def __init__(self, recorder: Any, total: Any, how: str | None) -> None:
        self.recorder, self.total, self.how = recorder, total, how
        self.keeps_graph, self.terms = recorder.keeps_graph, list[Any]()
        recorder.running_sums.add(self)

    def catch_up(self) -> Any:
        """Add the terms so far, and return the total."""
        recorder, terms, total, how = self.recorder, self.terms, self.total, self.how
        if not terms or not recorder.is_live:
            return total
        if recorder.keeps_graph is not self.keeps_graph:
            with keeping_graph(self.keeps_graph):
                return self.catch_up()
        if how is None:
            parents = (as_parent(total), *terms)
            data = TOTAL.forward(*[x if type(x) is float else x._data for x in parents])
            slots = array("i", recorder.slots(parents))
            recorder.value_ops += len(terms)
            total = recorder.node(data, TOTAL, parents, (1.0,) * len(parents), slots)
        else:
            factors = _factors(recorder, tuple(terms[::2]), tuple(terms[1::2]))
            if how.endswith("add"):
                total = _dot(recorder, factors, total)
            else:
                total = total - _dot(recorder, factors, -0.0)
        self.total = total
        terms.clear()
        return total

    def finish(self) -> Any:
        """The total. No term may follow."""
        total, self.how = self.catch_up(), "finished"
        if self.recorder.is_live:
            self.recorder.running_sums.discard(self)
        return total


def total_of(variable: Any) -> Any:
    """What the plain function has in a variable that `add_product` assigns to."""
    return variable.finish() if type(variable) is _RunningSum else variable


def add_product(total: Any, a: Any, b: Any, how: str) -> Any:
    """`total + a * b`, or the same with another operator. Only `total_of` can read the result."""
    if (type(a) in _VALUES and type(b) in SCALARS) or (type(b) in _VALUES and type(a) in SCALARS):
        is_open = type(total) is _RunningSum and total.how == how
        if not (is_open and total.keeps_graph is total.recorder.keeps_graph):
            recorder: Any = listener()
            total = total_of(total)
            if type(total) not in SCALARS or not recorder.may_fuse:
                return _with_product(total, a, b, how)
            total = _RunningSum(recorder, total, how)
        total.terms += a, b
        return total
    return _with_product(total_of(total), a, b, how)


def _with_product(total: Any, a: Any, b: Any, how: str) -> Any:
    if how[0] == "i" and type(total) not in SCALARS:
        updated(total, f"__{how}__")
    return getattr(operator, how)(total, a * b)


def summed(iterable: Iterable[Any], /, start: Any = 0) -> Any:
    """The traced form of `sum`."""
    recorder: Any = listener()
    rest = iter(iterable)
    if type(start) not in SCALARS or not recorder.may_fuse:
        return _sum(rest, start)
    running, steps = _RunningSum(recorder, start, None), recorder.recording.ops
    before = len(steps)
    for x in rest:
        is_small, before = len(steps) - before <= SMALL_TERM, len(steps)
        if not (is_small and type(x) in _VALUES and recorder.keeps_graph is running.keeps_graph):
            return _sum(chain([x], rest), running.finish())
        running.terms.append(x)
    return running.finish()


def _compensated_sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    """From Python 3.12, `sum` of Python's own floats adds up the rounding errors too."""
    total, errors, rest = start, 0.0, iter(items)

    def corrected() -> Any:
        if type(errors) is float and not errors:
            return total
        result = total + ieee.select(abs(errors) < math.inf, errors, 0.0)
        if type(total) is Tracked and id(total) in (mixed := total.recorder.mixed):
            mixed[id(result)] = result, mixed[id(total)][1]  # Where all are ints, the sum is one.
        return result

    for x in rest:
        if type(x) is Tracked:
            x.recorder.reads_types = True
        if not {total.__class__, x.__class__} <= {float, int, bool}:
            return sum(rest, corrected() + x)
        before, total = total, total + x
        if before.__class__ is float and (x.__class__ is float or sys.version_info >= (3, 14)):
            taken = total - before  # Knuth's exact error of a sum
            errors += (before - (total - taken)) + (x - taken)
    return corrected()


_sum: Any = _compensated_sum if sys.version_info >= (3, 12) else sum
