# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Times a call of a tiny function inside `jax.jit`, compiled by XLA and by `from_jax.jit`."""

import statistics
import timeit
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from mlir_autodiff import from_jax

COUNT = 1000


def main() -> None:
    x = jnp.ones(4)
    calls: dict[str, Callable[[], Any]] = {}
    for name, jit in ("jax.jit", jax.jit), ("from_jax.jit", from_jax.jit):
        tiny = jit(lambda x: jnp.sin(x) + 1)
        once = jax.jit(tiny)
        loop = jax.jit(lambda x, f=tiny: jax.lax.fori_loop(0, COUNT, lambda _, y: f(y), x))
        calls[f"{name}, from Python"] = lambda f=once: [
            f(x).block_until_ready() for _ in range(COUNT)
        ]  # type: ignore[misc]
        calls[f"{name}, in a loop of XLA"] = lambda f=loop: f(x).block_until_ready()  # type: ignore[misc]
    rounds = [[timeit.timeit(call, number=1) for call in calls.values()] for _ in range(50)]
    for name, times in zip(calls, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(times) / COUNT * 1e6:.2f} µs a call")


if __name__ == "__main__":
    main()
