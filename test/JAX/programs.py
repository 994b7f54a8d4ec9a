# RUN: %python %s
"""Programs whose short axes, layouts, tables and recurrences the compiler rearranges keep their derivatives."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax_checks import compare, vjp
from mlir_autodiff import from_jax

random = np.random.default_rng(0)
draw = lambda *shape: random.normal(size=shape)
CORNERS = random.integers(-45, 45, size=(70, 3))


def short_rows(points, mixing):
    unit = points / jnp.linalg.norm(points, axis=1, keepdims=True)
    turned = jnp.cross(unit, jnp.roll(unit, 2, 0)) @ mixing
    return jax.nn.softmax(turned), turned[::-1, 1] * points.ravel()[::3]


def fixed_indices(x):
    edges = x[CORNERS[:, 1]] - x[jnp.asarray(CORNERS)[:, 0] + 3]
    return lax.fori_loop(0, 5, lambda _, y: y.at[CORNERS[:, 2]].add(jnp.sin(y[CORNERS[:, 0]] * edges), mode="drop"), x)


def recurrent_layer(w, inputs):
    return lax.scan(lambda h, x: (jnp.tanh(h @ w + x), h.sum(1)), inputs[0], inputs)


def depthwise(x, w):
    y = lax.conv_general_dilated(x, w, (2, 1), "SAME", feature_group_count=19)
    return jnp.einsum("ncij,dc->ndij", jnp.tanh(y), w[:, 0, 0, 0] * w[:, 0, 1, :1]) ** 2


def waves(z, x):
    turned = z * jnp.exp(1j * x) + z.conj()
    return turned, (turned * z).sum(), jnp.where(x > 1, jnp.log(jnp.sin(x) + 2) ** x, x)


def small_state(start, forces):
    def step(state, force):
        now, before = state
        return (jnp.sin(now @ before / 9 + force), now), now[0] @ before[:, 1]

    return lax.scan(step, (start, start.T), forces)


def layers(start, phases):
    """Tiny complex matrices, in a loop and in a batch."""

    def step(product, x):
        layer = jnp.array([[jnp.cos(x), 1j * jnp.sin(x) / start[0, 1]], [1j * x, 1 / (1 + 1j * x)]])
        return product @ layer, product[0, 0] / product[1, 1]

    run = lambda phases: lax.scan(step, start, phases)
    return run(phases[0]), jax.vmap(run)(phases)


def unrolled(coefficients, x):
    step = lambda total, c: (total * x % 1.5 + c, total)
    return jnp.polyval(coefficients, x), lax.scan(step, x, coefficients, reverse=True, unroll=True)


for f, *arguments in [
    (short_rows, draw(45, 3), draw(3, 5)),
    (fixed_indices, draw(40, 2)),
    (recurrent_layer, draw(128, 128) / 12, draw(19, 16, 128)),
    (depthwise, draw(2, 19, 7, 6), draw(19, 1, 3, 3)),
    (waves, draw(37) + 1j * draw(37), draw(37)),
    (small_state, draw(5, 5), draw(70, 5)),
    (layers, draw(2, 2) + 1j * draw(2, 2), draw(37, 9)),
    (unrolled, draw(6), draw(37)),
]:
    compare(f, *arguments, derivatives={"value": lambda f: f, "vjp": vjp})
assert "scf.for" not in from_jax.export(unrolled, draw(6), draw(37))
