"""Making every Value that a traced function touches yield a symbol, without changing any.

A function may read a Value that it was never handed: a weight in a closure, say. So while any
trace runs, `Value.data` is a property. In the tracing thread it answers with an input symbol, and
refuses writes to Values from outside the trace. Other threads see the stored numbers as ever.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import Any

from autograd.edges import NOTHING
from autograd.engine import Value, new_node
from autograd.graph import backward_pass, topological_order
from autograd.ieee import Number
from autograd.operation import data_of
from autograd.parameter import Parameter, ValueVector
from autograd.tape import MAX_OPS, USE_TAKE, Symbol, Tape


class Trace:
    """One thread's trace: its tape, and the outside Values that it has read."""

    def __init__(self) -> None:
        self.tape = Tape()
        self.captured: list[Value] = []
        self.symbols: dict[int, Symbol] = {}
        self.born_constant: dict[int, Value] = {}
        self.ops = 0

    def symbol(self, value: Value) -> Symbol:
        """The input that stands for an outside Value's data."""
        symbol = self.symbols.get(id(value))
        if symbol is None:
            symbol = self.symbols[id(value)] = self.tape.input()
            self.captured.append(value)
        return symbol


traces: dict[int, Trace] = {}
_lock = threading.Lock()
_originals: list[tuple[type, str, Any]] = []
_NEW_NODE = new_node.__code__  # nearly every write comes from here, and needs no slower check
_stored_data = Value.__dict__["data"].__get__


@contextmanager
def intercepting(trace: Trace) -> Iterator[None]:
    """Route this thread's reads and writes of Values through `trace`."""
    thread = get_ident()
    outer = traces.get(thread)
    try:
        with _lock:
            traces[thread] = trace
            if not _originals:
                _install()
        yield
    finally:
        try:
            _leave(thread, outer)
        finally:  # again, in case Ctrl-C came in the middle
            _leave(thread, outer)


def _leave(thread: int, outer: Trace | None) -> None:
    with _lock:
        if outer is None:
            traces.pop(thread, None)
        else:
            traces[thread] = outer
        while _originals and not traces:
            cls, name, original = _originals[-1]
            if original is not None:
                setattr(cls, name, original)
            elif name in vars(cls):
                delattr(cls, name)
            _originals.pop()


def _install() -> None:
    wrappers = [
        (Value, "data", _data),
        (Value, "grad", _grad),
        (Parameter, "data", _data),
        (Parameter, "grad", _grad),
        (Value, "backward", _backward),
        (Value, "__hash__", _hash),
        (Value, "__repr__", _repr),
        (Value, "__init__", _init),
        (ValueVector, "read", _read_vector),
    ]
    # All reads come before all writes: Python 3.13 stops optimising a class that has been read
    # after a change a thousand times.
    replacements = [(cls, name, wrap(getattr(cls, name))) for cls, name, wrap in wrappers]
    _originals.extend((cls, name, vars(cls).get(name)) for cls, name, _ in wrappers)
    for cls, name, replacement in replacements:
        setattr(cls, name, replacement)


def is_traced(value: Value) -> bool:
    """Whether a Value was computed in a trace."""
    return not isinstance(value, Parameter) and type(_stored_data(value)) is Symbol


def _is_outside(value: Value, trace: Trace) -> bool:
    return not is_traced(value) and id(value) not in trace.born_constant


def _data(stored: Any) -> property:
    load, store = stored.__get__, stored.__set__

    def read(value: Value) -> Number:
        data = load(value)
        if type(data) is Symbol:
            return data
        trace = traces.get(get_ident())
        if trace is None or id(value) in trace.born_constant:
            return data
        return trace.symbol(value)

    def write(value: Value, data: Number) -> None:
        trace = traces.get(get_ident())
        if trace is not None:
            if sys._getframe(1).f_code is _NEW_NODE:
                trace.ops += 1
                if trace.ops > MAX_OPS * 1.01:  # a transform adds a node for each argument
                    trace.tape.refuse_size()
            elif _exists(value) and _is_outside(value, trace):
                trace.tape.refuse("an assignment to .data", "assign to it between calls instead")
            elif type(data) is Symbol and isinstance(value, Parameter):
                trace.tape.refuse("a Parameter made from a traced Value", "make it a plain Value")
            if type(data) is not Symbol:
                trace.born_constant[id(value)] = value
        store(value, data)

    return property(read, write)


def _exists(value: Value) -> bool:
    """False while a Value is still being constructed."""
    if isinstance(value, Parameter):
        return hasattr(value, "operation")
    try:
        _stored_data(value)
    except AttributeError:
        return False
    return True


def _grad(stored: Any) -> property:
    load, store = stored.__get__, stored.__set__

    def check(value: Value) -> None:
        trace = traces.get(get_ident())
        if trace is not None and _is_outside(value, trace):
            trace.tape.refuse(
                "the use of .grad of a Value from outside the function",
                "make it an argument and use autograd.grad, or train it with nn.train_step",
            )

    def read(value: Value) -> Number:
        check(value)
        return load(value)

    def write(value: Value, grad: Number) -> None:
        if grad is not NOTHING:  # else it is being constructed
            check(value)
        store(value, grad)

    return property(read, write)


def _backward(original: Any) -> Any:
    def backward(self: Value, *args: Any, **options: Any) -> None:
        if get_ident() not in traces:
            return original(self, *args, **options)
        # The engine's own sweep cannot tell, until the code runs, which edges are cut.
        order = topological_order([self])
        totals = {id(self): data_of(args[0] if args else options.get("upstream", 1.0))}
        next(backward_pass(order, totals, report=False), None)
        for node in order:
            total = totals.get(id(node), 0.0)
            node.grad = total if node.operation else node.grad + total

    return backward


def _hash(original: Any) -> Any:
    def hashed(self: Value) -> int:
        if get_ident() in traces and is_traced(self):
            _stored_data(self).refuse("a traced Value as a key of a dict or set", USE_TAKE)
        return original(self)

    return hashed


def _repr(original: Any) -> Any:
    return lambda self: f"Value(data={self.data})" if get_ident() in traces else original(self)


def _init(original: Any) -> Any:
    def init(self: Value, data: Number, *args: Any, **options: Any) -> None:
        # A model may wrap its inputs, as micrograd's do. Only in a trace are they Values already.
        if get_ident() in traces and isinstance(data, Value):
            data = data.data
        original(self, data, *args, **options)

    return init


def _read_vector(original: Any) -> Any:
    def read(*args: Any) -> Any:
        if trace := traces.get(get_ident()):
            trace.tape.refuse("state_dict(), which copies numbers", "use the Values themselves")
        return original(*args)

    return read
