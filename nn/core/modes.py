"""Whether a module is in training, which is what turns Dropout on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from autograd.core.hooks import listener
from nn.core.search import Composite, find_modules


class HasMode(Composite):
    """The part of Module that keeps `training`."""

    _own_mode = True
    _mode_in_force: ContextVar[bool | None] = ContextVar("training", default=None)

    @property
    def training(self) -> bool:
        """Whether Dropout is on: always in `fit` and `train_step`, never in `predict` or
        validation, and elsewhere as `train()` or `eval()` last said. It starts on.

        A value that you assign holds everywhere, for this module alone, until the next of those.
        """
        in_force = self._mode_in_force.get()
        return vars(self).get("training", self._own_mode if in_force is None else in_force)

    @training.setter
    def training(self, is_on: bool) -> None:
        vars(self)["training"] = is_on


def set_mode(model: Composite, is_on: bool) -> None:
    """Turn `training` on or off in a model and in each module that it holds."""
    listener().refuse("a call of train() or eval()", "move it out of the function, to its caller")
    for module in find_modules(model):
        vars(module).pop("training", None)
        # A subclass may have replaced the property with a plain attribute.
        has_property = getattr(type(module), "training", None) is vars(HasMode)["training"]
        vars(module)["_own_mode" if has_property else "training"] = is_on


@contextmanager
def training_mode(is_on: bool) -> Iterator[None]:
    """A block in which, for this thread, every module's `training` is as given."""
    token = HasMode._mode_in_force.set(is_on)
    try:
        yield
    finally:
        HasMode._mode_in_force.reset(token)
