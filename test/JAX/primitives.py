# RUN: %python %s
"""Each primitive that JAX registers is imported, or is refused with a reason. The docs list them."""

import gc
import importlib
import textwrap

import jax
from jax.extend.core import Primitive
from mlir_autodiff._jax.importer import IMPORTS, REFUSALS
from mlir_autodiff._jax.refusals import REASONS
from tables import check_section

for module in "scipy.linalg scipy.special scipy.sparse.linalg experimental.checkify experimental.ode experimental.sparse.linalg".split():
    importlib.import_module(f"jax.{module}")
registered = {x.name for x in gc.get_objects() if isinstance(x, Primitive)} - {"autodiff", "autodiff_loss_jvp"}
assert len(registered) > 200
assert not (unknown := registered - IMPORTS.keys() - REFUSALS.keys()), f"neither imported nor refused: {sorted(unknown)}"
assert not IMPORTS.keys() & REFUSALS.keys()


def spell(names):
    return ", ".join(f"`{name}`" for name in sorted(registered.intersection(names)))


paragraphs = [
    f"`test/JAX/primitives.py` finds {len(registered)} primitives in JAX {jax.__version__}. These become ops whose gradient is JAX's: "
    + spell(name for name, how in IMPORTS.items() if how.has_gradient is True),
    "These bring JAX's own derivative rules along, always or for some of their forms: "
    + spell(name for name, how in IMPORTS.items() if how.has_gradient is not True),
]
rows = [f"| {spell(names.split())} | {reason[0].upper()}{reason[1:]}. |" for reason, names in REASONS.items() if spell(names.split())]
check_section("jax-support.md", "Primitives", "".join(f"{textwrap.fill(p, 118)}.\n\n" for p in paragraphs) + "\n".join(["| Refused | Why |", "|---|---|", *rows]))
