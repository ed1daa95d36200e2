"""A matrix as it is shown: a grid of numbers under its name and shape."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from autograd.view.phrases import Numeral, Phrase, Wrapper, write
from autograd.view.quantities import Quantity

_MOST_SHOWN = 6


@dataclass(eq=False, slots=True)
class Grid(Wrapper):
    """A matrix. In a phrase it reads as its name.

    Attributes:
        is_gradient: Whether its cells take the colours of gradients.
        transposes: The matrix of which it is the transpose, if it is one.
        extra: For the Numeral of each cell.
    """

    name: Phrase
    cells: Sequence[Sequence[Quantity]]
    is_gradient: bool = False
    transposes: Grid | None = None
    extra: Quantity | None = None

    @property
    def chosen(self) -> Phrase:
        return self.name

    @property
    def shape(self) -> tuple[int, int]:
        """How many rows and columns it has."""
        return len(self.cells), len(self.cells[0])

    @property
    def heading(self) -> Phrase:
        """`W1 (2×3)`."""
        return self.name, " ({}×{})".format(*self.shape)

    def transposed(self) -> Grid:
        """The matrix with its rows as columns."""
        return Grid((self.name, "ᵀ"), [*zip(*self.cells)], self.is_gradient, self)

    def indices(self, axis: int, whole: bool = False, most: int = _MOST_SHOWN) -> list[int | None]:
        """The rows (axis 0) or columns that are shown. None stands for those that are left out."""
        n = self.shape[axis]
        return [*range(n)] if whole or n <= most else [*range(min(most - 2, 3)), None, n - 1]

    def shown(self, whole: bool = False, most: int = _MOST_SHOWN) -> list[list[Numeral | str]]:
        """Its rows, with dots for the middle of a large one."""

        def cell(i: int | None, j: int | None) -> Numeral | str:
            if i is None:
                return "⋱" if j is None else "⋮"
            return "⋯" if j is None else Numeral(self.cells[i][j], extra=self.extra)

        rows, columns = (self.indices(axis, whole, most) for axis in (0, 1))
        return [[cell(i, j) for j in columns] for i in rows]

    def text(self, digits: int, whole: bool = False, blank: bool = False) -> list[str]:
        """A line for each row, all of one length."""
        rows = [["_" * 8 if blank else write(x, digits) for x in row] for row in self.shown(whole)]
        widths = [max(map(len, column)) for column in zip(*rows)]
        return [f"[ {'  '.join(map(str.rjust, row, widths))} ]" for row in rows]


def side_by_side(row: Sequence[Grid | str], digits: int) -> str:
    """Matrices under their headings, with signs between them, as lines of text."""
    height = max((len(part.indices(0)) for part in row if isinstance(part, Grid)), default=0)
    columns = []
    for part in row:
        if isinstance(part, Grid):
            lines = [write(part.heading, digits), *part.text(digits)]
        else:
            lines = ["", part]
        width = max(map(len, lines))
        columns.append([line.ljust(width) for line in lines + [""] * (height + 1 - len(lines))])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns))
