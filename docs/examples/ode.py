# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Fits the rates of the predator-prey equations of ode.mlir to noisy, simulated observations.

SciPy makes the observations with a solver of its own, and fits them too, as a second opinion.
"""

from pathlib import Path
from typing import Any

import mlir_autodiff
import numpy as np
from numpy.typing import NDArray
from scipy.integrate import odeint
from scipy.optimize import least_squares

TRUTH = np.array([1.1, 0.4, 0.4, 0.1])
GUESS = np.array([0.8, 0.3, 0.6, 0.15])
START = np.array([6.0, 2.0])
OBSERVATIONS, INTERVAL, NOISE, ITERATIONS = 30, 0.5, 0.05, 1000


def solve(rates: NDArray[Any]) -> NDArray[Any]:
    """The populations at the time of each observation."""
    a, b, c, d = rates
    times = INTERVAL * np.arange(OBSERVATIONS + 1)
    path = odeint(lambda y, _: y * [a - b * y[1], d * y[0] - c], START, times, rtol=1e-11)
    return np.asarray(path[1:])


def main() -> None:
    observed = solve(TRUTH) * np.random.default_rng(0).lognormal(0, NOISE, (OBSERVATIONS, 2))
    fit = mlir_autodiff.compile(Path(__file__).with_suffix(".mlir"))
    fitted, misfits = fit(GUESS, START, observed, INTERVAL, ITERATIONS)
    scipy = least_squares(lambda r: np.log(solve(r) / observed).ravel(), GUESS, diff_step=1e-5).x

    for iteration in (0, 10, 30, 100, 300, ITERATIONS - 1):
        print(f"iteration {iteration:3}  misfit {misfits[iteration]:.5f}")
    print(f"\n{'':8}{'a':>8}{'b':>8}{'c':>8}{'d':>8}")
    for name, rates in {"guess": GUESS, "truth": TRUTH, "fitted": fitted, "SciPy": scipy}.items():
        print(f"{name:8}" + "".join(f"{rate:8.4f}" for rate in rates))


if __name__ == "__main__":
    main()
