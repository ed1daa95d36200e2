"""Five ways for training to fail, for lesson 6. Each can be cured in the page."""

import nn


def failures(classes: int, seed: int) -> dict:
    """By its name: a model, its optimiser, the share of the points held out, and what to try."""

    def mlp(hidden, activation, init):
        return nn.MLP(2, [*hidden, classes], activation=activation, init=init, seed=seed)

    hasty = mlp([6, 6], "leaky_relu", "he")
    dying = mlp([6, 6], "relu", "he")
    deep = mlp([6] * 5, "sigmoid", "xavier")
    blank = mlp([6], "tanh", "zeros")
    wide = mlp([16, 16], "relu", "he")
    return {
        "A rate too high": (
            hasty,
            nn.SGD(hasty.parameters(), lr=10),
            0.2,
            "Run: each step overshoots by more than the last. Set the rate to 0.3, and reset.",
        ),
        "Dead ReLUs": (
            dying,
            nn.Adam(dying.parameters(), lr=2),
            0.2,
            "Run: long steps push ReLUs below 0 on every point, where no gradient can reach them. "
            "Set the rate to 0.03, and reset.",
        ),
        "A vanishing gradient": (
            deep,
            nn.SGD(deep.parameters(), lr=0.3),
            0.2,
            "Run: each sigmoid shrinks the gradient, so layer 1 hardly moves. "
            "Choose Adam at a rate of 0.03, which scales each weight's step.",
        ),
        "Zero initialisation": (
            blank,
            nn.SGD(blank.parameters(), lr=0.5),
            0.2,
            "Run: a weight of 0 passes no gradient back, so the hidden layer never starts. "
            "Set the seed to 1 to draw random weights.",
        ),
        "Overfitting": (
            wide,
            nn.Adam(wide.parameters(), lr=0.01),
            0.85,
            "Run: on so few points the training loss falls, while the held-out loss climbs. "
            "Set weight decay to 0.03, or hold out 20%.",
        ),
    }
