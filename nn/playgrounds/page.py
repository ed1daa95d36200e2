"""`playground`: checks its arguments, and writes the page."""

from __future__ import annotations

import html
import json
import math
import os
from collections.abc import Mapping, Sequence
from importlib.resources import files
from numbers import Real
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from autograd import TraceError, Value
from autograd.compiler import Table, values_in_reach
from autograd.core.edges import collector_paused
from autograd.maths.arguments import whole_number
from autograd.view.canvas.drawing import save
from autograd.view.player.embedding import asset
from autograd.view.text import printable
from nn.core.labels import check_labels
from nn.losses import cross_entropy, mse, sse
from nn.optimizers import Optimizer
from nn.playgrounds.instructions import Json, optimiser_rules
from nn.playgrounds.parts import Parts
from nn.training.samples import Loss, Model, require_callable, samples

MOST_WEIGHTS, MOST_ROWS = 2_000, 5_000
_MOST_CLASSES = 10  # The page has this many colours.
_FEWEST_ROWS_TO_SPLIT = 50
_SCRIPTS = "machine training paint plane network charts walkthrough playground"


class Playground:
    """A page that trains a model. `save` it, or leave it as the last line of a notebook cell.

    Attributes:
        html: The whole page, which needs no network.
    """

    def __init__(self, title: str, data: Json) -> None:
        own = files(__package__)
        scripts = [asset(f"scripts/{name}.js") for name in ("arithmetic", "numbers", "notebook")]
        scripts += [(own / f"scripts/{name}.js").read_text("utf-8") for name in _SCRIPTS.split()]
        text = json.dumps(data, separators=(",", ":"), allow_nan=False)
        self.html = Template((own / "playground.html").read_text("utf-8")).substitute(
            title=html.escape(printable(title)),
            style=asset("player.css") + (own / "playground.css").read_text("utf-8"),
            script="\n".join(scripts),
            data=text.replace("<", "\\u003c"),  # A name must not be able to end the script element.
        )

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the page as an `.html` file, and return the path."""
        return save(path, self._to_bytes)

    def _to_bytes(self, file_format: str) -> bytes:
        if file_format not in ("html", "htm"):
            raise ValueError(f"a playground saves as .html, not as {file_format!r}")
        return self.html.encode()

    def __repr__(self) -> str:
        return "<Playground: save() it as .html, or show it in a trusted notebook>"

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 760px; border: 1px solid #8886; border-radius: 8px"
        page = html.escape(self.html)
        return f'<iframe srcdoc="{page}" title="Playground" style="{style}"></iframe>'


@collector_paused()
def playground(
    model: Model | Mapping[str, Model],
    X: Any,
    y: Any = None,
    *,
    loss: Loss,
    optimizer: Optimizer | Mapping[str, Optimizer] | None = None,
    validation: Any = None,
    batch_size: int | Mapping[str, int] | None = 32,
    title: str = "Playground",
    note: str | Mapping[str, str] = "",
    features: Sequence[str] | None = None,
    classes: Sequence[str] | None = None,
) -> Playground:
    """A page in which a model trains, and any sample's backpropagation can be stepped through.

    The model is left as it was. With a dict of models, `optimizer`, `batch_size`, `note` and a
    `validation` share may each be a dict with some of the same keys.

    Args:
        model: A model of up to 2,000 weights, or a dict of them by name.
        X, y, loss: As for `fit`, with up to 5,000 rows.
        optimizer: The page starts with its kind and settings, and trains only its parameters.
            Without it, SGD at a rate of 0.1 trains them all.
        validation: The share of the rows to hold out, or further rows `(X, y)` to hold out.
            Without it, a fifth is held out if there are at least 50 rows.
        batch_size: The rows per update at first. None takes them all.
        title: The page's heading.
        note: A line on what to try.
        features: A name for each input. A DataFrame's columns serve without it.
        classes: A name for each class, in the order of their labels.

    Raises:
        ValueError: The data is bad, or there are too many weights or rows.
        TraceError: The page could not give what Python would. The message says why.
    """
    models = dict(model) if isinstance(model, Mapping) else {"": model}
    if not models:
        raise ValueError("the dict of models is empty")
    require_callable(loss, "loss")
    held_out = validation if isinstance(validation, (tuple, list)) else None
    tables, rows = _rows(X, y, loss, held_out)
    validation = 0.0 if held_out else validation
    optimizers, shares, sizes, notes = (
        _for_each(models, option, default)
        for option, default in ((optimizer, None), (validation, None), (batch_size, 32), (note, ""))
    )
    trained = {name: _trained(models[name], loss, optimizers[name]) for name in models}
    inputs, count = tables[0].array[0].size, len(tables[0].array)
    names = _names(features if features is not None else getattr(X, "columns", None), inputs, rows)
    data: Json = {"rows": rows.tolist(), "given": count, "inputs": inputs, "names": names}
    data |= {"classes": _classes(rows[:, inputs:], classes, loss), "models": []}
    for name, each in models.items():
        check_labels(each, X, y, held_out or ())
        rules, settings = optimiser_rules(optimizers[name])
        size = sizes[name]
        settings["batch"] = "all" if size is None else whole_number(size, "batch_size")
        settings["held"] = _percent_held(shares[name], count)
        try:
            parts = Parts(each, loss, tables, trained[name], names)
        except TraceError as error:
            which = f"the model {name!r}" if name else "this model"
            raise TraceError(f"a playground cannot run {which} as Python would: {error}") from None
        for row in _telling_rows(tables[-1]):
            parts.paths.plain_result(row)  # It raises if the loss turns the target down.
        about = {"name": str(name), "note": str(notes[name]), "rules": rules, "settings": settings}
        data["models"].append(about | parts.json([c["target"] for c in data["classes"]]))
    return Playground(str(title), data)


def _for_each(models: Mapping[str, Model], option: Any, default: Any) -> dict[str, Any]:
    if not isinstance(option, Mapping):
        return dict.fromkeys(models, option)
    if unknown := [name for name in option if name not in models]:
        raise ValueError(f"there is no model called {unknown[0]!r}")
    return {name: option.get(name, default) for name in models}


def _rows(X: Any, y: Any, loss: Loss, held_out: Any) -> tuple[list[Table], Any]:
    """The tables to trace, and one array of inputs and targets with the held-out rows last."""
    if held_out is not None and len(held_out) != 2:
        raise TypeError("validation must be a share, such as 0.2, or a pair (X, y)")
    pairs = [(X, y, ""), *([(*held_out, "validation ")] if held_out else [])]
    count = sum(len(pair[0]) for pair in pairs if hasattr(pair[0], "__len__"))
    if count > MOST_ROWS:
        raise ValueError(f"a playground takes up to {MOST_ROWS:,} rows, got {count:,}: take some")
    sets = [samples(inputs, targets, loss, prefix) for inputs, targets, prefix in pairs]
    for table in (table for tables in sets for table in tables):
        table.require_finite()
    blocks = [np.hstack([t.array.reshape(len(t.array), -1) for t in tables]) for tables in sets]
    if blocks[0].shape[1] != blocks[-1].shape[1]:
        raise ValueError("the validation rows have another shape than those of X and y")
    return sets[0], np.vstack(blocks)


def _telling_rows(targets: Table) -> list[int]:
    """The rows with the least and the greatest target, which a loss is likeliest to refuse."""
    rows = np.unique(targets.array.reshape(len(targets.array), -1), axis=0, return_index=True)[1]
    return [*map(int, rows if len(rows) <= _MOST_CLASSES else rows[[0, -1]])]


def _trained(model: Any, loss: Loss, optimizer: Any) -> list[Value]:
    """The weights that the page will train."""
    require_callable(model, "model")
    if optimizer is not None and not isinstance(optimizer, Optimizer):
        raise TypeError(f"optimizer must be an nn.Optimizer, got {optimizer!r:.60}")
    is_module = hasattr(model, "parameters")
    own = model.parameters() if is_module else values_in_reach((model, loss))
    weights = list({id(w): w for w in own if w.operation is None}.values())
    if not 0 < len(weights) <= MOST_WEIGHTS:
        raise ValueError(f"a playground takes 1 to {MOST_WEIGHTS:,} weights, got {len(weights):,}")
    # An optimiser that was made for another model lends only its settings.
    if optimizer and not set(map(id, optimizer.parameters)).isdisjoint(map(id, weights)):
        reached = {*map(id, weights), *map(id, values_in_reach((model, loss)))}
        weights = [weight for weight in optimizer.parameters if id(weight) in reached]
    if not all(math.isfinite(weight.data) for weight in weights):
        raise ValueError("the model has a weight that is nan or inf: make it afresh")
    return weights


def _percent_held(share: Any, rows: int) -> float:
    if share is None:
        return 20 if rows >= _FEWEST_ROWS_TO_SPLIT else 0
    if not (isinstance(share, Real) and 0 <= float(share) < 1):
        raise ValueError(f"validation must be a share from 0 to 1, or (X, y); got {share!r:.60}")
    return round(100 * float(share), 9)


def _names(features: Any, inputs: int, rows: Any) -> list[str]:
    """A name for each input, and then for each number of the target."""
    names = [f"x{i}" for i in range(inputs)] if features is None else [*map(str, features)]
    if len(names) != inputs:
        raise ValueError(f"features needs a name for each of {inputs} input(s), got {len(names)}")
    targets = rows.shape[1] - inputs
    return [*names, *(["y"] if targets == 1 else (f"y{i}" for i in range(targets)))]


def _classes(targets: Any, names: Sequence[str] | None, loss: Loss) -> list[Json]:
    """Each class's name and target. There are none if the targets look like measurements."""
    distinct = np.unique(targets, axis=0)[:: -1 if targets.shape[1] > 1 else 1]
    do_repeat = loss is cross_entropy or len(distinct) <= max(2, len(targets) // 2)
    is_few = do_repeat and 2 <= len(distinct) <= _MOST_CLASSES
    is_regression = loss in (mse, sse) and targets.shape[1] == 1 and len(distinct) > 2
    if names is None and (is_regression or not is_few or (distinct % 1 != 0).any()):
        return []
    if names is None:
        is_one_hot = np.isin(distinct, (0, 1)).all() and (distinct.sum(axis=1) == 1).all()
        labels = distinct.argmax(axis=1)[:, None] if is_one_hot else distinct
        names = [f"class {' '.join(f'{x:g}' for x in label)}" for label in labels]
    if len(names) != len(distinct) or len(names) > _MOST_CLASSES:
        raise ValueError(
            f"classes needs a name for each of y's {len(distinct):,} different targets, up to "
            f"{_MOST_CLASSES}; got {len(names)}"
        )
    return [{"name": str(name), "target": t} for name, t in zip(names, distinct.tolist())]
