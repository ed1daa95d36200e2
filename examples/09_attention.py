"""Lesson 9. One layer of attention reads text a character at a time, and learns to write it.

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
CONTEXT, WIDTH, EPOCHS = 12, 32, 150


def encode(text):
    return [ALPHABET.index(character) for character in text]


def table(rows):
    return [[nn.Parameter(random.gauss(0, 0.5)) for _ in range(WIDTH)] for _ in range(rows)]


def linear():
    return nn.Layer(WIDTH, WIDTH, activation="linear", init="xavier")


class Attention(nn.Module):
    """From CONTEXT characters, a logit for each character that might come next."""

    def __init__(self):
        self.characters, self.places = table(len(ALPHABET)), table(CONTEXT)
        self.query, self.key, self.value = linear(), linear(), linear()
        self.logits = nn.MLP(WIDTH, [64, len(ALPHABET)], init="xavier")

    def embed(self, tokens):
        # self.characters[token] would choose a row in Python, which compiled code cannot do.
        rows = [ag.take(self.characters, token) for token in tokens]
        return [[c + p for c, p in zip(row, place)] for row, place in zip(rows, self.places)]

    def attention(self, xs):
        """The last character asks a question, and each character's share is how well it answers."""
        query = self.query(xs[-1])
        return nn.softmax([ag.dot(query, self.key(x)) / math.sqrt(WIDTH) for x in xs])

    def __call__(self, tokens):
        xs = self.embed(tokens)
        shares, values = self.attention(xs), [self.value(x) for x in xs]
        mixed = [ag.dot(shares, column) for column in zip(*values)]
        return self.logits([x + m for x, m in zip(xs[-1], mixed)])


def write(prompt, length, temperature):
    """Draws each next character in turn. A low temperature favours the likeliest."""
    for _ in range(length):
        [logits] = nn.predict(model, [encode(prompt[-CONTEXT:])])
        prompt += random.choices(ALPHABET, np.exp((logits - logits.max()) / temperature))[0]
    return prompt


X = [encode(TEXT[i : i + CONTEXT]) for i in range(len(TEXT) - CONTEXT)]
y = encode(TEXT[CONTEXT:])

random.seed(0)
model = Attention()
optimizer = nn.Adam(model.parameters(), lr=0.005)


def slow_down(epoch, history):
    optimizer.lr *= 0.98


history = nn.fit(
    model, X, y, loss=nn.cross_entropy, optimizer=optimizer, epochs=EPOCHS, callback=slow_down
)

# Without attention the model would see only the last character. Then nothing could beat counting
# what follows each one.
pairs, firsts = Counter(pairwise(TEXT[CONTEXT - 1 :])), Counter(TEXT[CONTEXT - 1 : -1])
floor = -sum(n * math.log(n / firsts[first]) for (first, _), n in pairs.items()) / len(y)
print(f"parameters: {len(model.parameters()):,}")
print(f"guessing evenly: {math.log(len(ALPHABET)):.3f}")
print(f"the best from one character: {floor:.3f}")
print(f"with attention: {history.loss[-1]:.3f}")
for temperature in 0.2, 2:
    print(f"\nAt temperature {temperature}:\n{write('Beautiful is', 200, temperature)}\n")

figure, (progress, looks) = panels(2)
progress.plot(range(1, EPOCHS + 1), history.loss, label="with attention")
progress.axhline(floor, color="0.6", linestyle="--", label="the best from one character")
progress.set(title="Context helps", xlabel="epoch", ylabel="training loss")
progress.legend()

# The same methods run in plain Python, so anything inside the model can be looked at.
line = "Simple is better than complex."
windows = [line[i : i + CONTEXT] for i in range(len(line) - CONTEXT)]
shares = [[s.data for s in model.attention(model.embed(encode(w)))] for w in windows]
looks.imshow(shares, cmap="Oranges", vmin=0, vmax=1.4, aspect="auto")
for row, window in enumerate(windows):
    for column, character in enumerate(window):
        looks.text(column, row, character, ha="center", va="center")
looks.set_yticks(range(len(windows)), [f"→ {character}" for character in line[CONTEXT:]])
looks.yaxis.tick_right()
looks.set(title="Where it looks for the next character", xticks=[])
looks.grid(False)
figure.savefig(output("09_attention.png"))
