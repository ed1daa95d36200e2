"""Lesson 8. Beyond networks: fit the rates of a differential equation to noisy counts.

Backpropagation differentiates any program made of arithmetic, and an ODE solver is one. The
equations are Lotka and Volterra's, for prey x and predators y:

    dx/dt = birth x - predation x y        dy/dt = growth x y - death y
"""

import timeit

import numpy as np
from course import output, panels
from scipy.integrate import solve_ivp
from scipy.optimize import minimize

import autograd as ag

NAMES = ["birth", "predation", "growth", "death"]
TRUE_RATES, GUESS = np.array([1.1, 0.4, 0.1, 0.4]), np.array([0.9, 0.5, 0.15, 0.5])
START, YEARS, STEPS, STEPS_PER_COUNT = [6.0, 1.5], 20, 200, 5


def slopes(state, rates):
    (x, y), (birth, predation, growth, death) = state, rates
    return np.array([(birth - predation * y) * x, (growth * x - death) * y])


def solve(rates):
    """Runge and Kutta's fourth-order method. It takes floats and Values alike."""
    path, dt = [np.array(START)], YEARS / STEPS
    for _ in range(STEPS):
        k1 = slopes(path[-1], rates)
        k2 = slopes(path[-1] + dt / 2 * k1, rates)
        k3 = slopes(path[-1] + dt / 2 * k2, rates)
        k4 = slopes(path[-1] + dt * k3, rates)
        path.append(path[-1] + dt / 6 * (k1 + 2 * (k2 + k3) + k4))
    return np.array(path)


# The counts are simulated: SciPy's own solver at the true rates, with 10% noise.
times = np.linspace(0, YEARS, STEPS + 1)
counted = times[::STEPS_PER_COUNT]
exact = solve_ivp(lambda t, s: slopes(s, TRUE_RATES), (0, YEARS), START, t_eval=counted, rtol=1e-9)
counts = exact.y.T * np.random.default_rng(0).lognormal(0, 0.1, exact.y.T.shape)


def misfit(rates):
    """The mean squared relative error: the noise is in proportion to the count."""
    return np.mean(ag.log(solve(rates)[::STEPS_PER_COUNT] / counts) ** 2)


# value_and_grad backpropagates through all 200 steps. compile turns that graph into native code,
# and the result is what SciPy's optimisers ask for: a function from rates to (value, gradient).
eager = ag.value_and_grad(misfit)
compiled = ag.compile(eager, GUESS)
print(f"gradient at the guess, eager: {eager(GUESS)[1]}")
print(f"gradient at the guess, compiled: {compiled(GUESS)[1]}")
for name, function in ("eager", eager), ("compiled", compiled):
    seconds = min(timeit.repeat(lambda f=function: f(GUESS), number=1, repeat=3))
    print(f"one {name} call: {1000 * seconds:.3f} ms")

trail = [misfit(GUESS)]
fitted = minimize(
    compiled,
    GUESS,
    jac=True,
    method="L-BFGS-B",
    bounds=[(0.05, 2)] * 4,
    callback=lambda rates: trail.append(compiled(rates)[0]),
)
print(f"\nmisfit: {trail[0]:.4f} at the guess, {fitted.fun:.4f} after {fitted.nfev} gradients")
print("rate         guess  fitted    true")
for name, *numbers in zip(NAMES, GUESS, fitted.x, TRUE_RATES):
    print(f"{name:10}" + "".join(f"{number:8.3f}" for number in numbers))

figure, (before, after, progress) = panels(3)
for axes, title, rates in (before, "The guess", GUESS), (after, "The fit", fitted.x):
    for column, species in enumerate(["prey", "predators"]):
        axes.plot(counted, counts[:, column], f"C{column}o", alpha=0.7)
        axes.plot(times, solve(rates)[:, column], f"C{column}", label=species)
    axes.set(title=title, xlabel="year", ylabel="population (dots: counts)", xticks=range(0, 21, 5))
    axes.set_ylim(0, 1.25 * counts.max())
    axes.legend(ncols=2, loc="upper center")
progress.semilogy(trail, "C2o-", label="L-BFGS-B")
progress.axhline(
    misfit(TRUE_RATES), color="0.6", linestyle="--", label="the true rates: noise alone"
)
progress.set(title="Down to the noise", xlabel="iteration", ylabel="misfit")
progress.locator_params("x", integer=True)
progress.legend()
figure.savefig(output("08_fit_an_ode.png"))
