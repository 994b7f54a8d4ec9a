# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Samples a NumPyro model of stochastic volatility with NUTS, under JAX's compiler and this one."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from mlir_autodiff import from_jax
from numpyro import distributions
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import initialize_model

numpyro.enable_x64()
MEMORY, STEP = 0.9, 0.3


def follow(shocks: Any, memory: Any) -> Any:
    """The logarithm of the volatility, an autoregression."""
    return jax.lax.scan(lambda level, shock: (memory * level + shock,) * 2, 0.0, shocks)[1]


def model(returns: Any) -> None:
    memory = numpyro.sample("memory", distributions.Beta(5, 1))
    step = numpyro.sample("step", distributions.HalfNormal(1))
    shocks = numpyro.sample("shocks", distributions.Normal().expand(returns.shape))
    volatility = jnp.exp(follow(step * shocks, memory))
    numpyro.sample("returns", distributions.StudentT(8, 0, volatility), obs=returns)


def sample(jit: Callable[..., Any], returns: Any, draws: int) -> str:
    start, potential, constrain, _ = initialize_model(
        jax.random.key(0), model, model_args=(returns,)
    )
    kernel = NUTS(potential_fn=jit(potential))  # The one line that differs.
    chain = MCMC(kernel, num_warmup=draws, num_samples=draws, progress_bar=False)
    began = time.perf_counter()
    chain.run(jax.random.key(1), init_params=start.z)
    means = jax.device_get(jax.tree.map(jnp.mean, jax.vmap(constrain)(chain.get_samples())))
    took = time.perf_counter() - began
    return f"{took:.1f} s, memory {means['memory']:.2f}, step {means['step']:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    options = parser.parse_args()
    random = np.random.default_rng(0)
    returns = np.exp(follow(STEP * random.normal(size=2000), MEMORY)) * random.standard_t(8, 2000)
    for name, jit in ("from_jax.jit", from_jax.jit), ("jax.jit", jax.jit):
        print(f"{name}: {sample(jit, returns, options.draws)}")
        jax.clear_caches()


if __name__ == "__main__":
    main()
