# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Fits the Gaussian process of gaussian_process.mlir to noisy samples, beside scikit-learn."""

import sys
from pathlib import Path

import mlir_autodiff
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

NAMES = ["signal variance", "length scale 0", "length scale 1", "noise variance", "log likelihood"]


def main() -> None:
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (150, 2))
    y = np.sin(2 * x[:, 0]) * np.cos(x[:, 1] / 2) + rng.normal(0, 0.1, len(x))

    fit = mlir_autodiff.compile(Path(__file__).with_suffix(".mlir"))
    logs, cost = fit(np.zeros(4), x, y[:, None], np.linspace(0.1, 0.01, 400))
    ours = [*np.exp(logs), -cost - len(x) / 2 * np.log(2 * np.pi)]
    kernel = ConstantKernel() * RBF([1.0, 1.0]) + WhiteKernel()
    model = GaussianProcessRegressor(kernel, alpha=0).fit(x, y)
    theirs = [*np.exp(model.kernel_.theta), model.log_marginal_likelihood_value_]

    print(f"{'':16}{'autodiff':>12}{'scikit-learn':>14}")
    for name, own, other in zip(NAMES, ours, theirs, strict=True):
        print(f"{name:16}{own:12.5f}{other:14.5f}")
    if not np.allclose(ours, theirs, rtol=1e-3, atol=0):
        sys.exit("error: the two fits differ")


if __name__ == "__main__":
    main()
