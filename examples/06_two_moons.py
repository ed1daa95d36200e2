"""Lesson 6. Train a network in a page: turn the knobs, see it fail, and step into any point.

It writes one page that works offline. With --csv it trains on your own points in the plane.
"""

import argparse
import math
import sys

from course import output
from failures import failures
from points import SHAPES, read_csv
from tqdm import trange

import nn

ACTIVATIONS = ["tanh", "relu", "sigmoid", "leaky_relu", "elu", "silu", "gelu"]

parser = argparse.ArgumentParser(description=__doc__)
source = parser.add_mutually_exclusive_group()
source.add_argument("--shape", choices=SHAPES, default="moons", help="default: moons")
source.add_argument("--csv", metavar="FILE", help="rows of x,y,class; a header is optional")
parser.add_argument(
    "--columns", nargs=3, metavar=("X", "Y", "CLASS"), help="by name, or by number from 1"
)
parser.add_argument("--encoding", help="such as cp1250; not needed for UTF-8, UTF-16 or cp1252")
parser.add_argument(
    "--header", action=argparse.BooleanOptionalAction, help="for a first row that could be either"
)
parser.add_argument("--decimal", choices=[".", ","], metavar="MARK", help="to settle 1,234: . or ,")
parser.add_argument("--hidden", type=int, nargs="+", default=[6, 6], help="default: 6 6")
parser.add_argument("--activation", choices=ACTIVATIONS, default="tanh")
parser.add_argument("--steps", type=int, default=120, help="of the loop in Python; default: 120")
parser.add_argument("--lr", type=float, default=0.03, help="Adam's learning rate; default: 0.03")
parser.add_argument("--seed", type=int, default=0)
args = parser.parse_args()
if args.steps < 1:
    parser.error("--steps must be at least 1")

try:
    if args.csv:
        points = read_csv(args.csv, args.header, args.decimal, args.columns, args.encoding)
    else:
        points = SHAPES[args.shape](args.seed)
    sizes = [*args.hidden, len(points.classes)]
    model = nn.MLP(2, sizes, activation=args.activation, init="xavier", seed=args.seed)
    optimizer = nn.Adam(model.parameters(), lr=args.lr)
except (OSError, ValueError) as error:
    parser.error(str(error))

if args.csv:  # a wrong encoding, a lost row or a misspelt class would otherwise pass unseen
    if points.encoding != "utf-8" and not args.encoding:
        print(f"read as {points.encoding}: if letters look wrong, give --encoding", file=sys.stderr)
    for line, cells in points.left_out.items():
        print(f"left out line {line}: {[cell for cell in cells if cell]}", file=sys.stderr)
    for label, name in enumerate(points.classes):
        print(f"points in class {name!r}: {points.labels.count(label)}", file=sys.stderr)

# Inputs far from 0, or on different scales, saturate the first layer. So standardise them.
X, y = points.standardised().tolist(), points.labels

# Each row: a model, its optimiser, the share of the points that is held out, and what to try.
rows = {
    f"{'-'.join(map(str, [2, *sizes]))} {args.activation}": (
        model,
        optimizer,
        0.2,
        "Run it, and then drag a point or a wire, or click a point to step into it.",
    )
}
if not args.csv:
    rows |= failures(len(points.classes), args.seed)
models, optimizers, shares, notes = (dict(zip(rows, column)) for column in zip(*rows.values()))
try:
    page = nn.playground(
        models,
        X,
        y,
        loss=nn.cross_entropy,
        optimizer=optimizers,
        validation=shares,
        note=notes,
        title=points.title,
        features=[f"{axis} (standardised)" for axis in points.axes] if args.csv else None,
        classes=points.classes,
    )
except ValueError as error:  # There are too many weights or points.
    parser.error(str(error))

# What the page does, in full. nn.fit, in the next lesson, is this loop compiled.
losses = []
for step in trange(args.steps + 1, leave=False, disable=None):
    logits = [model(x) for x in X]
    loss = sum(map(nn.cross_entropy, logits, y)) / len(X)
    if not math.isfinite(loss.data):
        parser.error(f"the loss is {loss.data} at step {step}: try a smaller --lr")
    optimizer.zero_grad()
    loss.backward()
    losses.append(loss.data)
    if step < args.steps:
        optimizer.step()

right = sum(row.index(max(row)) == label for row, label in zip(logits, y))
print(f"loss: {losses[0]:.4f} at first, {loss.data:.4f} after {args.steps} steps")
print(f"training points on the right side: {right} of {len(X)}")
page.save(output("06_two_moons.html"))
