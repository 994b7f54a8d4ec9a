# RUN: %python %s
"""Random semirings on random encodings, against an interpreter and against upstream's sparsifier.

For a longer run, with test/Support on PYTHONPATH and LLVM's tools on PATH:

    python3 test/Sparse/random_semirings.py --first 1000 --count 300
"""

import argparse
import itertools
import math
import random
import signal
from collections import Counter
from dataclasses import replace

import numpy as np
import semirings as s
import stock
from batch import Batch
from harness import GPU_ALONE, assert_all_close

MAPS = ["i->i", "ij->ij", "ij->ji", "i,i->i", "ij,ij->ij", "ij,ij->ij", "ij,j->ij", "ij,ij,ij->ij"]
REDUCTIONS = ["i->", "ij->i", "ij->j", "ij->", "ijk->ik", "ij,j->i", "ij,i->j", "ij,ij->i", "ik,kj->ij", "ik,kj->ij"]
REDUCTIONS += ["ik,jk->ij", "ij,ik,kj->ij"]
COMBINERS = [(s.ADD, 0.0), (s.MULTIPLY, 1.0), (s.EITHER, 0.0), (s.SUBTRACT, 0.0), (s.HORNER, 0.0)]
COMBINERS += [(s.MAXIMUM, -math.inf), (s.MAXNUM, -math.inf), (s.MINIMUM, math.inf), (s.LESSER, math.inf)]
SPARSE_FORMATS = {
    1: [("c", (0,))],
    2: [("dc", (0, 1)), ("dc", (0, 1)), ("dc", (1, 0)), ("cc", (0, 1)), ("cc", (1, 0)), ("cs", (0, 1)), ("cd", (0, 1))],
    3: [("ccc", (0, 1, 2)), ("ddc", (0, 1, 2)), ("dcc", (0, 2, 1)), ("ccd", (0, 1, 2))],
}


def make_format(rng, rank, chance):
    is_sparse = rank and rng.random() < chance
    return s.Format(*rng.choice(SPARSE_FORMATS[rank])) if is_sparse else s.dense_format(rank)


def make_term(rng, leaves, is_root, nests):
    """Upstream takes a semiring op only at the root. With `nests` one may stand anywhere."""
    is_semiring = rng.random() < (0.8 if is_root else 0.5 * nests)
    one = [s.COSINE, s.SHIFT, s.SQUARE, s.BY_INDEX]
    if len(leaves) > 1 and rng.random() < 0.8:
        cut = rng.randrange(1, len(leaves))
        x, y = (make_term(rng, part, False, nests) for part in (leaves[:cut], leaves[cut:]))
        if not is_semiring:
            return s.Ordinary(rng.choice(["mulf", "mulf", "addf", "subf"]), x, y)
        left, right = (rng.choice([None, None, None, s.IDENTITY, rng.choice(one)]) for _ in range(2))
        overlaps = [s.ADD, s.MULTIPLY, s.SUBTRACT, s.MINIMUM, s.HORNER] + [None] * bool(left or right)
        return s.Binary(x, y, rng.choice(overlaps), left, right)
    x = leaves[0] if len(leaves) == 1 else make_term(rng, leaves, False, nests)
    if not is_semiring:
        return s.Ordinary("sin", x) if rng.random() < 0.2 else x
    if rng.random() < 0.3:
        return s.Select(x, rng.choice([s.ABOVE, s.BELOW, s.LATER]))
    absent = rng.random() < 0.25
    return s.Unary(x, rng.choice(one + [None] * absent), absent)


def make_kernel(rng):
    """A kernel, its inputs, and whether the sparsifier can be asked about it."""
    reduces, nests = rng.random() < 0.65, rng.random() < 0.2
    maps = rng.choice(REDUCTIONS if reduces else MAPS)
    *inputs, output = maps.replace("->", ",").split(",")
    extents = {loop: rng.choice([1, 2, 3, 3, 4, 4]) for loop in sorted(set("".join(inputs)))}
    formats = [make_format(rng, len(own), 0.6 if i else 1) for i, own in enumerate(inputs)]
    formats.append(make_format(rng, len(output), 0.5))
    places, values = [], []
    for own, form in zip(inputs, formats, strict=False):
        shape = [extents[loop] for loop in own]
        every = list(np.ndindex(*shape))
        places.append(form.complete(rng.sample(every, rng.randint(1, max(1, 2 * len(every) // 3))), shape))
        values.append(np.array([0.0 if rng.random() < 0.15 else rng.uniform(-1.5, 1.5) for _ in places[-1]]))
    term = make_term(rng, [s.Element(i) for i in range(len(inputs))], True, nests)
    # The order of several reduction loops is not specified.
    combiners = [c for c in COMBINERS if c[0] is not s.HORNER or len(extents) == len(output) + 1]
    is_semiring = isinstance(term, s.Unary | s.Binary | s.Select)
    reduction = rng.choice(combiners) if reduces and (is_semiring or rng.random() < 0.8) else None
    kernel = s.Kernel(maps, extents, formats, places, term, reduction, dynamic=rng.random() < 0.3)
    selects = isinstance(term, s.Select) and (reduces or not formats[-1].sparse_axes)
    # The sparsifier does not renumber `linalg.index` when it reorders the loops.
    is_in_order = all(
        [own[axis] for axis in form.axes] == sorted(own) for own, form in zip(kernel.operands, formats, strict=True)
    )
    misnumbers = "%index " in repr(term).replace(",", " ") and not (is_in_order and len(extents) < 3)
    return kernel, values, not (nests or selects or misnumbers)


def generate(seed):
    rng = random.Random(seed)
    while True:
        kernel, values, is_comparable = make_kernel(rng)
        try:
            kernel.check_margins(values)
        except s.NearKink:
            continue
        return kernel, values, is_comparable


def compare_with_sparsifier(seed, kernel, values):
    """Requires the sparsifier to give the interpreter's values, unless it fails to compile them."""
    # Its canonicalizations break some kernels whose operands are casts to dynamic shapes.
    source = replace(kernel, dynamic=False).emit().replace("@f(", "@main(")
    try:
        results = stock.sparsify(source, values)
    except stock.ToolError as error:
        if error.tool == "mlir-opt" and "error: failed to legalize" in error.stderr:
            return "the sparsifier cannot legalize"
        if error.tool == "mlir-opt" and error.status == -signal.SIGSEGV:
            return "the sparsifier crashes"
        raise
    assert_all_close(results, kernel.evaluate(*values), what=f"{source}\nseed {seed}: the sparsifier's result")
    return "agree with the sparsifier"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=12)
    options = parser.parse_args()
    seeds, tally = iter(range(options.first, options.first + options.count)), Counter()
    while some := list(itertools.islice(seeds, 12)):
        with Batch() as batch:
            for seed in some:
                kernel, values, is_comparable = generate(seed)
                compares = is_comparable and not GPU_ALONE
                tally[compare_with_sparsifier(seed, kernel, values) if compares else "without the sparsifier"] += 1
                source = f"// seed {seed}\n{kernel.emit()}"
                batch.gradients(source, values, kernel.evaluate, order=1 + (seed % 3 == 0), jvp=seed % 3 == 1)
    print(f"{options.count} kernels pass:", ", ".join(f"{count} {what}" for what, count in tally.most_common()))
    assert GPU_ALONE or 4 * tally["agree with the sparsifier"] >= options.count - 3, "the sparsifier is hardly compared"


if __name__ == "__main__":
    main()
