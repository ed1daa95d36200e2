"""Frames, slides, animations, worksheets and LaTeX."""

import io
import re
import shutil
import subprocess

import pytest
from PIL import Image
from pypdf import PdfReader

import autograd as ag
from autograd import Value


def pages(pdf):
    """The text of each page, without its spaces."""
    return ["".join(page.extract_text().split()) for page in PdfReader(io.BytesIO(pdf)).pages]


def test_a_frame_shows_what_is_known_after_its_step(walk, texts):
    assert texts(walk.frame(2), "output") == [["out", "+", "data", "", "grad", ""]]
    assert texts(walk.frame(8), "computed")[0] == ["h", "×", "data", "6", "grad", "7"]
    assert "Paths join: h.grad = 1 + 6 = 7." in texts(walk.frame(8))
    assert walk.frame(-1).svg == walk.frame(11).svg
    assert [card[-1] for card in texts(walk.frame(-1), "input")] == ["39", "26"]
    with pytest.raises(IndexError, match="12 steps"):
        walk.frame(12)


def test_a_frame_of_a_large_graph_is_a_close_up_of_its_step(batch, texts):
    walk = ag.explain(batch[1])
    frame = walk.frame(-1)
    assert re.findall(r'"(\d+)pt"', frame.svg) == ["960", "540"]
    assert "L0.n0.b" in texts(frame) and len(texts(frame, "node")) < 60


def test_slides_have_a_page_of_real_text_for_each_step(textbook, tmp_path):
    walk = textbook[1]
    deck = pages(walk.save(tmp_path / "deck.pdf").read_bytes())
    assert len(deck) == len(walk)
    assert PdfReader(tmp_path / "deck.pdf").pages[0].mediabox[2:] == [960, 540]
    assert all(step.answer in page for step, page in zip(walk, deck))
    assert "0.298371109" not in deck[7]


def test_a_gif_has_a_frame_for_each_step(tmp_path):
    walk = ag.explain(Value(1).exp())
    with Image.open(walk.save(tmp_path / "y.gif")) as gif:
        assert (gif.n_frames, gif.size) == (len(walk), (1280, 720))


@pytest.mark.parametrize("kind", ["pdf", "tex", "txt"])
def test_a_worksheet_hides_every_answer_that_its_key_gives(kind, textbook):
    walk = textbook[1]
    sheet, key = (walk.worksheet(answers).to_bytes(kind) for answers in (False, True))
    sheet, key = ("".join(pages(x)) if kind == "pdf" else x.decode() for x in (sheet, key))
    for answer in [step.answer.lstrip("−") for step in walk[:-1]] + ["0.35891648"]:
        assert answer in key and answer not in sheet
    assert "0.55" in sheet


def test_a_worksheet_gives_what_is_left_out_and_asks_for_joined_totals(graph):
    y, variables = graph("h = a*exp(b); h*h", a=2, b=0)
    sheet = str(ag.explain(y, wrt=variables["a"]).worksheet(answers=True))
    assert "Given a = 2, v1 = 1, out.grad = 1." in sheet and "= 2 + 2 = 4\n" in sheet


def test_latex_writes_the_chain_rule_along_every_path(graph):
    y, variables = graph("h = a*b; h*h + h", a=2, b=3)
    source = ag.explain(y, wrt=variables["a"]).to_bytes("tex").decode()
    chain = re.sub(r"[{} ]|\\(text|partial|frac|displaystyle)", "", source.split(r"\step ")[-1])
    assert chain.startswith(r"$outa=outv_1\timesv_1h\timesha+outh\timesha=")
    assert r"=1\times12\times3+1\times3=39$" in chain


def test_the_chain_rule_counts_the_paths_that_it_has_no_room_for():
    y = Value(1, label="x")
    for _ in range(30):
        y = y * 2 + y
    chain = ag.explain(y, digits=15).to_bytes("tex").decode().split(r"\step ")[-1]
    assert r"\ldots" in chain and f"= {{{3**30}}}$" in chain


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_whatever_the_labels(labels, tmp_path):
    odd = ag.primitive(
        "o_d^d", abs, lambda x, out: (1,), rule="50% & #", formulas=["^^{0}^ \\x {{"]
    )
    names = [*labels, r"\input{nowhere}", "a_b^c~%#", "α1", "w[x,y]", "😀", r"\fi", "^^5c"]
    y = sum(odd(Value(-i, label=name) ** 2) ** Value(0.5) / 1e-9 for i, name in enumerate(names))
    for document in ag.explain(y, title=labels[1], lr=1), ag.explain(y, depth=5).worksheet():
        document.save(tmp_path / "y.tex")
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "y.tex"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stdout[-800:]


def test_labels_show_as_typed_on_slides(labelled, labels, texts):
    shown = texts(ag.explain(labelled, title=labels[3]).frame(0))
    assert labels[0] in shown and labels[3] in shown


def test_a_notebook_that_is_not_trusted_still_gets_a_picture(walk):
    kept = re.sub(r"<(iframe|style)\b.*?</\1>", "", walk._repr_html_(), flags=re.DOTALL)
    assert '<img src="data:image/png;base64,iVBOR' in kept and "trust the notebook" in kept
    assert ag.draw(Value(1) + 1)._repr_png_().startswith(b"\x89PNG")


def test_too_many_steps_are_refused_before_any_work(batch, tmp_path):
    with pytest.raises(ValueError, match=r'up to 300 steps.*detail="neuron"'):
        ag.explain(batch[1]).save(tmp_path / "y.pdf")
    with pytest.raises(ValueError, match="not as 'gif'"):
        ag.explain(Value(1).exp()).worksheet().save(tmp_path / "y.gif")
    assert not list(tmp_path.iterdir())
