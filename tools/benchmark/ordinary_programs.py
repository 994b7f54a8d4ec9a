# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Objectives as JAX's users write them. Each gives a function and its arguments, and the gradient
is in the first argument."""

from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.special import gammaln, logsumexp

jax.config.update("jax_enable_x64", True)

Program: TypeAlias = tuple[Callable[..., Array], tuple[Any, ...]]
Maker: TypeAlias = Callable[[np.random.Generator], Program]
PROGRAMS: dict[str, Maker] = {}


def program(make: Maker) -> Maker:
    PROGRAMS[make.__name__] = make
    return make


@program
def pendulum(rng: np.random.Generator) -> Program:
    """A damped, driven pendulum that should follow a track."""

    def loss(p: Array, track: Array) -> Array:
        def step(state: Array, goal: Array) -> tuple[Array, Array]:
            speed = state[1] + 0.01 * (p[2] - p[0] * jnp.sin(state[0]) - p[1] * state[1])
            angle = state[0] + 0.01 * speed
            return jnp.array([angle, speed]), (angle - goal) ** 2

        return lax.scan(step, jnp.array([1.0, 0.0]), track)[1].sum()

    return loss, (np.array([9.8, 0.3, 0.5]), rng.normal(size=20_000))


@program
def k_means(rng: np.random.Generator) -> Program:
    def loss(centres: Array, points: Array) -> Array:
        return ((points[:, None] - centres) ** 2).sum(-1).min(1).sum()

    return loss, (rng.normal(size=(64, 4)), rng.normal(size=(20_000, 4)))


@program
def garch(rng: np.random.Generator) -> Program:
    def loss(p: Array, returns: Array) -> Array:
        def step(variance: Array, r: Array) -> tuple[Array, Array]:
            return p[0] + p[1] * r**2 + p[2] * variance, jnp.log(variance) + r**2 / variance

        return lax.scan(step, returns.var(), returns)[1].sum()

    return loss, (np.array([0.1, 0.1, 0.8]), rng.normal(size=10_000))


@program
def bundle_adjustment(rng: np.random.Generator) -> Program:
    def project(camera: Array, point: Array) -> Array:
        angle = jnp.linalg.norm(camera[:3])
        axis, x = camera[:3] / angle, point - camera[3:6]
        x = (
            x * jnp.cos(angle)
            + jnp.cross(axis, x) * jnp.sin(angle)
            + axis * (axis @ x) * (1 - jnp.cos(angle))
        )
        flat = x[:2] / (x[2] + 20)
        return camera[6] * flat * (1 + camera[7] * (flat @ flat))

    def loss(scene: tuple[Array, Array], camera: Array, point: Array, seen: Array) -> Array:
        return ((jax.vmap(project)(scene[0][camera], scene[1][point]) - seen) ** 2).sum()

    scene = rng.normal(size=(50, 8)), rng.normal(size=(5000, 3))
    count = 30_000
    return loss, (
        scene,
        rng.integers(50, size=count),
        rng.integers(5000, size=count),
        rng.normal(size=(count, 2)),
    )


@program
def springs(rng: np.random.Generator) -> Program:
    """The energy of a mesh whose edges are fixed."""
    first, second = rng.integers(4000, size=(2, 20_000))
    second = (first + 1 + second % 50) % 4000

    def energy(x: Array, rest: Array) -> Array:
        return ((jnp.linalg.norm(x[first] - x[second], axis=1) - rest) ** 2).sum()

    return energy, (rng.normal(size=(4000, 3)), rng.uniform(size=20_000))


@program
def mixture(rng: np.random.Generator) -> Program:
    """Five Gaussians with diagonal covariances."""

    def loss(p: tuple[Array, Array, Array], x: Array) -> Array:
        logits, means, scales = p
        z = (x[:, None] - means) * jnp.exp(-scales)
        terms = jax.nn.log_softmax(logits) - (0.5 * z**2 + scales).sum(-1)
        return -logsumexp(terms, axis=1).sum()

    p = rng.normal(size=5), rng.normal(size=(5, 2)), 0.1 * rng.normal(size=(5, 2))
    return loss, (p, rng.normal(size=(20_000, 2)))


@program
def counts(rng: np.random.Generator) -> Program:
    """A negative binomial regression with an effect for each group."""

    def loss(p: tuple[Array, Array, Array], x: Array, group: Array, y: Array) -> Array:
        mean, size = jnp.exp(x @ p[0] + p[1][group]), jnp.exp(p[2])
        odds = size * jnp.log(size) + y * jnp.log(mean) - (size + y) * jnp.log(size + mean)
        return (p[1] ** 2).sum() - (gammaln(y + size) - gammaln(size) + odds).sum()

    p = 0.1 * rng.normal(size=10), 0.1 * rng.normal(size=200), np.array(1.0)
    x, group = rng.normal(size=(10_000, 10)), rng.integers(200, size=10_000)
    return loss, (p, x, group, 1.0 * rng.poisson(2, 10_000))


@program
def gru(rng: np.random.Generator) -> Program:
    def loss(p: tuple[Array, Array, Array], xs: Array) -> Array:
        def step(h: Array, x: Array) -> tuple[Array, None]:
            (a, b, c), (d, e, f) = (jnp.split(y, 3, 1) for y in (x @ p[0] + p[2], h @ p[1]))
            keep = jax.nn.sigmoid(a + d)
            return keep * h + (1 - keep) * jnp.tanh(c + jax.nn.sigmoid(b + e) * f), None

        return (lax.scan(step, jnp.zeros((16, 128), xs.dtype), xs)[0] ** 2).mean()

    def draw(*shape: int) -> Any:
        return 0.1 * rng.standard_normal(shape, np.float32)

    return loss, ((draw(32, 384), draw(128, 384), draw(384)), 10 * draw(50, 16, 32))


@program
def wave(rng: np.random.Generator) -> Program:
    """The misfit at the surface, in the speeds of a medium."""

    def loss(speed: Array, start: Array, seen: Array) -> Array:
        def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], Array]:
            old, u = state
            around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
            new = 2 * u - old + speed**2 * jnp.pad(around - 4 * u[1:-1, 1:-1], 1)
            return (u, new), new[1]

        return ((lax.scan(step, (start, start), None, length=100)[1] - seen) ** 2).sum()

    speed = rng.uniform(0.2, 0.4, (96, 96))
    return loss, (speed, rng.normal(size=(96, 96)), rng.normal(size=(100, 96)))


@program
def regulator(rng: np.random.Generator) -> Program:
    """The cost of the best linear controller, by the Riccati recursion."""

    def cost(a: Array, b: Array) -> Array:
        def step(_: int, p: Array) -> Array:
            gain = jnp.linalg.solve(jnp.eye(2) + b.T @ p @ b, b.T @ p @ a)
            return jnp.asarray(jnp.eye(6) + a.T @ p @ (a - b @ gain))

        return jnp.trace(lax.fori_loop(0, 200, step, jnp.eye(6)))

    return cost, (0.3 * rng.normal(size=(6, 6)), rng.normal(size=(6, 2)))


@program
def circuit(rng: np.random.Generator) -> Program:
    """A quantum circuit on 12 qubits."""

    def energy(angles: Array, signs: Array) -> Array:
        def layer(state: Array, own: Array) -> tuple[Array, None]:
            for qubit, angle in enumerate(own):
                c, s = jnp.cos(angle), -1j * jnp.sin(angle)
                pairs = state.reshape(2**qubit, 2, -1)
                low, high = pairs[:, 0], pairs[:, 1]
                state = jnp.stack([c * low + s * high, s * low + c * high], 1).ravel()
            return state * jnp.exp(1j * signs), None

        state = lax.scan(layer, jnp.zeros(4096, complex).at[0].set(1), angles)[0]
        return (jnp.abs(state) ** 2) @ signs

    return energy, (rng.normal(size=(6, 12)), rng.normal(size=4096))


@program
def low_rank(rng: np.random.Generator) -> Program:
    """The variance that the leading components of some features explain."""

    def loss(w: Array, x: Array) -> Array:
        features = jnp.tanh(x @ w)
        return -jnp.linalg.eigvalsh(features.T @ features)[-5:].sum()

    return loss, (0.2 * rng.normal(size=(20, 32)), rng.normal(size=(500, 20)))
