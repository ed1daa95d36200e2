"""`+`, `-` and `*` of Values in one call, where the engine and the recorder's hook take three."""

from __future__ import annotations

import operator
from collections.abc import Callable
from threading import get_ident
from typing import Any, NoReturn

from autograd.compiler.errors import Refusal
from autograd.core import ops
from autograd.core.allocation import allocator
from autograd.core.edges import NOTHING, LazyTuple
from autograd.core.hooks import listener, listeners
from autograd.core.operation import Op
from autograd.engine import Value

SLOTS = 2**31  # A Value's mark is its slot, plus a multiple of this that no other run has.
NEEDS_EDGES = Refusal("a graph that has not been kept", "trace it again")
blank_value = allocator(Value)
_operators_of = operator.attrgetter(*(f"__{x}__" for x in "add radd sub rsub mul rmul pow".split()))  # noqa: SIM905
_OPERATORS = _operators_of(Value)


def has_own_operators() -> bool:
    """Whether Value's operators are as the engine made them. A program may patch them."""
    return bool(_operators_of(Value) == _OPERATORS)


class _Forgotten(LazyTuple):
    """The parents and local derivatives of a node, in a trace that expects not to need them.

    Native code finds its gradients from the recording. Without edges, a node is freed as soon as
    the function drops it, which saves a third of the time and most of the memory.
    """

    def as_tuple(self) -> NoReturn:
        recorder: Any = listener()
        recorder.stop(NEEDS_EDGES)
        raise AssertionError

    def __bool__(self) -> bool:
        return True


FORGOTTEN: Any = _Forgotten()


def _operator(op: Op) -> Callable[[Any, Any], Any]:
    python, partials = op.forward, op.partials

    def traced(a: Any, b: Any) -> Any:
        if type(a) is not Value and type(b) is not Value:
            return python(a, b)
        recorder: Any = listeners.get(get_ident())
        if recorder is None or not (recorder.keeps_graph and recorder.may_fuse):
            return python(a, b)
        first = recorder.first_mark
        if type(a) is Value:
            x, i = a._data, a._mark
            if type(i) is not int or not 0 <= (i := i - first) < SLOTS:
                i = recorder.slot(a)
        elif type(a) is float or (type(a) is int and -SLOTS < a < SLOTS):
            x = float(a)
            i = recorder.constants.get(x) or recorder.slot(x)
        else:
            return python(a, b)
        if type(b) is Value:
            y, j = b._data, b._mark
            if type(j) is not int or not 0 <= (j := j - first) < SLOTS:
                j = recorder.slot(b)
        elif type(b) is float or (type(b) is int and -SLOTS < b < SLOTS):
            y = float(b)
            j = recorder.constants.get(y) or recorder.slot(y)
        else:
            return python(a, b)
        node, recording = blank_value(), recorder.recording
        node._data = out = python(x, y)
        node.grad, node.operation = NOTHING, op
        if recorder.keeps_edges:
            node.parents = a if type(a) is Value else x, b if type(b) is Value else y
            node.local_grads = partials(x, y, out)
        else:
            node.parents = node.local_grads = FORGOTTEN
        node._mark = first + (slot := len(recording.ops))
        recording.ops.append(op)
        recording.args.fromlist([i, j])
        recording.ends.append(len(recording.args))
        recorder.value_ops += 1
        if slot > recorder.most_slots:
            recorder.require_room()
        return node

    return traced


add, sub, mul = map(_operator, (ops.add, ops.sub, ops.mul))
