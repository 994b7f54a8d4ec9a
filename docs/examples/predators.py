# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Fits the rates of a Diffrax ODE of predators and prey with Optax, under both compilers."""

import time
from collections.abc import Callable
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import optax
from mlir_autodiff import from_jax

jax.config.update("jax_enable_x64", True)
RATES, STEPS = jnp.array([1.1, 0.4, 0.1, 0.4]), 3000


def field(t: Any, y: Any, rates: Any) -> Any:
    prey, predators = y
    return y * jnp.stack([rates[0] - rates[1] * predators, rates[2] * prey - rates[3]])


def solve(rates: Any) -> Any:
    return diffrax.diffeqsolve(
        diffrax.ODETerm(field), diffrax.Tsit5(), 0, 10, 0.05, jnp.array([10.0, 5.0]), rates,
        saveat=diffrax.SaveAt(ts=jnp.linspace(0, 10, 21)),
        stepsize_controller=diffrax.PIDController(rtol=1e-6, atol=1e-8),
    ).ys  # fmt: skip


def misfit(rates: Any, counts: Any) -> Any:
    return jnp.mean(jnp.log(solve(rates) / counts) ** 2)


def fit(jit: Callable[..., Any], counts: Any) -> str:
    loss = jit(misfit)  # The one line that differs.
    optimizer = optax.adam(optax.cosine_decay_schedule(0.01, STEPS))

    def step(rates: Any, state: Any) -> tuple[Any, Any]:
        updates, state = optimizer.update(jax.grad(loss)(rates, counts), state)
        return optax.apply_updates(rates, updates), state

    rates = jnp.array([1.0, 0.5, 0.15, 0.5])
    state, began = optimizer.init(rates), time.perf_counter()
    compiled = jax.jit(step).lower(rates, state).compile()
    ready = time.perf_counter()
    for _ in range(STEPS):
        rates, state = compiled(rates, state)
    found = " ".join(f"{rate:.3f}" for rate in rates.tolist())
    took = time.perf_counter() - ready
    return f"compiling {ready - began:.1f} s, fitting {took:.2f} s, rates {found}"


if __name__ == "__main__":
    counts = solve(RATES)
    for name, jit in ("from_jax.jit", from_jax.jit), ("jax.jit", jax.jit):
        jax.clear_caches()
        print(f"{name}: {fit(jit, counts)}")
