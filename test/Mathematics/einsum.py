# RUN: %python %s
"""einsum against NumPy's."""

import numpy as np
from batch import Batch, op
from harness import expect_error

rng = np.random.default_rng(0)


def case(equation, *shapes, dtype="f8"):
    def draw(shape):
        x = rng.normal(size=shape) + (1j * rng.normal(size=shape) if "c" in dtype else 0)
        return np.asarray(x * (3 if "i" in dtype else 1)).astype(dtype)

    return op("autodiff.einsum", f'equation = "{equation}"'), [draw(s) for s in shapes], lambda *xs: np.einsum(equation, *xs)


def draw_case():
    """Letters may repeat, and an operand may broadcast along some of them."""
    terms = ["".join(rng.choice(list("abcdE"), rng.integers(4))) for _ in range(rng.integers(1, 5))]
    used = sorted(set("".join(terms)))
    extents = {letter: rng.integers(2, 4) for letter in used}
    own = [{letter: extents[letter] if rng.random() < 0.8 else 1 for letter in sorted(set(term))} for term in terms]
    output = "".join(letter for letter in rng.permutation(used) if rng.random() < 0.4)
    return case(f"{','.join(terms)}->{output}", *([each[c] for c in term] for each, term in zip(own, terms, strict=True)))


with Batch() as batch:
    batch.gradients(*case("bij,bkj->bki", (2, 3, 4), (2, 5, 4), dtype="c16"), order=2, jvp=True)
    batch.gradients(*case("ni,nj,ijk->nk", (4, 2), (4, 3), (2, 3, 2)), order=2)
    batch.gradients(*case("iji,j->i", (3, 2, 3), (2,)))
    batch.gradients(*case("...i,...ij", (2, 1, 3), (4, 3, 2), dtype="f4"))
    batch.gradients(*case("ij,jk", (2, 1), (3, 2)))
    batch.values(*case("b A, A a", (2, 3), (3, 4), dtype="i4"))
    batch.values(*case("ij,jk,k", (2, 30), (30, 3), (3,), dtype="f2"))
    batch.values(*case("ij,jkl->ilk", (2, 0), (0, 3, 2)))
    batch.values(*case("ijk,kl->jil", (2, 0, 3), (3, 2)))
    # More operands than the search for an order takes.
    ring = "abcdefghijklma"
    batch.values(*case(",".join(ring[i : i + 2] for i in rng.permutation(13)) + "->a", *[(2, 2)] * 13))
    for _ in range(30):
        batch.values(*draw_case())

SOURCE = """!m = tensor<?x?xf64>
func.func @f(%a: !m, %b: !m) -> tensor<?xf64> {
  %r = autodiff.einsum %a, %b, equation = "EQUATION" : !m
  return %r : tensor<?xf64>
}"""
for equation, why in ("ij,jk->i", "broadcast"), ("ij,ij->i", "broadcast"), ("ii,jk->i", "expected shape"):
    expect_error(SOURCE.replace("EQUATION", equation), [np.ones((2, 3)), np.ones((4, 3))], why, at="autodiff.einsum")
