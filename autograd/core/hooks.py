"""The engine's hook, through which `no_grad`, the transforms and the compiler listen to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from threading import get_ident
from typing import Any, TypeVar

from autograd.core.ieee import Number
from autograd.core.operation import Differentiable, Op

Function = TypeVar("Function", bound=Callable[..., Any])


class Listener:
    """The engine's hooks. These do nothing but obey `no_grad`; the recorder overrides them.

    Attributes:
        keeps_graph: Whether results remember their parents.
        keeps_edges: False while a recorder has its own record of those, and nothing needs them.
        may_fuse: Whether a recorder may make a node in the engine's place, or one for many.
        last_call: The function whose result is a recorded run's own, if its numbers go unread.
    """

    is_recording = may_fuse = False
    keeps_edges = True
    last_call: object = None

    def __init__(self, keeps_graph: bool) -> None:
        self.keeps_graph = keeps_graph

    def hear(self, node: Differentiable) -> None:
        """An op has made this node."""
        if not self.keeps_graph:
            node.operation, node.parents, node.local_grads, node.grad = None, (), (), 0.0
            if levels and (transform := levels.get(get_ident())):
                transform.leaves_made.add(id(node))

    def announce_leaf(self, leaf: Differentiable, data: Number) -> None:
        """`Value(data)` has made this leaf. The transform that is running must know of it too."""
        if levels and (transform := levels.get(get_ident())):
            transform.leaves_made.add(id(leaf))
        self.hear_leaf(leaf, data)

    def hear_leaf(self, leaf: Differentiable, data: Number) -> None:
        """This leaf holds this number, which may be one that the recorder tracks."""

    def hear_local_grads(self, node: Differentiable, local_grads: Sequence[Number]) -> None:
        """This leaf has been given parents, and these derivatives with respect to them."""

    def quick_gradient(
        self, output: Number, inputs: Sequence[Differentiable], is_last: bool
    ) -> list[float] | None:
        """A transform's gradient, if there is a quicker way than a sweep, and no other leaf."""

    def hear_gradient(
        self, output: Number, inputs: Sequence[Differentiable], gradient: list[float]
    ) -> list[Number]:
        """A transform has found this gradient. Returns the numbers to hand to its caller."""
        return gradient

    def read(self, value: Differentiable) -> Number:
        """What `value.data` gives."""
        return value._data

    def write(self, value: Differentiable, data: Number) -> None:
        """`value.data` is about to be assigned."""

    def takes_over_backward(self, output: Differentiable, upstream: Number) -> bool:
        """`output.backward(upstream)` has been called. True if that is now done."""
        return False

    def grad_holder(self, value: Differentiable) -> Any:
        """The object that has this Value's `.grad`."""
        return value

    def draw(self, generator: Any, advance: Callable[[int], float], count: int) -> Number:
        """`advance(count)`, which moves one of our own random generators on."""
        return advance(count)

    def defers(self, method: Callable[[Any], None], optimizer: Any, field: str) -> bool:
        """An optimiser is about to change this field of its Values. True if that is put off."""
        return False

    def apply_primitive(self, op: Op, args: Sequence[Number]) -> Number:
        """An op with the user's own formulas, applied to scalars. None leaves it to the engine."""

    def callee(self, function: Function) -> Function:
        """What to call in place of a function of the user's."""
        return function

    def original(self, value: Differentiable) -> Number:
        """The object that an ordinary run would have in this one's place."""
        return value

    def refuse(self, what: str, remedy: str) -> None:
        """The running code does something that compiled code could not repeat."""


# These are keyed by thread, because the engine tests an empty dict far faster than a thread-local.
listeners: dict[int, Listener] = {}
# A transform needs to hear of new leaves only. This has the threads in `listeners` and the running
# transforms, so that a transform adds nothing to the time of an op.
leaf_listeners: set[object] = set()
levels: dict[int, Any] = {}  # the Level of the innermost transform that is running
_NOBODY = Listener(keeps_graph=True)


def listener() -> Listener:
    """This thread's listener, or one that changes nothing."""
    return listeners.get(get_ident(), _NOBODY)


def replayed(field: str) -> Callable[[Function], Function]:
    """Marks an optimiser's method that changes each weight's `data` or `grad`.

    Under `jit` it is not traced. The real method is called after each native call.
    """

    def decorate(method: Any) -> Any:
        @wraps(method)
        def wrapper(optimizer: Any) -> None:
            if not (listeners and listener().defers(method, optimizer, field)):
                method(optimizer)

        vars(wrapper)["_is_replayed"] = True
        return wrapper

    return decorate


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    """Make `new` this thread's listener, for the length of a block."""
    thread = get_ident()
    outer = listeners.get(thread, _NOBODY)
    try:
        _set(thread, new)
        yield
    finally:
        _set(thread, outer)


def _set(thread: int, new: Listener) -> None:
    """A listener with nothing to do is left out, so that the engine does not call it."""
    if new.keeps_graph and type(new) is Listener:
        listeners.pop(thread, None)
        leaf_listeners.discard(thread)
    else:
        listeners[thread] = new
        leaf_listeners.add(thread)


@contextmanager
def keeping_graph(keep: bool) -> Iterator[None]:
    """Say whether results in this thread remember their parents, for the length of a block."""
    current = listener()
    if type(current) is Listener:
        with listening(Listener(keep)):
            yield
        return
    before = current.keeps_graph
    try:
        current.keeps_graph = keep
        yield
    finally:
        current.keeps_graph = before


@contextmanager
def no_grad() -> Iterator[None]:
    """Compute without a graph: inside this block or decorated function, every result is a leaf."""
    with keeping_graph(False):
        yield
