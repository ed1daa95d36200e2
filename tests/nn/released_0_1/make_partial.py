"""How release 0.1.0 wrote partial.npz, for a model that it could not search whole."""

from pathlib import Path
from types import SimpleNamespace

import nn


class Partial(nn.Module):
    def __init__(self, sign):
        labels = ["z", "a", "b", "skipped", "set"]
        z, a, b, skipped, last = (nn.Parameter(sign * i, name) for i, name in enumerate(labels, 1))
        self.box, self.z, self.bag = SimpleNamespace(a=a, b=b, skipped=skipped), z, {last}

    def parameters(self):
        return [*super().parameters(), self.box.b, self.box.a]


if __name__ == "__main__":
    model = Partial(1.0)
    optimizer = nn.SGD(model.parameters(), momentum=0.9)
    optimizer.state["velocity"][:] = [10 * p.data for p in optimizer.parameters]
    nn.save(model, Path(__file__).with_name("partial.npz"), optimizer)
