#!/usr/bin/env python3
"""Writes Coefficients.h, beside this file. Needs NumPy and mpmath.

Each fit is close to the minimax one. Its basis is made orthonormal in high precision, so that
Lawson's reweighted least squares can run in doubles. The coefficients are then rounded one at a
time, lowest degree first, and each makes up for the rounding of those before it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np

mp.mp.dps = 60
SIGNIFICAND_BITS = {"f32": 24, "f64": 53}
POINTS = 300

Vector = list[mp.mpf]


@dataclass
class Fit:
    """Minimizes the largest |weight * (function - P / Q)| on an interval, where Q(0) = 1."""

    function: Callable[[mp.mpf], mp.mpf]
    weight: Callable[[mp.mpf], mp.mpf]
    interval: tuple[float, float]
    degree: int
    denominator_degree: int = 0
    # P(0), if it must be exact.
    constant: float | None = None


def rounded(value: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return +value


def subtract(vector: Vector, factor: mp.mpf, other: Vector) -> Vector:
    return [x - factor * y for x, y in zip(vector, other, strict=True)]


def solve(columns: list[Vector], target: Vector, bits: int) -> Vector:
    """The combination of `columns` whose largest distance from `target` is least."""
    basis: list[Vector] = []
    triangle: list[Vector] = []
    for column in [*columns, target]:
        triangle.append([])
        for unit in basis:
            triangle[-1].append(mp.fdot(column, unit))
            column = subtract(column, triangle[-1][-1], unit)
        triangle[-1].append(mp.norm(column))
        basis.append([x / triangle[-1][-1] for x in column])

    matrix, residual = np.array(basis[:-1], float).T, np.array(basis[-1], float)
    weights = np.ones(len(residual))
    for _ in range(100):
        step = np.linalg.solve(matrix.T * weights @ matrix, matrix.T * weights @ residual)
        weights *= np.abs(residual - matrix @ step)
        weights = weights / weights.max() + 1e-9

    *goal, distance = triangle.pop()
    goal = subtract(goal, -distance, list(step))
    solution: Vector = []
    for *above, diagonal in reversed(triangle):
        solution.insert(0, rounded(goal.pop() / diagonal, bits))
        goal = subtract(goal, solution[0], above)
    return solution


def approximate(fit: Fit, bits: int) -> tuple[Vector, Vector, mp.mpf]:
    """P and Q, highest degree first, and their largest weighted error."""
    low, high = fit.interval
    xs = [low + (high - low) * mp.sin(mp.pi * (i + 0.5) / POINTS / 2) ** 2 for i in range(POINTS)]
    samples = [(x, fit.function(x), fit.weight(x)) for x in xs]
    fixed = [] if fit.constant is None else [mp.mpf(fit.constant)]
    powers = range(fit.degree, len(fixed) - 1, -1)
    denominator_powers = range(fit.denominator_degree, 0, -1)
    q = [mp.mpf(1)]
    # P - function * Q is linear in both. Dividing it by the last Q gives the error back.
    for _ in range(6 if fit.denominator_degree else 1):
        rows = [(x, y, w / mp.polyval(q, x)) for x, y, w in samples]
        columns = [[-w * y * x**k for x, y, w in rows] for k in denominator_powers]
        columns += [[w * x**k for x, _, w in rows] for k in powers]
        solution = solve(columns, [w * (y - sum(fixed)) for _, y, w in rows], bits)
        q = [*solution[: fit.denominator_degree], mp.mpf(1)]
        p = solution[fit.denominator_degree :] + fixed
    return p, q, max(abs(w * (y - mp.polyval(p, x) / mp.polyval(q, x))) for x, y, w in samples)


def split(value: mp.mpf, widths: list[int]) -> Vector:
    """Numbers of so many bits, largest first, whose sum is `value`."""
    parts: Vector = []
    for bits in widths:
        parts.append(rounded(value - sum(parts), bits))
    return parts


def describe_fits(bits: int) -> dict[str, tuple[str, Fit]]:
    """By name, what is fitted. Each weight makes the error relative to the final result."""
    is_single = bits == 24
    root_pi = rounded(mp.sqrt(mp.pi), bits)

    def erfcx(x: mp.mpf) -> mp.mpf:
        return mp.erfc(x) * mp.exp(x * x)

    return {
        "Expm1": (
            "(expm1(x) - x) / x^2, for |x| up to log(2) / 2",
            Fit(
                lambda x: (mp.expm1(x) - x) / x**2,
                lambda x: x**2 / abs(mp.expm1(x)),
                (-0.3467, 0.3467),
                4 if is_single else 9,
            ),
        ),
        "Log1p": (
            "(log1p(x) - x) / x^2, from -1/4 to 1/2",
            Fit(
                lambda x: (mp.log1p(x) - x) / x**2,
                lambda x: x**2 / abs(mp.log1p(x)),
                (-0.25, 0.5),
                7 if is_single else 19,
            ),
        ),
        "Atanh": (
            "(2 atanh(x) - 2 x - 2 x^3 / 3) / x^5 as a function of x^2, for |x| up to 1/5",
            Fit(
                lambda s: 2 * (mp.atanh(mp.sqrt(s)) / mp.sqrt(s) - 1 - s / 3) / s**2,
                lambda s: s**2 / 2,
                (0, 0.04),
                2 if is_single else 7,
            ),
        ),
        "Sin": (
            "(sin(x) - x) / x^3 as a function of x^2, for |x| a little beyond pi / 2",
            Fit(
                lambda s: (mp.sin(mp.sqrt(s)) / mp.sqrt(s) - 1) / s,
                lambda s: s * mp.sqrt(s) / mp.sin(mp.sqrt(s)),
                (0, (1.58 if is_single else 1.5709) ** 2),
                3 if is_single else 7,
            ),
        ),
        "Erf": (
            "-log(erfc(x)) / x - 1, from 0 until erf(x) rounds to 1",
            Fit(
                lambda x: -mp.log(mp.erfc(x)) / x - 1,
                lambda x: x * mp.erfc(x) / mp.erf(x),
                (0, 4 if is_single else 6),
                7 if is_single else 23,
            ),
        ),
        "Erfc": (
            "exp(-x^2) / erfc(x) - sqrt(pi) x, from 0 until erfc(x) rounds to 0",
            Fit(
                lambda x: 1 / erfcx(x) - root_pi * x,
                erfcx,
                (0, 10.1 if is_single else 27.3),
                4 if is_single else 9,
                4 if is_single else 9,
                constant=1,
            ),
        ),
    }


def declare(name: str, comment: str, tables: list[Vector]) -> str:
    lines = [f"/// {line}" for line in comment.splitlines()]
    for kind, table in zip(SIGNIFICAND_BITS, tables, strict=True):
        numbers = [float(x).hex().replace("0000000p", "p") for x in table]
        lines.append(f"constexpr double k{name}{kind.upper()}[] = {{")
        lines += [f"    {', '.join(numbers[i : i + 3])}," for i in range(0, len(numbers), 3)]
        lines.append("};")
    lines.append(f"constexpr Table k{name} = {{k{name}F32, k{name}F64}};")
    return "\n".join(lines)


HEADER = """\
//===- Coefficients.h - Written by fit_coefficients.py ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CODEGEN_MATH_COEFFICIENTS_H
#define AUTODIFF_LIB_CODEGEN_MATH_COEFFICIENTS_H

#include "autodiff/Codegen/Math/Real.h"

namespace mlir::autodiff::approx {
// clang-format off

{declarations}

// clang-format on
} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_CODEGEN_MATH_COEFFICIENTS_H
"""


def main() -> None:
    widths = list(SIGNIFICAND_BITS.values())
    declarations = [
        declare(
            "Log2Parts",
            "log(2) as a sum. The first part times any exponent is exact.",
            [split(mp.log(2), [bits - 11, bits]) for bits in widths],
        ),
        declare("TwoThirds", "2/3 as a sum.", [split(mp.mpf(2) / 3, [b] * 2) for b in widths]),
        declare("RootPi", "sqrt(pi).", [split(mp.sqrt(mp.pi), [bits]) for bits in widths]),
        declare("PiParts", "pi as a sum.", [split(mp.pi, [bits] * 3) for bits in widths]),
    ]
    for name, (comment, _) in describe_fits(widths[0]).items():
        fits = [approximate(describe_fits(bits)[name][1], bits) for bits in widths]
        errors = " and ".join(f"{float(error):.1e}" for _, _, error in fits)
        comment += f".\nThe relative errors of the result are {errors}."
        declarations.append(declare(name, comment, [p for p, _, _ in fits]))
        if len(fits[0][1]) > 1:
            denominators = [q for _, q, _ in fits]
            declarations.append(declare(f"{name}Divisor", "Its denominator.", denominators))
    text = HEADER.replace("{declarations}", "\n\n".join(declarations))
    Path(__file__).with_name("Coefficients.h").write_text(text)


if __name__ == "__main__":
    main()
