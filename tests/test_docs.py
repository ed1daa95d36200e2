"""The manual's code runs, its links lead somewhere, and it covers every public name."""

import inspect
import linecache
import re
from pathlib import Path

import pytest

import autograd
import nn

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = {page: page.read_text(encoding="utf-8") for page in PAGES}
PUBLIC = [(package, name) for package in (autograd, nn) for name in package.__all__]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [p for p in PAGES if "```python" in TEXT[p]], ids=name_of)
def test_the_code_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    scope = {"__name__": "manual"}
    for block in re.finditer(r"^```python\n(.*?)^```", TEXT[page], re.DOTALL | re.MULTILINE):
        # As in a notebook, the compiler can find each block's source under a name of its own.
        line = TEXT[page].count("\n", 0, block.start(1))
        name, source = f"{page}:{line}", "\n" * line + block[1]
        entry = len(source), None, source.splitlines(keepends=True), name
        monkeypatch.setitem(linecache.cache, name, entry)
        exec(compile(source, name, "exec"), scope)


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`.*?`", "", TEXT[page], flags=re.DOTALL)
    links = re.findall(r"\]\((?!http|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_public_name_is_in_the_manual():
    manual = "".join(TEXT.values())
    assert [name for _, name in PUBLIC if not re.search(rf"[`.]{name}\b", manual)] == []


def test_every_public_name_has_a_docstring():
    items = {name: getattr(package, name) for package, name in PUBLIC}
    for name, item in list(items.items()):
        if inspect.isclass(item):
            for member, found in inspect.getmembers(item):
                if member[0] != "_" and (inspect.isfunction(found) or isinstance(found, property)):
                    items[f"{name}.{member}"] = found
    assert [name for name, item in items.items() if not inspect.getdoc(item)] == []
