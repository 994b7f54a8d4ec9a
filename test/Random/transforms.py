# RUN: %python %s
"""Checks random programs: vmap against a loop, and sparse Jacobians against dense ones.

For a longer run, with test/Support and build/python on PYTHONPATH:

    python3 test/Random/transforms.py --first 1000 --count 500 --jobs 2
"""

import argparse
import multiprocessing
import sys
import warnings
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import programs
from harness import assert_close

# `programs` must be imported first, since it limits the threads of NumPy.
# isort: split
import mlir_autodiff as ad
import numpy as np

# Batched code rounds differently, which only double precision makes negligible.
DIGITS, TOLERANCE = 53, 1e-8
MOST_ENTRIES = 2_000_000


def as_list(results):
    return [np.array(r) for r in (results if isinstance(results, tuple) else [results])]


def assert_near(got, want, what):
    assert_close(got, want, TOLERANCE, TOLERANCE * np.abs(want[np.isfinite(want)]).max(initial=1), what)


def check_vmap(program, options):
    """Batches the program with its derivatives, over some of the floats that those take."""
    rng = np.random.default_rng(program.seed)
    arguments = [*program.arguments(), *program.cotangents(), *program.tangents()]
    floats = [i for i, x in enumerate(arguments) if x.dtype.kind == "f"]
    over = [i for i in floats if rng.random() < 0.6] or floats[:1]
    members = [[x * scale if i in over else x for i, x in enumerate(arguments)] for scale in (1, -0.7, 1.3)]
    options = options | {"entry": "main" if program.request else "f"}
    single = ad.compile(program.text(), **options)
    expected = [np.stack(r) for r in zip(*(as_list(single(*member)) for member in members), strict=True)]
    batch = [np.stack([member[i] for member in members]) if i in over else x for i, x in enumerate(arguments)]
    for i, (got, want) in enumerate(zip(as_list(ad.vmap(program.text(), over, **options)(*batch)), expected, strict=True)):
        assert_near(got, want, f"vmap over {over}: result {i}")


def choose_jacobian(program):
    """The position of an argument whose dense Jacobian is small enough, or None."""
    fitting = [i for i in program.wrt() if program.inputs()[i].value.size * program.results[0].value.size <= MOST_ENTRIES]
    return fitting[program.seed % len(fitting)] if fitting else None


def check_jacobian(program, options):
    if (position := choose_jacobian(program)) is None:
        return
    primal, arguments = replace(program, request=None), program.arguments()
    shape = program.results[0].value.size, arguments[position].size
    dense = np.reshape(ad.jacobian(primal.text(), position, **options)(*arguments), shape)
    weights = [np.random.default_rng(0).normal(size=r.shape) * (i == 0) for i, r in enumerate(program.results)]
    gradient = ad.vjp(primal.text(), position, **options)(*arguments, *weights)[1]
    assert_near(weights[0].ravel() @ dense, np.ravel(gradient), f"the dense Jacobian in {position}")

    sparse = ad.jacobian(primal.text(), position, sparse=True, **options)
    # The pattern that other numbers have left must hold for these too.
    sparse(*(-0.7 * x if x.dtype.kind == "f" else x for x in arguments))
    assert_near(sparse(*arguments).toarray(), dense, f"the sparse Jacobian in {position}")


def check(program, cpu):
    options = {"threads": 1, "cpu": cpu, "tuned": program.seed % 4 != 0}
    if program.wrt():
        check_vmap(program, options)
        check_jacobian(program, options)


def try_seed(seed):
    program = programs.Program.generate(seed, [2, 9])
    if program.format.digits != DIGITS:
        return ["skipped"]
    if not (fault := programs.find_fault(program, "native", check)):
        return ["right", *["with a Jacobian"] * (choose_jacobian(program) is not None)]
    program, fault = programs.shrink(program, fault, "native", check)
    print(f"seed {seed}: {fault}\ninputs: {[list(x.shape) for x in program.inputs()]}\n{program.text()}", flush=True)
    return ["wrong"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=30, help="the number of seeds; those in f64 are checked")
    parser.add_argument("--jobs", type=int, default=1, help="how many to check at once")
    options = parser.parse_args()

    warnings.simplefilter("ignore", ad.CompileWarning)
    ad.compile(programs.WARM_UP, threads=1)([1])
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as pool:
        seeds = range(options.first, options.first + options.count)
        counts = Counter(label for labels in pool.map(try_seed, seeds) for label in labels)
    print(", ".join(f"{label}: {count}" for label, count in counts.items()))
    return counts["wrong"] > 0 or not counts["with a Jacobian"]


if __name__ == "__main__":
    sys.exit(main())
