# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""The programs as a user of JAX would write them."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from workloads import Workload

Tensor = Any


def cross_entropy(scores: Tensor, labels: Tensor) -> Tensor:
    return -jnp.take_along_axis(jax.nn.log_softmax(scores), labels, 1).mean()


def normalize(x: Tensor) -> Tensor:
    centered = x - x.mean(-1, keepdims=True)
    return centered * jax.lax.rsqrt(jnp.square(centered).mean(-1, keepdims=True) + 1e-5)


def mlp(x: Tensor, labels: Tensor, *parameters: Tensor) -> Tensor:
    w1, b1, w2, b2, w3, b3 = parameters
    return cross_entropy(jax.nn.relu(jax.nn.relu(x @ w1 + b1) @ w2 + b2) @ w3 + b3, labels)


def transformer(x: Tensor, *weights: Tensor) -> Tensor:
    *projections, wo, w1, w2 = weights
    h = normalize(x)
    q, k, v = ((h @ w).reshape(8, 128, 4, 64).swapaxes(1, 2) for w in projections)
    y = x + (jax.nn.softmax(q @ k.mT * 0.125) @ v).swapaxes(1, 2).reshape(x.shape) @ wo
    return jnp.square(y + jax.nn.gelu(normalize(y) @ w1, approximate=False) @ w2).mean()


def norm_cross_entropy(x: Tensor, scale: Tensor, bias: Tensor, labels: Tensor) -> Tensor:
    return cross_entropy(normalize(x) * scale + bias, labels)


def broadcast(x: Tensor, row: Tensor, column: Tensor, scalar: Tensor) -> Tensor:
    return jnp.square(jnp.tanh(x * row + column) * jax.nn.sigmoid(x * scalar)).mean()


def convolution(x: Tensor, k1: Tensor, k2: Tensor) -> Tensor:
    first = jax.nn.relu(jax.lax.conv(x, k1, (1, 1), "VALID"))
    pooled = first.reshape(16, 32, 16, 2, 16, 2).mean((3, 5))
    return jnp.square(jax.nn.relu(jax.lax.conv(pooled, k2, (1, 1), "VALID"))).mean()


def ode(start: Tensor, force: Tensor, h: float = 0.001) -> Tensor:
    def slope(y: Tensor) -> Tensor:
        return (jnp.roll(y, -1) - jnp.roll(y, 2)) * jnp.roll(y, 1) - y + force

    def step(_: int, y: Tensor) -> Tensor:
        k1 = slope(y)
        k2 = slope(y + h / 2 * k1)
        k3 = slope(y + h / 2 * k2)
        return y + h / 6 * (k1 + slope(y + h * k3) + 2 * (k2 + k3))

    return jnp.square(jax.lax.fori_loop(0, 1000, step, start)).mean()


def multiplier(indptr: Tensor, indices: Tensor, values: Tensor) -> Callable[[Tensor], Tensor]:
    size = len(indptr) - 1
    rows = jnp.repeat(jnp.arange(size), jnp.diff(indptr), total_repeat_length=len(indices))
    return lambda x: jax.ops.segment_sum(
        (values * x[indices].T).T, rows, size, indices_are_sorted=True
    )


def graph_network(*arguments: Tensor) -> Tensor:
    times, (x, w1, w2) = multiplier(*arguments[:3]), arguments[3:]
    return jnp.square(times(jnp.tanh(times(x @ w1)) @ w2)).mean()


def sparse_iteration(indptr: Tensor, indices: Tensor, values: Tensor, b: Tensor) -> Tensor:
    times = multiplier(indptr, indices, values)
    return jnp.square(jax.lax.fori_loop(0, 20, lambda _, x: b + 0.85 * times(x), b)).mean()


def likelihood(counts: Tensor, logs: Tensor, angles: Tensor) -> Tensor:
    special, shape = jax.scipy.special, jnp.exp(logs)
    rising = special.gammaln(counts + shape) - special.gammaln(shape)
    return (rising + shape * jnp.cos(angles) - jnp.log(special.i0e(shape))).mean()


def gaussian_process(x: Tensor, y: Tensor, scales: Tensor) -> Tensor:
    x = x * scales
    half = jnp.square(x).sum(1) / 2
    factor = jnp.linalg.cholesky(jnp.exp(x @ x.T - half - half[:, None]) + jnp.eye(len(x)))
    whitened = jax.scipy.linalg.solve_triangular(factor, y, lower=True)
    return jnp.square(whitened).sum() / 2 + jnp.log(factor.diagonal()).sum()


def small_solves(a: Tensor, b: Tensor) -> Tensor:
    return jnp.square(jnp.linalg.solve(a, b)).mean() + jnp.linalg.slogdet(a)[1].mean()


def spectral(x: Tensor, re: Tensor, im: Tensor) -> Tensor:
    return jnp.square(jnp.tanh(jnp.fft.irfft2(jnp.fft.rfft2(x) * jax.lax.complex(re, im)))).mean()


def gaussian_mixture(x: Tensor, weights: Tensor, means: Tensor, factors: Tensor) -> Tensor:
    return jax.nn.logsumexp(weights - jnp.square((x - means) @ factors).sum(2), 0).mean()


def recurrent(inputs: Tensor, start: Tensor, wg: Tensor, wh: Tensor) -> Tensor:
    def step(h: Tensor, x: Tensor) -> Tensor:
        return h + jax.nn.sigmoid(h @ wg - x) * (jnp.tanh(h @ wh + x) - h), None

    return jnp.square(jax.lax.scan(step, start, inputs)[0]).mean()


def n_body(x: Tensor, m: Tensor) -> Tensor:
    return ((jax.lax.rsqrt(jnp.square(x[:, None] - x).sum(2) + 0.01) * m).sum(1) * m).mean()


def embedding(users: Tensor, items: Tensor, who: Tensor, what: Tensor, ratings: Tensor) -> Tensor:
    return jnp.square((users[who] * items[what]).sum(1) - ratings).mean()


def heat(start: Tensor, rate: Tensor) -> Tensor:
    def step(u: Tensor, _: None) -> Tensor:
        around = (u[1:-1, :-2] + u[1:-1, 2:]) + (u[:-2, 1:-1] + u[2:, 1:-1])
        return u + jnp.pad((around - 4 * u[1:-1, 1:-1]) * rate, 1), None

    return jnp.square(jax.lax.scan(step, start, length=50)[0]).mean()


def hidden_markov(scores: Tensor, start: Tensor, moves: Tensor) -> Tensor:
    transitions = jax.nn.log_softmax(moves)

    def step(alpha: Tensor, emitted: Tensor) -> Tensor:
        return jax.nn.logsumexp(alpha[:, :, None] + transitions, 1) + emitted, None

    return jax.nn.logsumexp(jax.lax.scan(step, start, scores)[0], 1).mean()


def rendering(density: Tensor, colour: Tensor, target: Tensor) -> Tensor:
    depth = jax.nn.softplus(density) * 0.02
    weights = jnp.exp(-depth.cumsum(1)) * jnp.expm1(depth)
    return jnp.square((weights[:, :, None] * jax.nn.sigmoid(colour)).sum(1) - target).mean()


def to_numpy(result: Tensor) -> Any:
    return jax.device_get(result)


def prepare(workload: Workload, compiled: bool, device: str) -> Callable[[], list[Tensor]]:
    """Returns a function that computes the loss and its gradients. It is always compiled."""
    inputs = workload.inputs()
    jax.config.update("jax_enable_x64", any(x.dtype == "float64" for x in inputs))
    jax.config.update("jax_default_matmul_precision", "highest")
    arguments = [jax.device_put(x, jax.devices(device)[0]) for x in inputs]
    function = jax.jit(jax.value_and_grad(globals()[workload.program], workload.wrt))

    def step() -> list[Tensor]:
        loss, gradients = jax.block_until_ready(function(*arguments))
        return [loss, *gradients]

    return step
