"""Two right engines, one in each style, and the means to spoil them."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCES = {
    "closures": (HERE / "lecture_engine.py").read_text(encoding="utf-8"),
    "stored": (HERE.parents[1] / "examples" / "my_engine_solved.py").read_text(encoding="utf-8"),
}


def build(source):
    scope = {"__name__": "student"}
    exec(compile(source, "student.py", "exec"), scope)
    return scope["Value"]


@pytest.fixture(params=SOURCES)
def style(request):
    return request.param


@pytest.fixture
def engine():
    """`engine(style, old, new, ...)` is that style's class, with each old text replaced."""

    def edited(style, *edits):
        source = SOURCES[style]
        for old, new in zip(edits[::2], edits[1::2]):
            assert old in source, old
            source = source.replace(old, new)
        return build(source)

    edited.sources, edited.build = SOURCES, build
    return edited
