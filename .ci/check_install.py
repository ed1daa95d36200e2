"""Use an installed copy as a newcomer would. With --bare, llvmlite and pygraphviz are absent."""

import re
import subprocess
import sys
import warnings
from pathlib import Path

import autograd as ag
import nn

CHECKOUT = Path(__file__).resolve().parent.parent
bare = "--bare" in sys.argv
assert CHECKOUT / "autograd" not in Path(ag.__file__).parents, "this is not the installed copy"
assert all((Path(package.__file__).parent / "py.typed").exists() for package in (ag, nn))

command = [sys.executable, "-I", "-m", "autograd", "w*x + b", "w=2", "x=-3", "b=0.5"]
assert "5.5" in subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout

model = nn.MLP(1, [1], seed=0)
with warnings.catch_warnings(record=True) as warned:
    warnings.simplefilter("always")
    optimizer = nn.SGD(model.parameters(), lr=0.4)
    nn.fit(model, [[0], [1]], [1, 3], loss=nn.mse, optimizer=optimizer, epochs=200, progress=False)
assert abs(model([2]).data - 5) < 1e-6
assert ["llvmlite" in str(warning.message) for warning in warned] == [True] * bare

y = model([2])
assert "digraph" in ag.draw(y).dot and "swap multiplier" in str(ag.explain(y))
if bare:
    for package, use in [
        ("llvmlite", lambda: ag.compile(abs, 1.0)),
        ("pygraphviz", lambda: ag.draw(y).svg),
    ]:
        try:
            use()
        except ImportError as error:
            assert package in str(error)
        else:
            raise AssertionError(f"it worked without {package}")
else:
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", readme, re.DOTALL)[:2]), {})
    assert "<svg" in Path("neuron.svg").read_text(encoding="utf-8")
    for page in "steps.html", "train.html":
        assert "<script" in Path(page).read_text(encoding="utf-8")
    walk = ag.explain(y)
    assert walk.to_bytes("pdf").startswith(b"%PDF") and walk.to_bytes("gif").startswith(b"GIF")
    assert b"documentclass" in walk.to_bytes("tex") and "<iframe" in walk._repr_html_()
    assert ag.draw(y).to_bytes("png").startswith(b"\x89PNG")
print(f"The installed copy works{' without llvmlite and pygraphviz' * bare}.")
