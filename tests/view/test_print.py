"""Over random formulas and networks: sheets can be solved, print can be read, pictures are true."""

import csv
import io
import random
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from pypdf import PdfReader

import autograd as ag
import nn
from autograd import Value
from autograd.view.text import number, width

NUMBER = re.compile(r"(?<![\w.\[,×])\d+(?![\d×])")  # no part of a name or a shape
LOSSES = {
    "mse": ("linear", lambda y, t: nn.mse(y, t)),
    "sse": ("sigmoid", lambda y, t: nn.sse(y, t)),
    "hinge": ("linear", lambda y, t: nn.hinge(y, [2 * x - 1 for x in t])),
    "bce": ("sigmoid", lambda y, t: nn.binary_cross_entropy(y, t)),
    "logits": ("linear", lambda y, t: nn.binary_cross_entropy_with_logits(y, t)),
    "class": ("linear", lambda y, t: nn.cross_entropy(y, 1)),
    "shares": ("linear", lambda y, t: nn.cross_entropy(y, t)),
    "softmax mse": ("softmax", lambda y, t: nn.mse(y, t)),
    "log softmax": ("softmax", lambda y, t: -y[1].log()),
}


def formula(seed, size):
    """That many ops in two or three variables, each op using the one before."""
    rng = random.Random(seed)
    leaves = [Value(rng.uniform(0.5, 2), label=name) for name in "abc"[: 2 + seed % 2]]
    values = [leaves[0] * leaves[1] - leaves[-1]]
    for _ in range(size - 2):
        other = rng.choice([*leaves, 1 / 3, *values[-4:-1]])
        op = rng.choice([ag.add, ag.sub, ag.mul, ag.mul, ag.sin, ag.tanh, ag.sigmoid])
        values.append(op(*rng.sample([values[-1], other], 2)) if op.arity == 2 else op(values[-1]))
    return values[-1], leaves


def network(seed):
    """Each loss in turn: of one sample, of a batch, and of a batch with a penalty."""
    rng = random.Random(seed)
    (output, loss), kind = list(LOSSES.values())[seed % len(LOSSES)], seed // len(LOSSES) % 3
    nin, widths = rng.randint(1, 3), [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
    activation = rng.choice(["relu", "tanh", "sigmoid"])
    model = nn.MLP(nin, [*widths, 2], activation=activation, output=output, seed=seed)
    rows = [[rng.uniform(-2, 2) for _ in range(nin)] for _ in range(2 if kind else 1)]
    targets = [[Value(t, label=f"y{n}{i}") for i, t in enumerate((0, 1))] for n in range(len(rows))]
    total = sum(loss(model(x), t if seed % 2 else [0, 1]) for x, t in zip(rows, targets))
    if kind == 2:
        total = total / len(rows) + 0.01 * sum(p * p for p in model.parameters())
    return total, model, rows


def walk_of(detail, seed):
    if detail == "formula":
        return ag.explain(formula(seed, [4, 10, 25, 10, 60][seed % 5])[0], lr=0.1)
    return ag.explain(network(seed)[0], detail=detail, lr=0.1, digits=4 + 3 * (seed % 5 == 0))


def cases(seeds):
    return [(detail, seed) for detail in ("formula", "op", "neuron", "layer") for seed in seeds]


# A sheet can be solved.


def floats(text):
    return [float(x.replace("−", "-")) for x in text.strip("[] ").split()]


def solved(sheet, solve):
    """Each number that a sheet asks for, from its text alone."""
    text = re.sub(r"\n +\[[ _]+\]", "", str(sheet))
    _, preface, *_ = text.splitlines()
    given = re.findall(r"(?:^Given|,) (\S+) = (\S+?)(?=, |\. Give )", preface)
    known = {name: floats(x)[0] for name, x in given}
    for name, rows in re.findall(r"\n  (.+) \(\d×\d\) =((?:\n +\[.*\])+)", text):
        known[name] = np.array([floats(row) for row in rows.strip().splitlines()])
    given, shares, answers = set(known), {}, []
    for line in re.findall(r"(?m)^  \d+\.  (.*)$", text):
        equation, _, where = re.sub(" = _+", "", line).partition(",  where ")
        name, sign = re.match(r"(.+?) (=|\+=|←) ", equation).groups()
        assert "…" not in line and (sign == "←" or name not in given)
        for matrix, entries in [*known.items()]:
            for (i, j), entry in np.ndenumerate(entries) if np.ndim(entries) else ():
                known[f"{matrix}[{i + 1},{j + 1}]"] = entry
        answer = sum(shares[name]) if "(from " in equation else solve(equation, where, known)
        answers += [*np.ravel(answer)]
        if sign == "+=":
            shares.setdefault(name, []).append(answer)
        if sign != "←":
            known[name] = answer
        if entry := re.fullmatch(r"(.+)\[(\d),(\d)\]", name):  # a matrix that goes entry by entry
            i, j, whole = int(entry[2]), int(entry[3]), known.get(entry[1], np.zeros((0, 0)))
            whole = np.pad(whole, [(0, max(i - len(whole), 0)), (0, max(j - whole.shape[1], 0))])
            whole[i - 1, j - 1], known[entry[1]] = answer, whole
    return answers


def table_of(sheet):
    return list(csv.DictReader(io.StringIO(sheet.to_bytes("csv").decode("utf-8-sig"))))


@pytest.mark.parametrize(("detail", "seed"), cases(range(0, 2 * len(LOSSES), 2)))
def test_the_key_follows_from_the_printed_sheet_to_its_last_digit(detail, seed, solve):
    walk = walk_of(detail, seed)
    assert_key_follows(walk.variant(seed) if seed % 6 == 2 else walk, solve)


@pytest.mark.parametrize("detail", ["op", "neuron", "layer"])
@pytest.mark.parametrize("shares", [[0.1, 0.8, 0.2], [1 / 30, 28 / 30, 1 / 30]])
def test_so_it_does_with_thirds_in_a_mean_in_the_targets_or_in_the_rate(detail, shares, solve):
    ps = nn.softmax(nn.MLP(2, [3], seed=5)([1, 2]))
    loss = -sum(t * p.log() for t, p in zip(shares, ps)) / 3
    assert_key_follows(ag.explain(loss, detail=detail, lr=1 / 3), solve)


def assert_key_follows(walk, solve):
    key = [float(row["answer"]) for row in table_of(walk.worksheet(answers=True))]
    answers = solved(walk.worksheet(), solve)
    assert len(answers) == len(key)
    for answer, expected in zip(answers, key):
        digits = max(len(f"{abs(expected):.12e}".split("e")[0].rstrip("0")) - 1, 4)
        half_a_unit = 0.5001 * 10.0 ** (np.floor(np.log10(abs(expected) or 1e-20)) + 1 - digits)
        assert abs(answer - expected) <= half_a_unit + 1e-14


@pytest.mark.parametrize(("detail", "seed"), cases([0, 8]))
def test_no_format_shows_an_answer_early(detail, seed):
    walk = walk_of(detail, seed)
    sheet, key = walk.worksheet(), table_of(walk.worksheet(answers=True))
    assert {row["answer"] for row in table_of(sheet)} == {""}
    preface = str(sheet).partition("Forward pass")[0] + " ".join(row["question"] for row in key)
    answers = {row["answer"].lstrip("-") for row in key if len(row["answer"]) > 5}
    answers -= set(re.findall(r"[\d.]+\d", preface))  # such as a slope that is a given
    page = " ".join(words for svg in pages_of(sheet) for words, *_ in printed(svg))
    for text in page, sheet.to_bytes("tex").decode():
        assert answers and not answers & set(re.findall(r"[\d.]+\d", text))


def test_a_graph_that_has_no_sheet_is_refused():
    model = nn.MLP(9, [2, 1], seed=0)
    with pytest.raises(ValueError, match="smaller network"):
        ag.explain(nn.mse(model(range(9)), 1), detail="layer").worksheet()
    with pytest.raises(ValueError, match="works nothing out"):
        ag.explain(Value(1)).worksheet()


def test_labels_stay_text_in_a_spreadsheet():
    labels = ["=A1", "@SUM(A1)", "-2", " +3", 'a,"b";\n', "1e5"]
    y = sum(Value(-2, label=label) ** 2 for label in labels)
    rows = table_of(ag.explain(y, lr=0.25).worksheet(answers=True))
    updates = [row for row in rows if row["phase"] == "update"]
    names = [row["question"].partition(" ←")[0] for row in updates]
    assert names == ["'=A1", "'@SUM(A1)", "(-2)", "( +3)", 'a,"b";\\n', "1e5"]
    assert {float(row["answer"]) for row in updates} == {-1}
    assert table_of(ag.explain(Value(0).log()).worksheet(answers=True))[0]["answer"] == "'-inf"


# Print can be read.


def printed(svg):
    """Each piece of text on a page, with its size and its box in points."""
    root = ElementTree.fromstring(svg)
    transform = root.find("{*}g").get("transform")
    scale, _, _, dx, dy = map(float, re.findall(r"-?[\d.]+", transform))
    for text in root.findall(".//{*}text"):
        words, size = text.text.replace("\xa0", " "), float(text.get("font-size")) * scale
        if words.strip():
            x, y = (float(text.get("x")) + dx) * scale, (float(text.get("y")) + dy) * scale
            x += width(words[: len(words) - len(words.lstrip())], 0.8 * size)
            yield words, size, (x, y - 0.7 * size, x + width(words.strip(), 0.8 * size), y)


def assert_legible(svg, smallest):
    wide, high = map(int, re.findall(r'"(\d+)pt"', svg))
    texts = list(printed(svg))
    assert [
        (words, size) for words, size, _ in texts if NUMBER.search(words) and size < smallest
    ] == []
    assert [w for w, _, (a, b, c, d) in texts if min(a, b) < 0 or c > wide or d > high] == []
    for (first, _, a), (second, _, b) in combinations(texts, 2):
        is_apart = min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1])
        assert is_apart, (first, second)
    return "".join(words for words, *_ in texts).replace(" ", "")


def pages_of(sheet):
    return re.findall(r"<svg.*?</svg>", sheet._repr_html_(), re.DOTALL)


@pytest.mark.parametrize(("detail", "seed"), cases([1, 14, 23]))
def test_no_number_on_a_sheet_or_key_is_under_7_points(detail, seed):
    sheet = walk_of(detail, seed).worksheet(answers=seed != 14)
    pages = pages_of(sheet)
    for n, page in enumerate(pages[:4], 1):
        assert f"Page{n}of{len(pages)}" in assert_legible(page, 7)


@pytest.mark.parametrize(("detail", "seed"), cases([2, 15, 19]))
def test_no_number_on_a_slide_is_under_14_points(detail, seed):
    walk = walk_of(detail, seed)
    for index in {*random.Random(seed).sample(range(len(walk)), 4), len(walk) - 2}:
        assert walk[index].answer in assert_legible(walk.frame(index).svg, 14)


@pytest.mark.parametrize("size", [10, 25])
def test_a_long_formula_keeps_its_picture_in_the_pdf(size):
    sizes, walk = {}, ag.explain(formula(0, size)[0])

    def visit(text, page_matrix, text_matrix, font, font_size):
        sizes[text.strip()] = abs(font_size * text_matrix[0] * page_matrix[0])

    for page in PdfReader(io.BytesIO(walk.worksheet(answers=True).to_bytes("pdf"))).pages:
        page.extract_text(visitor_text=visit)
    assert any(text.startswith("grad") for text in sizes)
    assert min(size for text, size in sizes.items() if text) >= 7


def test_a_long_drawing_takes_the_shape_of_a_slide_and_fits_a_notebook():
    y = formula(2, 60)[0]
    y.backward()
    wide, high = map(int, re.findall(r'"(\d+)pt"', ag.draw(y).svg))
    assert 1.3 < wide / high < 2.3 and 15 * min(960 / wide, 540 / high) > 5.5
    root = ElementTree.fromstring(ag.draw(y)._repr_svg_())
    assert "max-width: 100%" in root.get("style") and root.get("viewBox")


def test_a_long_title_is_whole_and_a_blank_stays_on_its_line():
    title = "Homework 3: backpropagation through one wide neuron, and one step of descent"
    walk = ag.explain(nn.Neuron(12, seed=0)(range(12)), detail="neuron", title=title)
    assert title.replace(" ", "") in assert_legible(walk.frame(0).svg, 14)
    key = assert_legible(pages_of(walk.worksheet(answers=True, number=7))[0], 7)
    assert f"{title}, sheet 7: answers".replace(" ", "") in key and "Sheet7,page1" in key
    texts = [each for page in pages_of(walk.worksheet()) for each in printed(page)]
    levels = [box[3] for words, _, box in texts if "__" not in words]
    blanks = [box[3] for words, _, box in texts if words.startswith("= __")]
    assert blanks and all(min(abs(y - level) for level in levels) < 1 for y in blanks)


def test_a_letter_that_no_font_has_is_named(recwarn):
    ag.draw(Value(1, label="κλίση ∂ é")).to_bytes("pdf")
    lost = ag.draw(Value(1), title="x\U0010fffd")
    assert lost.svg and lost._repr_png_() and not recwarn
    for file_format in "pdf", "png":
        with pytest.warns(UserWarning, match=r"no installed font has . \(U\+10FFFD\)"):
            lost.to_bytes(file_format)


# A picture shows the user's graph.


@pytest.mark.parametrize("seed", range(12))
def test_a_formula_is_drawn_op_by_op_with_every_variable(seed, texts):
    y, leaves = formula(seed, 20 + 5 * seed)
    drawing = ag.draw(y)
    assert drawing.detail == "op"
    assert sorted(card[0] for card in texts(drawing, "input")) == [x.label for x in leaves]


@pytest.mark.parametrize("seed", range(2 * len(LOSSES)))
def test_a_network_keeps_its_numbering_and_its_named_leaves(seed, texts):
    loss, model, rows = network(seed)
    model.parameters()[0].label = "first"
    sample = len(rows) - 1
    x, expected = rows[sample], []
    for layer in model.layers:
        # Binary cross-entropy reads a sigmoid's logit, so that sigmoid is no part of the graph.
        is_skipped = layer is model.layers[-1] and list(LOSSES)[seed % len(LOSSES)] == "bce"
        x = [(ag.dot(n.w, x, n.b) if is_skipped else n(x)).data for n in layer.neurons]
        expected += [[f"n{i}", number(output, 3)] for i, output in enumerate(x)]
    assert texts(ag.draw(loss, "neuron", sample=sample), "neuron") == expected
    assert ag.draw(loss, "layer").detail == "layer"
    named = {leaf.label for leaf in leaves_of(loss) if leaf.label}
    for detail in "op", "neuron", "layer":
        assert named <= set(re.findall(r"\w+", ag.draw(loss, detail).dot))


def leaves_of(value):
    seen, stack = set(), [value]
    while stack:
        if isinstance(node := stack.pop(), Value) and node not in seen:
            seen.add(node)
            stack += node.parents
    return [node for node in seen if not node.parents]
