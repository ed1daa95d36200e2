"""Whole programs as a NumPy user first writes them, against independent answers.

An EagerWarning is an error in these tests, so each also shows that the program runs natively.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import digamma, gammaln

import autograd as ag


def test_negative_binomial_regression():
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(200), rng.normal(size=(200, 2))]
    y = rng.negative_binomial(3, 3 / (3 + np.exp(x @ [1.0, 0.5, -0.3])))

    def loss(params, x, y):
        mu, r = np.exp(x @ params["beta"]), np.exp(params["log_r"])
        ways = gammaln(y + r) - gammaln(r) - gammaln(y + 1)
        return -np.sum(ways + r * np.log(r / (r + mu)) + y * np.log(mu / (r + mu)))

    def as_dict(v):
        return {"beta": v[:3], "log_r": v[3]}

    def by_scipy(v):
        r = np.exp(v[3])
        return -stats.nbinom.logpmf(y, r, r / (r + np.exp(x @ v[:3]))).sum()

    program = ag.compile(ag.value_and_grad(loss), as_dict(np.zeros(4)), x, y)
    point = np.array([0.7, 0.2, -0.1, 0.4])
    mu, r = np.exp(x @ point[:3]), np.exp(point[3])
    by_r = digamma(y + r) - digamma(r) + np.log(r / (r + mu)) + (mu - y) / (r + mu)
    for function in program, ag.value_and_grad(loss):
        value, gradient = function(as_dict(point), x, y)
        assert value == pytest.approx(by_scipy(point), rel=1e-13)
        assert_allclose(gradient["beta"], x.T @ (r * (mu - y) / (r + mu)), rtol=1e-12)
        assert gradient["log_r"] == pytest.approx(-r * by_r.sum(), rel=1e-12)

    def objective(v):
        value, gradient = program(as_dict(v), x, y)
        return value, np.append(gradient["beta"], gradient["log_r"])

    best = optimize.minimize(objective, np.zeros(4), jac=True).x
    assert_allclose(best, optimize.minimize(by_scipy, np.zeros(4), jac="3-point").x, atol=1e-5)


def test_kalman_likelihood():
    """The filter against the joint normal density of all the observations at once."""
    steps, observe = 20, np.array([[1.0, 0.0], [0.5, 1.0]])
    ys = np.random.default_rng(1).normal(size=(steps, 2))

    def matrices(theta):
        move = np.array([[1.0, 0.1], [-theta[0], theta[1]]])
        return move, np.diag(np.exp(theta[2:4])), np.exp(theta[4]) * np.eye(2)

    def log_likelihood(theta):
        move, drift, noise = matrices(theta)
        mean, cov, total = np.zeros(2), np.eye(2), 0.0
        for y in ys:
            mean, cov = move @ mean, move @ cov @ move.T + drift
            miss, spread = y - observe @ mean, observe @ cov @ observe.T + noise
            gain = np.linalg.solve(spread, observe @ cov).T
            total -= 0.5 * (miss @ np.linalg.solve(spread, miss) + np.linalg.slogdet(spread)[1])
            mean, cov = mean + gain @ miss, (np.eye(2) - gain @ observe) @ cov
        return total - steps * np.log(2 * np.pi)

    def all_at_once(theta):
        move, drift, noise = matrices(theta)
        shocks = np.kron(np.eye(steps + 1), drift)
        shocks[:2, :2] = np.eye(2)
        effects = np.block(
            [
                [
                    observe @ np.linalg.matrix_power(move, max(t - s, 0)) * (s <= t)
                    for s in range(21)
                ]
                for t in range(1, steps + 1)
            ]
        )
        cov = effects @ shocks @ effects.T + np.kron(np.eye(steps), noise)
        return stats.multivariate_normal.logpdf(ys.ravel(), cov=cov)

    program = ag.compile(ag.value_and_grad(log_likelihood), np.zeros(5))
    thetas = np.random.default_rng(2).normal([0.3, 0.7, -1, -1, 0], [0.1, 0.1, 2, 2, 2], (80, 5))
    values, gradients = program.map(thetas)
    for theta, *mapped in list(zip(thetas, values, gradients))[:3]:
        slopes = [
            (all_at_once(theta + h) - all_at_once(theta - h)) / 2e-5 for h in 1e-5 * np.eye(5)
        ]
        for value, gradient in mapped, program(theta), ag.value_and_grad(log_likelihood)(theta):
            assert value == pytest.approx(all_at_once(theta), rel=1e-11)
            assert_allclose(gradient, slopes, rtol=1e-6)
