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
from operator import is_, mul
from typing import Any

from autograd.compiler.trace.choices import SCALARS
from autograd.compiler.trace.lookups import updated
from autograd.compiler.trace.recording import TOTAL
from autograd.compiler.trace.tracked import Carrier, Tracked, untracked
from autograd.core import ieee, ops
from autograd.core.hooks import keeping_graph, listener
from autograd.core.operation import as_parent
from autograd.engine import Value
from autograd.parameter import Parameter

_VALUES = frozenset({Value, Parameter})
_PARENTS = _VALUES | {Carrier, float}
_LONG_ROW = 16  # Constants in a shorter row share the slots of equal ones.
_operators_of = operator.attrgetter(*(f"__{x}__" for x in "add radd sub rsub mul rmul pow".split()))  # noqa: SIM905
_OPERATORS = _operators_of(Value)


def _may_fuse(recorder: Any) -> bool:
    """Whether the function cannot tell one node from many. It may have patched the operators."""
    return recorder.is_recording and recorder.may_fuse and _operators_of(Value) == _OPERATORS


class _Row:
    """Some factors, and what a dot product needs to know of them."""

    __slots__ = ("_as_parents", "items", "kinds", "numbers", "slots")

    def __init__(self, items: tuple[Any, ...]) -> None:
        self.items, self.kinds = items, set(map(type, items))
        self.numbers: tuple[Any, ...] = ()
        self._as_parents: _Row | None = None

    def read(self, recorder: Any) -> _Row:
        """Find its `numbers` and their `slots`, if that has not been done."""
        if self.numbers:
            return self
        items, self.slots = self.items, array("i")
        if self.kinds == {float} and len(items) >= _LONG_ROW:
            self.numbers = items
            self.slots.extend(recorder.recording.add_constants(items))
            return self
        if self.kinds <= _PARENTS:
            self.numbers = tuple([x if type(x) is float else x._data for x in items])
        else:
            self.numbers = tuple(map(untracked, items))
        self.slots.fromlist(recorder.slots(items))
        return self

    def as_parents(self, recorder: Any) -> _Row:
        """The same factors as a node holds them."""
        if self.kinds <= _PARENTS:
            return self.read(recorder)
        if self._as_parents is None:
            self._as_parents = _Row(tuple(map(as_parent, self.items))).read(recorder)
        return self._as_parents


def _row(recorder: Any, items: tuple[Any, ...]) -> _Row:
    if len(items) < 4:
        return _Row(items)
    key = id(items[0]), id(items[-1]), len(items)
    row = recorder.rows.get(key)
    if row is None or not all(map(is_, row.items, items)):
        row = recorder.rows[key] = _Row(items)
    return row


def _dot(recorder: Any, left: _Row, right: _Row, start: Any = None) -> Value:
    """The node for a sum of products that have a Value among them."""
    left, right = left.as_parents(recorder), right.as_parents(recorder)
    parents, local_grads = left.items + right.items, right.numbers + left.numbers
    slots, first = left.slots + right.slots, 0.0
    if start is not None:
        start = as_parent(start)
        parents, local_grads = (*parents, start), (*local_grads, 1.0)
        slots.append(recorder.slot(start))
        first = start if type(start) is float else start._data
    data = sum(map(mul, left.numbers, right.numbers), first)
    return recorder.node(data, ops.sum_of_products, parents, local_grads, slots)


def _plain_dot(recorder: Any, left: _Row, right: _Row) -> Tracked | None:
    """A sum of products of plain numbers, if each of the products is one of Python's floats."""
    if sys.version_info >= (3, 12) or Tracked not in left.kinds | right.kinds:
        return None  # Native code would not add up the rounding errors, as `sum` now does.
    kinds = [set(map(type, row.read(recorder).numbers)) for row in (left, right)]
    is_mixed = recorder.mixed and not recorder.mixed.keys().isdisjoint(map(id, left.items))
    if is_mixed or kinds[0] != {float} or not kinds[1] <= {float, int, bool}:
        return None
    number = sum(map(mul, left.numbers, right.numbers))
    return Tracked(
        recorder, recorder.add_long(ops.sum_of_products, left.slots + right.slots), number
    )


def sum_of_products(python: Any, pairs: Iterable[tuple[Any, Any]], *start: Any) -> Any:
    """`python(a * b for a, b in pairs)`, where `python` is whatever the name `sum` stood for."""
    recorder: Any = listener()
    if python is sum and _may_fuse(recorder) and (pairs := list(pairs)):
        a, b = zip(*pairs)
        left, right = _row(recorder, a), _row(recorder, b)
        kinds = left.kinds.union(right.kinds, map(type, start))
        if kinds <= SCALARS:
            if not _VALUES.isdisjoint(kinds):
                return _dot(recorder, left, right, *start)
            if not start and (found := _plain_dot(recorder, left, right)) is not None:
                return found
    return recorder.callee(python)((a * b for a, b in pairs), *start)


def sum_of_squares(python: Any, terms: Iterable[Any], *start: Any) -> Any:
    """`python(x ** 2 for x in terms)`, where `python` is as above."""
    recorder: Any = listener()
    if python is sum and _may_fuse(recorder):
        row = _Row(terms := tuple(terms))
        if terms and row.kinds <= _VALUES and SCALARS.issuperset(map(type, start)):
            return _dot(recorder, row, row, *start)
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
            total = recorder.node(data, TOTAL, parents, (1.0,) * len(parents), slots)
        else:
            rows = _row(recorder, tuple(terms[::2])), _row(recorder, tuple(terms[1::2]))
            is_added = how.endswith("add")
            total = (
                _dot(recorder, *rows, total) if is_added else total - _dot(recorder, *rows, -0.0)
            )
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
            total, recorder = total_of(total), listener()
            if type(total) not in SCALARS or not _may_fuse(recorder):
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
    recorder, rest = listener(), iter(iterable)
    if type(start) not in SCALARS or not _may_fuse(recorder):
        return _sum(rest, start)
    running = _RunningSum(recorder, start, None)
    for x in rest:
        if type(x) not in _VALUES or recorder.keeps_graph is not running.keeps_graph:
            return _sum(chain([x], rest), running.finish())
        running.terms.append(x)
    return running.finish()


def _compensated_sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    """From Python 3.12, `sum` of Python's own floats adds up the rounding errors too."""
    total, errors, rest = start, 0.0, iter(items)

    def corrected() -> Any:
        if type(errors) is float and not errors:
            return total
        return total + ieee.select(abs(errors) < math.inf, errors, 0.0)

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
