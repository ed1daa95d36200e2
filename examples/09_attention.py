"""Lesson 9. A small GPT, in lists and loops, reads text a character at a time and learns to write.

Nothing here is hidden in a library: a matrix is a list of lists, and each number is a Value. One
decorator, `@ag.jit`, is what makes it train in seconds. Take it away, and only the time changes.

The text is "The Zen of Python" by Tim Peters, which is in the public domain and comes with Python.
It is short, so the model learns it by heart: the losses here measure memory, not English.
"""

import codecs
import contextlib
import io
import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
from course import output, panels

import autograd as ag
import nn

with contextlib.redirect_stdout(io.StringIO()):  # importing it prints it
    import this

TEXT = codecs.decode(this.s, "rot13")
ALPHABET = sorted(set(TEXT))
CONTEXT, WIDTH, HEADS, STEPS = 16, 24, 3, 8_000
random.seed(0)


def matrix(rows, columns=WIDTH):
    return [[ag.Value(random.gauss(0, 0.1)) for _ in range(columns)] for _ in range(rows)]


weights = {
    "characters": matrix(len(ALPHABET)),
    "places": matrix(CONTEXT),
    **{name: matrix(WIDTH) for name in ("query", "key", "value", "mix")},
    "up": matrix(3 * WIDTH),
    "down": matrix(WIDTH, 3 * WIDTH),
    "scores": matrix(len(ALPHABET)),
}


def encode(text):
    return [ALPHABET.index(character) for character in text]


def linear(name, xs):
    return [sum(w * x for w, x in zip(row, xs)) for row in weights[name]]


def add(xs, ys):
    return [x + y for x, y in zip(xs, ys)]


def normalise(xs):
    scale = (sum(x * x for x in xs) / len(xs) + 1e-5) ** -0.5
    return [x * scale for x in xs]


def softmax(scores):
    peak = max(score.data for score in scores)  # taking it off keeps exp from overflowing
    terms = [(score - peak).exp() for score in scores]
    total = sum(terms)
    return [term / total for term in terms]


def attend(query, memory):
    """Each head asks a question of every character so far, and takes most from those that answer.

    Returns what the heads found, and the share that each gave to each character.
    """
    found, shares, size = [], [], WIDTH // HEADS
    for head in range(HEADS):
        part = range(head * size, (head + 1) * size)
        answers = [sum(query[i] * key[i] for i in part) / math.sqrt(size) for key, _ in memory]
        shares.append(softmax(answers))
        found += [sum(s * value[i] for s, (_, value) in zip(shares[-1], memory)) for i in part]
    return found, shares


def read(tokens):
    """After each token, a score for each character that might come next, and where it looked."""
    memory = []
    for place, token in enumerate(tokens):
        x = add(weights["characters"][token], weights["places"][place])
        seen = normalise(x)
        memory.append((linear("key", seen), linear("value", seen)))
        found, shares = attend(linear("query", seen), memory)
        x = add(x, linear("mix", found))
        x = add(x, linear("down", [h.relu() for h in linear("up", normalise(x))]))
        yield linear("scores", x), shares


@ag.jit
def surprise(tokens):
    """The loss: on average, minus the log of the chance that it gave to the character that came."""
    guesses = zip(read(tokens[:-1]), tokens[1:])
    losses = [-softmax(scores)[following].log() for (scores, _), following in guesses]
    return sum(losses) / len(losses)


@ag.jit
def chances(tokens, temperature):
    """Of each next character. A low temperature favours the likeliest."""
    *_, (scores, _) = read(tokens)
    return [p.data for p in softmax([score / temperature for score in scores])]


def write(text, length, temperature):
    for _ in range(length):
        text += random.choices(ALPHABET, chances(encode(text[-CONTEXT:]), temperature))[0]
    return text


parameters = [w for rows in weights.values() for row in rows for w in row]
optimizer = nn.Adam(parameters)
losses = []
for step in range(STEPS):
    start = random.randrange(len(TEXT) - CONTEXT)
    loss = surprise(encode(TEXT[start : start + CONTEXT + 1]))
    optimizer.zero_grad()
    loss.backward()
    optimizer.lr = 0.004 * (1 - step / STEPS)
    optimizer.step()
    losses.append(loss.data)

# Without attention the model would see only the last character. Then nothing could beat counting
# what follows each one.
pairs, firsts = Counter(pairwise(TEXT)), Counter(TEXT[:-1])
floor = -sum(n * math.log(n / firsts[first]) for (first, _), n in pairs.items()) / (len(TEXT) - 1)
print(f"parameters: {len(parameters):,}")
print(f"guessing evenly: {math.log(len(ALPHABET)):.3f}")
print(f"the best from one character: {floor:.3f}")
print(f"with attention: {np.mean(losses[-500:]):.3f}")
print(f"calls of the loss: {surprise.stats()}")
for temperature in 0.2, 2.0:
    print(f"\nAt temperature {temperature}:\n{write('Beautiful is bet', 200, temperature)}\n")

figure, (progress, looks) = panels(2)
progress.plot(range(100, STEPS + 1, 100), np.reshape(losses, (-1, 100)).mean(axis=1), label="GPT")
progress.axhline(floor, color="0.6", linestyle="--", label="the best from one character")
progress.set(title="Context helps", xlabel="step", ylabel="training loss", ylim=0)
progress.legend()

# Outside `surprise`, the same functions run in plain Python, so anything inside can be looked at.
line = "Simple is better"
attention = np.full((len(line), len(line)), np.nan)
for place, (_, shares) in enumerate(read(encode(line))):
    attention[place, : place + 1] = np.mean([[s.data for s in head] for head in shares], axis=0)
    for column in range(place + 1):
        looks.text(column, place, line[column], ha="center", va="center")
looks.imshow(attention, cmap="Oranges", vmin=0, vmax=1.3, aspect="auto")
looks.set(title="Where the heads look, after each character", xticks=[], yticks=[])
looks.grid(False)
figure.savefig(output("09_attention.png"))
