#!/usr/bin/env python3
# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Writes Coefficients.h, beside this file. Needs mpmath.

Each polynomial is a function's Chebyshev series, cut where the rest is small beside the function.
All are evaluated in f64; a result of f32 needs only fewer terms.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp

mp.mp.dps = 60
TOLERANCES = {"f32": 1e-10, "f64": 3e-17}
NODES = 48

Function = Callable[[mp.mpf], mp.mpf]


@dataclass
class Fit:
    """A function of `v` from `low` to `high`, in powers of `v - origin`."""

    meaning: str
    function: Function
    low: float
    high: float
    origin: float = 0
    # What the error is relative to, if the function has zeros.
    scale: float | None = None

    def polynomials(self) -> list[list[float]]:
        middle, radius = mp.mpf(self.high + self.low) / 2, mp.mpf(self.high - self.low) / 2
        angles = [mp.pi * (2 * j + 1) / (2 * NODES) for j in range(NODES)]
        values = [self.function(middle + radius * mp.cos(angle)) for angle in angles]
        series = [
            mp.fdot(values, [mp.cos(k * angle) for angle in angles]) * (2 if k else 1) / NODES
            for k in range(NODES)
        ]
        # Chebyshev's polynomials, as coefficients of the powers.
        u = [(self.origin - middle) / radius, 1 / radius]
        basis = [[mp.mpf(1)] + [0] * NODES, u + [0] * (NODES - 1)]
        while len(basis) < NODES:
            rows = zip(basis[-1], [0, *basis[-1]], basis[-2], strict=False)
            basis.append([2 * (u[0] * a + u[1] * b) - c for a, b, c in rows])
        scale = self.scale or min(map(abs, values))
        counts = [
            next(n for n in range(1, NODES - 4) if sum(map(abs, series[n:])) < tolerance * scale)
            for tolerance in TOLERANCES.values()
        ]
        return [
            [float(mp.fdot(series[:n], [t[power] for t in basis[:n]])) for power in range(n)]
            for n in counts
        ]


def of_square(function: Function) -> Function:
    return lambda v: function(mp.sqrt(v))


def of_inverse(function: Function) -> Function:
    return lambda v: function(1 / v)


def of_inverse_square(function: Function) -> Function:
    return lambda v: function(1 / mp.sqrt(v))


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    return mp.erfinv(x) / x


def stirling(x: mp.mpf) -> mp.mpf:
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def hankel(order: int, x: mp.mpf) -> mp.mpc:
    """P + iQ, with J + iY = sqrt(2 / (pi x)) (P + iQ) exp(i (x - order pi / 2 - pi / 4))."""
    phase = x - (2 * order + 1) * mp.pi / 4
    return mp.hankel1(order, x) * mp.sqrt(mp.pi * x / 2) * mp.expj(-phase)


def bessel_fits(n: int) -> dict[str, Fit]:
    def near_y(x: mp.mpf) -> mp.mpf:
        return (mp.bessely(n, x) - 2 / mp.pi * (mp.log(x) * mp.besselj(n, x) - n / x)) / x**n

    def near_k(x: mp.mpf) -> mp.mpf:
        return (mp.besselk(n, x) + (-1) ** n * mp.log(x / 2) * mp.besseli(n, x)) * x**n

    def near_j(x: mp.mpf) -> mp.mpf:
        return mp.besselj(1, x) / x if n else (mp.besselj(0, x) - 1) / x**2

    over_x = " / x" * n
    return {
        f"NearI{n}": Fit(
            f"I{n}(x){over_x}, in x^2", of_square(lambda x: mp.besseli(n, x) / x**n), 0, 64
        ),
        f"FarI{n}": Fit(
            f"I{n}(x) sqrt(x) / exp(x), in 1 / x",
            of_inverse(lambda x: mp.besseli(n, x) * mp.sqrt(x) / mp.exp(x)),
            0,
            1 / 8,
            1 / 16,
        ),
        f"NearK{n}": Fit(
            f"K{n}(x) without its logarithm{', times x' * n}, in x^2",
            of_square(near_k),
            0,
            4,
            scale=0.1,
        ),
        f"FarK{n}": Fit(
            f"K{n}(x) sqrt(x) exp(x), in 1 / x",
            of_inverse(lambda x: mp.besselk(n, x) * mp.sqrt(x) * mp.exp(x)),
            0,
            1 / 2,
            1 / 4,
        ),
        f"NearJ{n}": Fit(
            f"{'J1(x) / x' if n else '(J0(x) - 1) / x^2'}, in x^2",
            of_square(near_j),
            0,
            64,
            32,
            0.002,
        ),
        f"NearY{n}": Fit(
            f"Y{n}(x){over_x} without its logarithm and pole, in x^2",
            of_square(near_y),
            0,
            64,
            32,
            0.02,
        ),
        f"HankelP{n}": Fit(
            f"Hankel's P{n}(x), in 1 / x^2",
            of_inverse_square(lambda x: hankel(n, x).real),
            0,
            1 / 64,
        ),
        f"HankelQ{n}": Fit(
            f"Hankel's Q{n}(x) times x, in 1 / x^2",
            of_inverse_square(lambda x: hankel(n, x).imag * x),
            0,
            1 / 64,
            scale=1,
        ),
    }


FITS = {
    "SinPi": Fit("sin(pi t) / (pi t), in t^2", of_square(mp.sincpi), 0, 1 / 4),
    "NearErfinv": Fit("erfinv(x) / x, in w = -log(1 - x^2)", erfinv_ratio, 0, 6.25, 3.125),
    "FarErfinv": Fit("The same in sqrt(w)", lambda v: erfinv_ratio(v * v), 2.5, 6.25, 4.375),
    "NearLgamma": Fit("lgamma(2 + t) / t", lambda t: mp.loggamma(2 + t) / t, -0.5, 0.5),
    "Stirling": Fit(
        "What Stirling's formula lacks, times x, in 1 / x^2",
        of_inverse_square(stirling),
        0,
        1 / 56,
        scale=1,
    ),
    "NearDigamma": Fit("digamma(2 + t)", lambda t: mp.digamma(2 + t), -0.5, 0.5),
    "FarDigamma": Fit(
        "(log(x) - 1 / (2 x) - digamma(x)) x^2, in 1 / x^2",
        of_inverse_square(lambda x: (mp.log(x) - 1 / (2 * x) - mp.digamma(x)) * x * x),
        0,
        1 / 56,
        scale=10,
    ),
    **bessel_fits(0),
    **bessel_fits(1),
}

HEAD = """\
//===- Coefficients.h - Fits of special functions ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Written by fit_coefficients.py. Edit that.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPECIAL_COEFFICIENTS_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPECIAL_COEFFICIENTS_H

#include "Special.h"

namespace mlir::autodiff::lowering {

// clang-format off"""
TAIL = """// clang-format on

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_SPECIAL_COEFFICIENTS_H
"""


def main() -> None:
    lines = [HEAD]
    for name, fit in FITS.items():
        lines.append(f"/// {fit.meaning}, from {fit.low:.4g} to {fit.high:.4g}.")
        for precision, terms in zip(TOLERANCES, fit.polynomials(), strict=True):
            rows = (", ".join(map(repr, terms[i : i + 3])) for i in range(0, len(terms), 3))
            listed = ",\n  ".join(rows)
            lines.append(
                f"inline constexpr double k{name}{precision.upper()}[] = {{\n  {listed}}};"
            )
        lines.append(f"inline constexpr Fit k{name} = {{{fit.origin}, k{name}F32, k{name}F64}};\n")
    Path(__file__).with_name("Coefficients.h").write_text("\n".join([*lines, TAIL]))


if __name__ == "__main__":
    main()
