"""Refuse to run when PyPI's unrelated `autograd` is installed in the same folder.

pip mixes the two without a word, and keeps the `__init__.py` of whichever came last. Theirs imports
a module of this name, and a folder wins over a module, so this check runs in either order.
"""

import os

_THEIRS = __path__[0] + ".py"

if os.path.exists(_THEIRS):
    raise ImportError(
        f"scalar-autograd and PyPI's unrelated autograd are mixed in {os.path.dirname(_THEIRS)}, "
        "and one has overwritten part of the other. Run `pip uninstall -y autograd "
        "scalar-autograd`, then install only the one that you want"
    )
