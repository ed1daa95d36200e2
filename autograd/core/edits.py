"""Objects that announce their edits, so that compiled code can tell at a glance that none was made.

Before each call, a compiled model checks that it is still the one that was recorded. Searching a
network for a change takes a fifth as long as training it on a batch.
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


class AnnouncingList(list[Any]):
    """A list that announces each change to its items."""

    __slots__ = ()


class AnnouncingDict(dict[str, Any]):
    """A dict that announces each change to its items."""

    __slots__ = ()


for _class, _names in (
    (AnnouncingList, "__iadd__ __imul__ append extend insert remove reverse sort"),
    (AnnouncingDict, "__ior__ popitem setdefault update"),
):
    for _name in ("__setitem__", "__delitem__", "clear", "pop", *_names.split()):
        setattr(_class, _name, _announced(getattr(_class, _name)))


class Announcing:
    """Announces each assignment to an attribute, even one that goes through `vars`."""

    __slots__ = ()
    __setattr__ = _announced(object.__setattr__)
    __delattr__ = _announced(object.__delattr__)

    def __new__(cls, *args: Any, **options: Any) -> Any:
        instance = super().__new__(cls)
        object.__setattr__(instance, "__dict__", AnnouncingDict())
        return instance
