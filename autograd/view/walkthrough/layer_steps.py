"""The steps layer by layer, in matrices.

Each entry of a matrix has a scalar equation. A matrix gets a formula of its own only where those
all have one form, so the formula is true of the graph. Otherwise its step goes entry by entry.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from autograd.view.graphs import notation
from autograd.view.graphs.notation import by_name
from autograd.view.graphs.snapshot import Node
from autograd.view.grids import Grid
from autograd.view.phrases import (
    Name,
    Numeral,
    Phrase,
    Slope,
    Variable,
    joined,
    pieces,
    say,
    write,
)
from autograd.view.quantities import Quantity
from autograd.view.walkthrough.equations import Equations
from autograd.view.walkthrough.layer_scene import layer_scene
from autograd.view.walkthrough.layers import Layer, Layers, Matrix
from autograd.view.walkthrough.outline import Outline
from autograd.view.walkthrough.passes import Passes
from autograd.view.walkthrough.products import Product, summed
from autograd.view.walkthrough.steps import Block, Draft, Script, on_matrices


def layer_script(passes: Passes, layers: Layers, wanted: Sequence[Node]) -> Script:
    """The steps, with the gradients of the matrices that hold `wanted` leaves, if any are given."""
    steps = _LayerSteps(passes, layers)
    equations, trained = steps.equations, [node for m in steps.trained for node in m.nodes]
    weights = passes.weights(trained)
    chosen = set(wanted or weights)
    blocks = [m for m in steps.trained if _are_leaves(m.nodes) and not chosen.isdisjoint(m.nodes)]
    leaves = [*(node for m in blocks for node in m.nodes), *(wanted or weights)]
    backward = steps.outline.backward([node for node in dict.fromkeys(leaves) if node.op is None])
    drafts: list[Callable[[], Draft]] = [
        partial(steps.value, part) if isinstance(part, Matrix) else partial(steps.scalar, part)
        for part in _in_matrices(steps.outline.forward, steps.computed)
    ]
    drafts += [
        partial(steps.gradient, part) if isinstance(part, Matrix) else partial(steps.slope, part)
        for part in _in_matrices(backward, [*steps.computed, *blocks])
    ]
    output, inputs = passes.output, layers.layers[0].input.nodes
    return Script(
        drafts,
        slots={output: [(output, "data")]},
        derivative_slots=(),
        given=[node for node in (*inputs, *trained) if not node.op],
        scene=partial(layer_scene, layers.layers, steps.computed, output),
        weights=weights,
        gradient=equations.gradient_name,
        held=set(passes.leaves).difference(inputs, weights, trained),
        blocks=[Block(m.rows, m.grid, steps.gradients[m]) for m in blocks],
    )


def _are_leaves(nodes: Sequence[Node]) -> bool:
    return len(set(nodes)) == len(nodes) and all(n.value is not None and not n.op for n in nodes)


def _in_matrices(nodes: Sequence[Node], matrices: Sequence[Matrix]) -> list[Node | Matrix]:
    """The nodes, with each matrix that they fill in the place of its last entry."""
    present = set(nodes)
    matrix_of = {node: m for m in matrices if present.issuperset(m.nodes) for node in m.nodes}
    return [*dict.fromkeys(matrix_of.get(node, node) for node in reversed(nodes))][::-1]


class _LayerSteps:
    def __init__(self, passes: Passes, layers: Layers) -> None:
        self.passes, self.layers = passes, layers.layers
        sums = [[each for row in layer.sums for each in row] for layer in self.layers]
        outputs = [n for k in self.layers if k.output is not k.total for n in k.output.nodes]
        self.outline = Outline(passes, sums, dict.fromkeys(outputs), layers.softmaxes)
        self.equations = equations = Equations(self.outline)
        self.trained = [m for layer in self.layers for m in (layer.weights, layer.biases) if m]
        self.computed = [*dict.fromkeys(m for k in self.layers for m in (k.total, k.output))]
        self.layer_of = {
            m: k for k in self.layers for m in (k.weights, k.biases, k.total, k.output)
        }
        matrices = [self.layers[0].input, *self.trained, *layers.beside, *self._probabilities()]
        self.gradients: dict[Matrix, Grid] = {}
        for matrix in *self.computed, *self.trained:
            name: Phrase = Slope(by_name(passes.output), matrix.grid.name)
            if (layer := self.layer_of.get(matrix)) and matrix is layer.total:
                delta = f"δ{self.layers.index(layer) + 1}"
                name = Name(delta, delta)
                for i, j, node in matrix.entries():
                    equations.delta_names[node] = Name(*[f"{delta}[{i + 1},{j + 1}]"] * 2)
            self.gradients[matrix] = Grid(
                name, [[*map(passes.total, row)] for row in matrix.rows], True
            )
        grids = [*(m.grid for m in (*matrices, *self.computed)), *self.gradients.values()]
        self.places: dict[Quantity, tuple[Grid, int, int]] = {
            cell: (grid, i, j)
            for grid in grids
            for i, row in enumerate(grid.cells)
            for j, cell in enumerate(row)
        }

    def _probabilities(self) -> Iterator[Matrix]:
        """Add P to the computed matrices, and yield Y, where the last layer has them."""
        last = self.layers[-1]
        share_of = {softmax.logits[i]: p for p, (softmax, i) in self.outline.softmax.items()}
        logits = last.total if last.total.nodes[0] in share_of else last.output
        if all(z in share_of for z in logits.nodes):
            shares = [[share_of[z] for z in row] for row in logits.rows]
            if shares != last.output.rows:
                self.computed.append(Matrix("P", shares))
        target_of = {
            z: entropy.targets[i] for z, (entropy, i) in self.outline.cross_entropy.items()
        }
        if all(z in target_of for z in logits.nodes):
            yield Matrix("Y", [[target_of[z] for z in row] for row in logits.rows])
        for letter, found in ("p", share_of), ("y", target_of):
            for logit, node in found.items():
                node.name = node.short = node.short or f"{letter}[{logit.short}]"

    # From scalars to matrices

    def _lifted(self, formula: Phrase, i: int, j: int) -> Phrase:
        """An entry's formula with matrices for its names; empty if it reads other entries."""
        parts: list[Phrase] = []
        for piece in pieces(formula):
            if isinstance(piece, Variable) and (place := self.places.get(piece.quantity)):
                if place[1:] != (i, j):
                    return ""
                piece = place[0]
            parts.append(piece)
        for n, part in enumerate(parts):
            is_scaled = any(
                isinstance(x, (Numeral, Variable)) for x in parts[max(n - 1, 0) : n + 2]
            )
            if part in (" × ", " · ") or (isinstance(part, str) and part.startswith(" · ")):
                parts[n] = part if is_scaled else " ⊙ " + str(part)[3:]
        return tuple(parts)

    def _common(self, matrix: Matrix, formula: Callable[[Node], Phrase]) -> Phrase:
        """The formula that every entry has, if they have one."""
        lifted = (self._lifted(formula(node), i, j) for i, j, node in matrix.entries())
        first = next(lifted)
        text, shape = write(first, 17), matrix.grid.shape
        fits = all(piece.shape == shape for piece in pieces(first) if isinstance(piece, Grid))
        return first if fits and all(write(other, 17) == text for other in lifted) else ""

    def _logits(self, shares: Matrix) -> Matrix | None:
        """The matrix of which this one is the softmax, row by row."""
        found = [[self.outline.softmax.get(p) for p in row] for row in shares.rows]
        if all(x and len(x[0].logits) == len(row) > 1 for row in found for x in row):
            rows = [[x[0].logits[x[1]] for x in row if x] for row in found]
            if all(
                x and set(x[0].logits) == set(row) for each, row in zip(found, rows) for x in each
            ):
                return next((m for m in self.computed if [*map(list, m.rows)] == rows), None)
        return None

    # The forward pass

    def value(self, matrix: Matrix) -> Draft:
        equations, layer = self.equations, self.layer_of.get(matrix)
        shown: Sequence[Grid | str] = ()
        focus: list[Grid] = [matrix.grid]
        if layer and matrix is layer.total:
            x, w, rule = layer.input.grid, layer.weights.grid, "weighted sums"
            formula: Phrase = x, " ", w
            shown, focus = [x, "×", w], [*focus, w]
            if layer.biases:
                formula, shown = (
                    (formula, " + ", layer.biases.grid),
                    [*shown, "+", layer.biases.grid],
                )
                focus.append(layer.biases.grid)
                rule += ", with the biases added to each row" * (len(matrix.rows) > 1)
        elif logits := self._logits(matrix):
            z, rule = logits.grid, "softmax of each row"
            formula, shown = say("exp({}) ÷ rowsum(exp({}))", z, z), ["softmax", z]
        else:
            formula = self._common(matrix, lambda node: equations.formula(node)[0])
            rule = "the activation, on each entry" if layer else "each logit's probability"
        return on_matrices(
            "forward",
            matrix.grid,
            formula,
            shown,
            lambda i, j: equations.value(matrix.rows[i][j]),
            rule=rule,
            note=equations.reasons.on_any_data(matrix.nodes),
            writes={(self.passes.output, "data"): Numeral(self.passes.output.quantity)}
            if self.passes.output in matrix.nodes
            else {},
            focus=focus,
            context=[layer.input.grid] if layer else [],
        )

    def scalar(self, node: Node) -> Draft:
        draft = replace(self.equations.value(node), focus=[self.passes.output])
        if node is not self.passes.output:
            return draft
        draft = replace(draft, writes={(node, "data"): draft.result or ""})
        formula = self._loss() if self.outline.loss else ""
        if not any(isinstance(piece, Grid) for piece in pieces(formula)):
            return draft
        result = Grid(by_name(node), [[node.quantity]])
        whole = on_matrices("forward", result, formula, (), lambda i, j: draft)
        asked = [replace(q, formula=formula, working="") for q in draft.questions]
        return replace(
            draft,
            symbols=whole.symbols,
            working="",
            join=whole.join,
            matrices=whole.matrices,
            entry=whole.entry,
            questions=asked,
        )

    def _loss(self) -> Phrase:
        """The loss, with a Σ for each kind of term that runs over a whole matrix."""
        kinds: defaultdict[tuple[float, str], list[tuple[Product, Phrase, object]]] = defaultdict(
            list
        )
        for term in self.equations.loss_terms(dense=True):
            formula = joined(" × ", term.factors)
            names = (piece for piece in pieces(formula) if isinstance(piece, Variable))
            place = next(filter(None, (self.places.get(x.quantity) for x in names)), None)
            lifted = self._lifted(formula, *place[1:]) if place else ""
            kinds[round(term.scale, 14), write(lifted, 17)].append((term, lifted, place))
        terms: list[Product] = []
        for kind in kinds.values():
            first, lifted, _ = kind[0]
            shapes = {piece.shape for piece in pieces(lifted) if isinstance(piece, Grid)}
            sizes = {rows * columns for rows, columns in shapes}
            if len(shapes) == 1 and sizes == {len(kind)} == {len({place for *_, place in kind})}:
                terms.append(Product(first.scale, (say("sum({})", lifted),)))
            else:
                terms += [term for term, *_ in kind]
        return summed(terms)

    # The backward pass

    def slope(self, node: Node) -> Draft:
        return replace(
            self.equations.gradient(node), rule="the chain rule", focus=[self.passes.output]
        )

    def gradient(self, matrix: Matrix) -> Draft:
        equations, layer = self.equations, self.layer_of.get(matrix)
        through: dict[Node, Node] = {}
        if layer and matrix is layer.total and layer.output is not matrix:
            through = dict(zip(matrix.nodes, layer.output.nodes))
            if len(through) != len(layer.output.nodes) or any(
                self.outline.activation(z) is not a for z, a in through.items()
            ):
                through = {}
        if layer and through:
            formula, shown, rule = self._through_activation(layer, through)
        else:
            formula, shown, rule = self._through_softmax(matrix) or self._through_uses(matrix)
        return on_matrices(
            "backward",
            self.gradients[matrix],
            formula,
            shown,
            lambda i, j: equations.gradient(node := matrix.rows[i][j], through.get(node)),
            rule=rule,
            note=equations.reasons.on_any_total(matrix.nodes),
            focus=[matrix.grid],
        )

    def _through_activation(
        self, layer: Layer, through: dict[Node, Node]
    ) -> tuple[Phrase, Sequence[Grid | str], str]:
        local = {z: self.equations.local(a, z) for z, a in through.items()}
        slope = self._common(layer.total, lambda z: local[z].definition)
        rule, upstream = "back through the activation, entry by entry", self.gradients[layer.output]
        if not slope:
            return "", (), rule
        slope = ("(", slope, ")") if notation.is_sum(slope) else slope
        name = Slope(layer.output.grid.name, layer.total.grid.name)
        slopes = Grid(name, [[local[z].quantity for z in row] for row in layer.total.rows])
        return (upstream, " ⊙ ", slope), [upstream, "⊙", slopes], rule

    def _through_softmax(self, matrix: Matrix) -> tuple[Phrase, Sequence[Grid | str], str] | None:
        for shares in self.computed:
            if self._logits(shares) is matrix and all(
                self.outline.users(z) == [p] and self.outline.users(p)
                for z, p in zip(matrix.nodes, shares.nodes)
            ):
                p, g = shares.grid, self.gradients[shares]
                return say("{} ⊙ ({} − rowsum({} ⊙ {}))", p, g, g, p), (), "back through softmax"
        return None

    def _through_uses(self, matrix: Matrix) -> tuple[Phrase, Sequence[Grid | str], str]:
        """A product for the layer that reads the matrix, plus what the loss adds to each entry."""
        equations = self.equations
        formula, shown, rule, uses = self._through_layer(matrix)
        if any(
            sum(u in self.outline.sums for u in self.outline.users(n)) != uses for n in matrix.nodes
        ):
            return "", (), "the chain rule"
        if formula and all(len(self.outline.users(node)) == uses for node in matrix.nodes):
            return formula, shown, rule
        direct = self._common(matrix, lambda node: summed(equations.chain_rule(node, sums=False)))
        if not direct or not formula:
            is_entropy = matrix.nodes[0] in self.outline.cross_entropy
            return direct, (), "cross-entropy's p − y" if is_entropy else "the slope of the loss"
        sign = " " if write(direct).startswith("−") else " + "
        return (formula, sign, direct), (), f"{rule}, and the loss's own term"

    def _through_layer(self, matrix: Matrix) -> tuple[Phrase, Sequence[Grid | str], str, int]:
        """The product, its grids, its rule, and how many weighted sums read each entry."""
        for layer in self.layers:
            delta, (samples, neurons) = self.gradients[layer.total], layer.total.grid.shape
            if matrix is layer.input:
                w = layer.weights.grid.transposed()
                return (delta, " ", w), [delta, "×", w], "δ goes back through the weights", neurons
            if matrix is layer.weights:
                x, rule = layer.input.grid.transposed(), "the outer product of the inputs and δ"
                return (
                    (x, " ", delta),
                    [x, "×", delta],
                    rule + ", summed over the samples" * (samples > 1),
                    samples,
                )
            if matrix is layer.biases and samples == 1:
                return delta, [delta], "a bias's gradient is its δ", 1
            if matrix is layer.biases:
                rule = "a bias's gradient is its δ, summed over the samples"
                return say("colsum({})", delta), ["colsum", delta], rule, samples
        return "", (), "", 0
