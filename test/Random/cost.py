# RUN: %python %s
"""Random loops give NumPy's values and gradients, at a cost in proportion to their trips."""

import argparse
import sys

import numpy as np
from costs import assert_linear
from harness import expect
from loop_programs import WIDTH, Program


def check(program, seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 7, WIDTH))
    expect(program.source, [x, y], [program.loss(x), program.gradient(x), program.loss(y)])
    assert_linear(program.source, lambda n: [np.ones((n, WIDTH))] * 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--steps", type=int, default=4, help="the reads in each loop")
    args = parser.parse_args()
    failures = 0
    for seed in range(args.first, args.first + args.count):
        program = Program(seed, args.steps)
        try:
            check(program, seed)
        except AssertionError as error:
            failures += 1
            print(f"{program.source}\nseed {seed}: {error}", flush=True)
    sys.exit(failures > 0)


main()
