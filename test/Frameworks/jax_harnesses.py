# RUN: %python %s
"""Compares values and derivatives with JAX's, on the harnesses with which JAX tests its own primitives.

Of each group it takes a seeded sample. `--count N` sets how many, and patterns choose the groups.
"""

import argparse
import fnmatch
import random
import warnings
from collections import Counter, defaultdict

import jax
import mlir_autodiff as ad
import numpy as np
from jax._src.internal_test_util.test_harnesses import all_harnesses
from jax_checks import FIRST_ORDER, assert_same, is_inexact
from mlir_autodiff import from_jax

warnings.simplefilter("ignore")
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("patterns", nargs="*", default=["*"])
parser.add_argument("--count", type=int, default=12)
options = parser.parse_args()

# Their results are not unique, so jax_functions.py compares what is made from them.
NOT_UNIQUE = {"cholesky", "eig", "eigh", "svd"}
# The order of ties in an unstable sort, and of a NaN with the sign bit.
UNSPECIFIED = ["sort_multiple_arrays_*isstable_False*", "top_k_sort_inf_nan_*"]


def check(harness):
    if not harness.filter("cpu") or any(fnmatch.fnmatch(harness.fullname, p) for p in UNSPECIFIED):
        return "not compared"
    arguments = harness.dyn_args_maker(np.random.RandomState(0))
    # In 16 bits, JAX's derivatives round at each step.
    is_precise = all(np.dtype(x.dtype).itemsize > 2 for x in map(jax.typeof, jax.tree.leaves(arguments)) if x.dtype.kind in "fV")
    for what, derive in FIRST_ORDER.items():
        try:
            want = jax.jit(derive(harness.dyn_fun))(*arguments)
        except Exception:
            return "not compared" if what == "value" else "agree"
        try:
            got = jax.jit(derive(from_jax.jit(harness.dyn_fun)))(*arguments)
        except ad.CompileError as error:
            assert "cannot import" in str(error) and "importer has made" not in str(error), error
            return "refused"
        if what != "value":
            got = jax.tree.map(lambda own, other: np.where(np.isfinite(other), own, other), got, want)
        assert_same(got, want, f"the {what}", scaled=True)
        if not (is_precise and any(map(is_inexact, arguments))) or any(np.isnan(x).any() for x in jax.tree.leaves(want) if is_inexact(x)):
            break
    return "agree"


groups, outcomes = defaultdict(list), Counter()
for harness in all_harnesses:
    if harness.group_name not in NOT_UNIQUE and any(fnmatch.fnmatch(harness.group_name, p) for p in options.patterns):
        groups[harness.group_name].append(harness)
for group in groups.values():
    for harness in random.Random(0).sample(group, min(options.count, len(group))):
        try:
            outcomes[check(harness)] += 1
        except Exception as error:
            outcomes["differ"] += 1
            print(f"{harness.fullname}: {type(error).__name__}: {str(error)[:300]}", flush=True)
    jax.clear_caches()
print(dict(outcomes))
assert outcomes["agree"] and not outcomes["differ"]
