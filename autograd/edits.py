"""Objects that announce their edits, so that compiled code can tell at a glance that none was made.

Before each call, a compiled model checks that it still has the parameters it was traced with.
Searching a network for a change takes a fifth as long as training it on a batch.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

# A new object after every edit to any of them.
latest_edit = [object()]


def _announced(edit: Callable[..., Any]) -> Callable[..., Any]:
    def method(*args: Any, **options: Any) -> Any:
        try:
            return edit(*args, **options)
        finally:
            latest_edit[0] = object()

    return method


class Announcing:
    """Announces each assignment to an attribute."""

    __slots__ = ()
    __setattr__ = _announced(object.__setattr__)
    __delattr__ = _announced(object.__delattr__)


class AnnouncingList(list[Any]):
    """A list that announces each change to its items."""

    __slots__ = ()


for _name in (
    *("__setitem__", "__delitem__", "__iadd__", "__imul__"),
    *("append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"),
):
    setattr(AnnouncingList, _name, _announced(getattr(list, _name)))
