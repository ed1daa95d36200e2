"""The labels of pandas objects. Data is read by position, so labels that disagree are an error.

A model keeps the names of the columns that it was trained on in an attribute, which goes with it
into copies, pickles and checkpoints.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from types import MethodType
from typing import Any

import numpy as np

Names = tuple[str, ...]
Columns = dict[str, Names]  # the names for "X" and for "y", where they are known

_ATTRIBUTE = "_column_names"


def check_labels(
    model: object, X: object, y: object = None, validation: Sequence[object] = ()
) -> Columns:
    """Raise if the tables' labels disagree with the model's, or with each other's.

    It changes nothing, and returns what to give `remember_labels` once training has succeeded.
    """
    owner, scope = _owner(model)
    columns = dict(columns_of(owner))
    for prefix, pair in ("", (X, y)), ("validation ", validation):
        for role, table in zip("Xy", pair):
            if type(table) is np.ndarray:
                continue
            known = columns.get(scope + role)
            if known and _is_row(table, known):
                raise ValueError(
                    f"{prefix}{role} is one row, as a Series, and would be read as a column: "
                    "pass frame.iloc[[i]] or row.to_frame().T"
                )
            if (names := _column_names(table, prefix + role)) is None:
                continue
            _compare(names, known, prefix + role)
            if role == "X":
                _compare_with_inputs(model, names, prefix + role)
            if not prefix and (known is None or _is_default(known)):
                columns[scope + role] = names
        if pair:
            require_aligned(pair[0], pair[1], f"{prefix}X and y", axes=1)
    return columns


def remember_labels(model: object, columns: Columns) -> None:
    """Keep these names on the model."""
    owner = _owner(model)[0]
    attributes = getattr(owner, "__dict__", None)
    # A needless write would make the compiler take the model for changed.
    if columns != columns_of(owner) and isinstance(attributes, dict):
        attributes[_ATTRIBUTE] = columns


def forget_columns(model: object) -> None:
    """Make a model forget the names of its training columns, so that it can train on others."""
    remember_labels(model, {})


def columns_of(model: object) -> Columns:
    """The names that a model remembers."""
    return getattr(model, "__dict__", {}).get(_ATTRIBUTE, {})


def check_row(model: object, row: object) -> None:
    """Raise if one sample is a Series whose labels disagree with the model's."""
    if _is_series(row):
        _compare(_names(row), columns_of(model).get("X"), "the row")
        _compare_with_inputs(model, _names(row), "the row")


def require_aligned(first: Any, second: Any, what: str, axes: int = 2) -> None:
    """Raise if two pandas objects of one shape label their first `axes` axes differently."""
    if _is_pandas(first) and _is_pandas(second):
        for ours, theirs in zip(first.axes[:axes], second.axes):
            if len(ours) != len(theirs) or ours.equals(theirs):
                continue
            a, b = tuple(map(str, ours)), tuple(map(str, theirs))
            if _disagree(a, b):
                raise ValueError(
                    f"{what} are paired by position, but their labels differ: {_show(a)} and "
                    f"{_show(b)}. Align them with .loc, or pass .to_numpy() if the order is right"
                )


def _owner(model: object) -> tuple[object, str]:
    """What keeps the names, and their keys' prefix: each method may read other columns."""
    if not isinstance(model, MethodType):
        return model, ""
    return model.__self__, "" if model.__name__ == "__call__" else f"{model.__name__}."


def _is_pandas(item: object) -> bool:
    return hasattr(type(item), "iloc")


def _is_series(item: Any) -> bool:
    return _is_pandas(item) and item.ndim == 1


def _is_row(table: Any, known: Names) -> bool:
    if not _is_series(table) or len(table) != len(known) or _is_default(known):
        return False
    return set(_names(table)) == set(known) and (str(table.name),) != known


def _names(series: Any) -> Names:
    return tuple(map(str, series.index))


def _column_names(table: Any, what: str) -> Names | None:
    if _is_series(table):
        return None if table.name is None else (str(table.name),)
    if hasattr(type(table), "columns"):
        return tuple(map(str, table.columns))
    if isinstance(table, (list, tuple)) and table and _is_series(table[0]):
        for row in table:
            require_aligned(table[0], row, f"the rows of {what}")
        return _names(table[0])
    return None


@lru_cache(maxsize=16)
def _is_default(names: Names) -> bool:
    return all(name == str(i) for i, name in enumerate(names))


def _disagree(a: Names, b: Names) -> bool:
    """The 0, 1, 2, ... that pandas makes up agree with anything but a shuffle of themselves."""
    return a != b and (set(a) == set(b) or not (_is_default(a) or _is_default(b)))


def _compare(names: Names, known: Names | None, what: str) -> None:
    if known is None or not _disagree(names, known):
        return
    if set(names) == set(known):
        raise ValueError(
            f"{what} has the training columns in another order: select them as {_show(known)}"
        )
    missing, extra = (
        tuple(name for name in a if name not in b)
        for a, b in ((known, set(names)), (names, set(known)))
    )
    problems = [f"lacks {_show(missing)}"] * bool(missing) + [f"has {_show(extra)}"] * bool(extra)
    raise ValueError(
        f"{what} {' and '.join(problems)}, unlike the training columns {_show(known)}: select "
        "those, or call nn.forget_columns(model) to go on with other columns"
    )


def _compare_with_inputs(model: Any, names: Names, what: str) -> None:
    """A Network's inputs have names before any training, but columns need not share them."""
    inputs = model._input_names() if hasattr(type(model), "_input_names") else ()
    if names != inputs and set(names) == set(inputs):
        raise ValueError(
            f"{what} has the model's inputs in another order: select them as {_show(inputs)}"
        )


def _show(names: Names) -> str:
    return str(list(names)) if len(names) <= 12 else f"{str(list(names[:10]))[:-1]}, ...]"
