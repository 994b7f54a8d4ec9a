# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Measures the special functions and their derivatives against mpmath, and prints a table.

Points are seeded, and spread over each domain both evenly and by their logarithm. Left out are
those within 0.05 of a change of sign other than at 0, and results that the type cannot hold.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Draw = Callable[[np.random.Generator, int, float], list[Array]]
BUILT_TOOLS = Path(__file__).resolve().parents[1] / "build" / "bin"
mp.mp.dps = 40


def line(near: float, far: float | None = None, signed: bool = True) -> Draw:
    """Evenly up to `near`, and by logarithm up to `far` or over all the type's exponents."""

    def draw(rng: np.random.Generator, count: int, decades: float) -> list[Array]:
        top = np.log10(far) if far else decades
        spans = [10 ** rng.uniform(low, top, count // 4) for low in (-decades, 0)]
        x = np.concatenate([rng.uniform(0, near, count // 2), *spans])
        return [x * rng.choice([-1, 1] if signed else [1], len(x))]

    return draw


def unit(signed: bool) -> Draw:
    def draw(rng: np.random.Generator, count: int, decades: float) -> list[Array]:
        small, gap = (10 ** rng.uniform(-d, 0, count // 4) for d in (decades, min(15, decades / 5)))
        x = np.concatenate([rng.uniform(0, 1, count // 2), small, 1 - gap])
        return [x * rng.choice([-1, 1] if signed else [1], len(x))]

    return draw


def gamma_points(rng: np.random.Generator, count: int, _: float) -> list[Array]:
    a = 10 ** rng.uniform(-4, 3.5, count)
    near = np.abs(a + np.sqrt(a) * rng.normal(0, 3, count))
    return [a, np.where(rng.random(count) < 0.5, near, 10 ** rng.uniform(-6, 3, count))]


def beta_points(rng: np.random.Generator, count: int, _: float) -> list[Array]:
    a, b = 10 ** rng.uniform(-2, 2.5, (2, count))
    x = np.where(rng.random(count) < 0.5, rng.beta(a, b), rng.random(count))
    return [a, b, x.clip(1e-6, 1 - 1e-6)]


@dataclass
class Function:
    exact: Callable[..., Any]
    draw: Draw
    # By default, mpmath's differences.
    slope: Callable[..., Any] | None = None
    has_zeros: bool = False


def bessel(kind: str, order: int, scale: int = 0) -> Function:
    plain = getattr(mp, f"bessel{kind}")
    signs = {"j": (1, -1), "y": (1, -1), "i": (1, 1), "k": (-1, -1)}[kind]

    def below(x: Any) -> Any:
        """The function of one order less. Some releases of mpmath fail at order -1."""
        return plain(0, x) if order else plain(1, x) * (-1 if kind in "jy" else 1)

    def slope(x: Any) -> Any:
        with mp.workdps(40 + max(0, int(mp.log10(abs(x))))):
            own = (signs[0] * below(x) + signs[1] * plain(order + 1, x)) / 2
            return (own + scale * mp.sign(x) * plain(order, x)) * mp.exp(scale * abs(x))

    far = None if scale else 1e12 if kind in "jy" else 700
    draw = line(30, far, signed=kind in "ij")
    return Function(
        lambda x: plain(order, x) * mp.exp(scale * abs(x)), draw, slope, kind in "jy" or scale < 0
    )


def psi(n: int) -> Callable[[Any], Any]:
    """By reflection for a negative x, where mpmath takes a step for each unit."""

    def cotangent(t: Any) -> Any:
        return mp.pi * mp.cospi(t) / mp.sinpi(t)

    return lambda x: (
        mp.psi(n, x) if x > -50 else (-1) ** n * mp.psi(n, 1 - x) - mp.diff(cotangent, x, n)
    )


def lower_gamma(a: Any, x: Any) -> Any:
    return mp.gammainc(a, 0, x, regularized=True)


def upper_gamma(a: Any, x: Any) -> Any:
    return mp.gammainc(a, x, mp.inf, regularized=True)


def gaussian(x: Any) -> Any:
    return 2 / mp.sqrt(mp.pi) * mp.exp(-x * x)


def sinc_slope(x: Any) -> Any:
    return -mp.pi * mp.sqrt(1 / (2 * abs(x))) * mp.besselj(1.5, mp.pi * abs(x)) * mp.sign(x)


FUNCTIONS = {
    "erf": Function(mp.erf, line(6, 30), gaussian),
    "erfc": Function(mp.erfc, line(6, 30), lambda x: -gaussian(x)),
    "erfinv": Function(mp.erfinv, unit(signed=True), lambda x: 1 / gaussian(mp.erfinv(x))),
    "logit": Function(lambda x: mp.log(x / (1 - x)), unit(signed=False), lambda x: 1 / (x - x * x)),
    "sinc": Function(mp.sincpi, line(5, 1e5), sinc_slope, has_zeros=True),
    "lgamma": Function(lambda x: mp.re(mp.loggamma(x)), line(12), psi(0), has_zeros=True),
    "digamma": Function(psi(0), line(12), psi(1), has_zeros=True),
    "polygamma, n = 1": Function(psi(1), line(12), psi(2), has_zeros=True),
    "polygamma, n = 6": Function(psi(6), line(12), psi(7), has_zeros=True),
    **{f"bessel_{kind}{n}": bessel(kind, n) for kind in "jyik" for n in (0, 1)},
    **{f"bessel_{k}{n}e": bessel(k, n, s) for k, s in (("i", -1), ("k", 1)) for n in (0, 1)},
    "igamma": Function(lower_gamma, gamma_points),
    "igammac": Function(upper_gamma, gamma_points),
    "betainc": Function(lambda a, b, x: mp.betainc(a, b, 0, x, regularized=True), beta_points),
}


def compute(runner: list[str], name: str, points: list[Array]) -> list[Array]:
    """The op's values, and its derivatives in each operand."""
    kind, count = f"tensor<{len(points[0])}xf{8 * points[0].itemsize}>", len(points)
    op, _, attributes = name.partition(",")
    operands = [f"%x{i}" for i in range(count)]
    declared = ", ".join(f"{x}: {kind}" for x in operands)
    source = f"""func.func @f({declared}) -> (tensor<f64>, {kind}) {{
      %y = autodiff.{op} {", ".join([*operands, attributes] if attributes else operands)} : {kind}
      %sum = autodiff.reduce_sum %y : {kind}
      %loss = autodiff.cast %sum : tensor<f{8 * points[0].itemsize}> to f64
      return %loss, %y : tensor<f64>, {kind}
    }}"""
    with tempfile.TemporaryDirectory() as folder:
        for i, x in enumerate(points):
            np.save(f"{folder}/x{i}.npy", x)
        inputs = [f"--input={folder}/x{i}.npy" for i in range(count)]
        command = [*runner, "-", "--grad", *inputs, f"--output-dir={folder}"]
        subprocess.run(command, input=source, text=True, check=True)
        return [np.load(f"{folder}/{i}.npy") for i in range(1, count + 2)]


def get_exact(function: Function, point: list[Any], column: int) -> Any:
    if column == 0:
        return function.exact(*point)
    if function.slope:
        return function.slope(*point)
    orders = [int(i + 1 == column) for i in range(len(point))]
    if function.exact(*point) < 0.5:
        return mp.diff(function.exact, point, orders)
    # Near 1, only the complement has the digits.
    if len(point) == 3:
        return -mp.diff(lambda a, b, x: function.exact(b, a, 1 - x), point, orders)
    return -mp.diff(upper_gamma if function.exact is lower_gamma else lower_gamma, point, orders)


def measure(runner: list[str], name: str, dtype: type[Any], count: int) -> list[float]:
    """The largest errors of the value and of the derivatives: in ULP for f32, else relative."""
    function, info = FUNCTIONS[name], np.finfo(dtype)
    drawn = function.draw(np.random.default_rng(0), count, np.log10(info.max) - 2)
    points = [x.astype(dtype) for x in drawn]
    results = compute(runner, name, [np.concatenate([x, x - 0.05, x + 0.05]) for x in points])
    errors = [0.0, 0.0]
    for column, result in enumerate(results):
        for i, (got, left, right) in enumerate(result.reshape(3, -1).T):
            point = [mp.mpf(float(x[i])) for x in points]
            crosses = abs(point[0]) > 0.05 and (left > 0, right > 0) != (got > 0, got > 0)
            is_pole = point[0] <= 0 and point[0] == int(point[0]) and "gamma" in name
            if (function.has_zeros and crosses) or is_pole:
                continue
            want = mp.re(get_exact(function, point, column))
            if float(info.tiny) < abs(want) < float(info.max):
                unit = float(np.spacing(dtype(abs(want)))) if dtype is np.float32 else abs(want)
                error = float(abs(float(got) - want) / unit) if np.isfinite(got) else np.inf
                errors[column > 0] = max(errors[column > 0], error)
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("functions", nargs="*", default=list(FUNCTIONS))
    parser.add_argument("--points", type=int, default=400, help="for each function and type")
    parser.add_argument("--flag", action="append", default=[], help="one more for autodiff-run")
    options = parser.parse_args()
    program = shutil.which("autodiff-run") or shutil.which("autodiff-run", path=BUILT_TOOLS)
    if not program or not set(options.functions) <= set(FUNCTIONS):
        sys.exit(f"error: this needs a built autodiff-run, and some of: {'; '.join(FUNCTIONS)}")
    print("| Op | `f32`, ULP | Derivative | `f64`, relative | Derivative |\n|---|--:|--:|--:|--:|")
    for name in options.functions:
        single, double = (
            measure([program, *options.flag], name, t, options.points)
            for t in (np.float32, np.float64)
        )
        cells = [f"`{name}`", *(f"{e:.1f}" for e in single), *(f"{e:.0e}" for e in double)]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
