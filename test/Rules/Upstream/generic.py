# RUN: %python %s
"""Values and derivatives of linalg.generic, in each of the forms that the rule tells apart."""

import functools

import numpy as np
from batch import Batch
from harness import expect

rng = np.random.default_rng(0)


def random(*shape):
    return rng.uniform(0.5, 1.5, shape)


def generic(loops, maps, body, outs=1, captures=0):
    """A generic on the function's arguments, of which the last `captures` are no operands.

    `loops` names the loops, and those in capitals reduce. The body's arguments are `%0`, `%1`, ...
    """

    def source(operands, types, _):
        end = len(operands) - captures
        first = end - outs
        domain = ", ".join(loops.lower())
        affine = ", ".join(f"affine_map<({domain}) -> ({m})>" for m in maps)
        kinds = ", ".join('"reduction"' if loop.isupper() else '"parallel"' for loop in loops)
        elements = [t.removeprefix("tensor<").lstrip("0123456789?x") for t in types[:end]]
        arguments = ", ".join(
            f"%{i}: {e[:-1] if t.startswith('tensor') else e}"
            for i, (e, t) in enumerate(zip(elements, types, strict=False))
        )
        results, out_types = ", ".join(f"%r#{i}" for i in range(outs)), ", ".join(types[first:end])
        ins = f"ins({', '.join(operands[:first])} : {', '.join(types[:first])})" if first else ""
        return f"""%r:{outs} = linalg.generic
            {{indexing_maps = [{affine}], iterator_types = [{kinds}]}}
            {ins} outs({", ".join(operands[first:end])} : {out_types}) {{
        ^bb0({arguments}):
          {body}
        }} -> ({out_types})
        return {results} : {out_types}"""

    return source


def combine(name):
    return f"%v = {name} %0, %1 : f64\n linalg.yield %v : f64"


def updated(whole, place, value):
    whole = whole.copy()
    whole[place] = value
    return whole


def lookup(x, indices):
    """`x[indices]`, but 0 where an index is out of range."""
    return np.array([x[i] if 0 <= i < len(x) else np.zeros(x.shape[1:]) for i in indices])


MULTIPLY_ADD = "%p = arith.mulf %0, %1 : f64\n %s = arith.addf %2, %p : f64\n linalg.yield %s : f64"
x, rows, columns, total = random(3, 4), random(3), random(4), random()
windows = np.lib.stride_tricks.sliding_window_view

with Batch() as batch:
    check = functools.partial(batch.gradients, order=2)

    # Maps and sums.
    check(
        generic(
            "ij", ["j, i", "j", "", "i, j", "j, i"],
            """%t = math.tanh %0 : f64
            %q = arith.divf %t, %1 : f64
            %s = math.fma %q, %2, %f : f64
            %u = arith.mulf %3, %4 : f64
            linalg.yield %s, %u : f64, f64""",
            outs=2, captures=1,
        ),
        [x.T.copy(), columns, 0.7, random(3, 4), random(4, 3), 0.2],
        lambda a, b, c, d, e, f: (np.tanh(a.T) / b * c + f, d.T * e),
        jvp=True,
    )  # fmt: skip
    check(
        generic("I", ["i, i", "i", ""], MULTIPLY_ADD),
        [random(3, 3), rows, total], lambda a, b, c: c + a.diagonal() @ b,
    )  # fmt: skip
    check(
        generic("IK", ["i", "k", "i * 2 + k"], MULTIPLY_ADD),
        [rows, columns, random(9)],
        lambda a, b, c: c + np.pad(np.convolve(np.kron(a, [1, 0])[:-1], b), (0, 1)),
    )  # fmt: skip
    check(
        generic("i", ["i", "i, i"], combine("arith.divf")),
        [rows, random(3, 3)], lambda a, b: updated(b, np.diag_indices(3), a / b.diagonal()),
    )  # fmt: skip
    check(
        generic("ij", ["i floordiv 2, j mod 2", "i, j"], combine("math.powf")),
        [random(2, 2), x], lambda a, b: a[np.arange(3)[:, None] // 2, np.arange(4) % 2] ** b,
    )  # fmt: skip
    check(
        generic(
            "iJ", ["i, j", "i", "i, j"],
            """%e = math.exp %0 : f64
            %s = arith.subf %1, %e : f64
            linalg.yield %s, %e : f64, f64""",
            outs=2,
        ),
        [x, rows, x], lambda a, b, _: (b - np.exp(a).sum(1), np.exp(a)),
    )  # fmt: skip
    check(generic("iJ", ["i, j", "i"], combine("arith.addf")), [x[:, :0], rows], lambda _, b: b)

    # Contractions with functions of their factors, and of complex numbers.
    product = ["i, k", "k, j", "i, j"]
    matrices = [x, random(4, 2), random(3, 2)]
    check(
        generic("ijK", product, "%e = math.exp %0 : f64\n" + MULTIPLY_ADD.replace("%0", "%e")),
        matrices, lambda a, b, c: c + np.exp(a) @ b,
    )  # fmt: skip
    check(
        generic(
            "ijK", product,
            """%p = complex.mul %0, %1 : complex<f64>
            %s = complex.add %2, %p : complex<f64>
            linalg.yield %s : complex<f64>""",
        ),
        [m + 1j * random(*m.shape) for m in matrices], lambda a, b, c: c + a @ b,
    )  # fmt: skip

    # Extrema and products.
    for name, reduction in [
        ("maximumf", np.maximum), ("minimumf", np.minimum), ("maxnumf", np.fmax),
        ("minnumf", np.fmin), ("mulf", np.multiply),
    ]:  # fmt: skip
        check(
            generic("Ij", ["i, j", "j"], combine(f"arith.{name}")),
            [x, columns], lambda a, b, r=reduction: r(r.reduce(a), b),
        )  # fmt: skip
    check(
        generic("iJ", ["i, j", "i"], combine("arith.mulf")),
        [updated(x, ([0, 1, 1], [2, 0, 3]), 0), rows], lambda a, b: a.prod(1) * b,
    )  # fmt: skip
    check(
        generic(
            "iK", ["i + k", "k", "i"],
            """%s = arith.mulf %0, %1 : f64
            %m = arith.maximumf %2, %s : f64
            linalg.yield %m : f64""",
        ),
        [random(6), rows, columns], lambda a, b, c: np.maximum((windows(a, 3) * b).max(1), c),
    )  # fmt: skip
    check(
        generic(
            "iJ", ["i, j", "i", "i"],
            """%j = linalg.index 1 : index
            %n = arith.index_cast %j : index to i64
            %m = arith.maximumf %0, %1 : f64
            %better = arith.cmpf ogt, %0, %1 : f64
            %k = arith.select %better, %n, %2 : i64
            linalg.yield %m, %k : f64, i64""",
            outs=2,
        ),
        [x, rows - 2, np.zeros(3, np.int64)], lambda a, *_: (a.max(1), a.argmax(1)),
    )  # fmt: skip

    # Reductions that must run in order.
    check(
        generic("Ij", ["i, j", "j"], combine("math.atan2")),
        [x, columns], lambda a, b: functools.reduce(lambda s, r: np.arctan2(r, s), a, b),
    )  # fmt: skip
    check(
        generic(
            "iJ", ["i, j", "i", "i, j"],
            """%s = arith.addf %0, %1 : f64
            linalg.yield %s, %s : f64, f64""",
            outs=2,
        ),
        [x, rows, x], lambda a, b, _: (b + a.sum(1), b[:, None] + a.cumsum(1)),
    )  # fmt: skip
    check(generic("iJ", ["i, j", "i"], "linalg.yield %0 : f64"), [x, rows], lambda a, _: a[:, -1])

    # Reads of captured tensors. One that is out of range gives 0.
    labels = np.int64([2, -100, 0, 2, 3])
    embedding = generic(
        "ij", ["i", "i, j"],
        """%row = arith.index_cast %0 : i64 to index
        %j = linalg.index 1 : index
        %v = tensor.extract %c[%row, %j] : $T2
        linalg.yield %v : f64""",
        captures=1,
    )  # fmt: skip
    for table in (x, x[:0]):
        check(embedding, [labels, random(5, 4), table], lambda i, _, w: lookup(w, i), wrt=[2])
    check(
        generic(
            "I", ["i", ""],
            """%i = linalg.index 0 : index
            %j = arith.index_cast %0 : i64 to index
            %v = tensor.extract %c[%i, %j] : $T2
            %w = tensor.extract %c[%j, %i] : $T2
            %s = math.fma %v, %w, %1 : f64
            linalg.yield %s : f64""",
            captures=1,
        ),
        [np.int64([1, 0, 7]), total, x], lambda _, s, w: s + 2 * w[0, 1] * w[1, 0],
    )  # fmt: skip
    joined = generic(
        "i", ["i"],
        """%zero = arith.constant 0 : index
        %n = tensor.dim %b, %zero : $T1
        %i = linalg.index 0 : index
        %first = arith.cmpi ult, %i, %n : index
        %v = scf.if %first -> f64 {
          %p = tensor.extract %b[%i] : $T1
          scf.yield %p : f64
        } else {
          %j = arith.subi %i, %n : index
          %q = tensor.extract %c[%j] : $T2
          %l = math.log %q : f64
          scf.yield %l : f64
        }
        linalg.yield %v : f64""",
        captures=2,
    )  # fmt: skip
    check(joined, [random(7), rows, columns], lambda _, a, b: np.concatenate([a, np.log(b)]))
    check(
        generic(
            "i", ["i"],
            """%zero = arith.constant 0 : index
            %one = arith.constant 1 : index
            %i = linalg.index 0 : index
            %p = scf.for %k = %zero to %i step %one iter_args(%s = %0) -> f64 {
              %v = tensor.extract %b[%k] : $T1
              %next = arith.addf %s, %v : f64
              scf.yield %next : f64
            }
            linalg.yield %p : f64""",
            captures=1,
        ),
        [random(5), rows], lambda a, b: a + np.pad(b, 1).cumsum(),
    )  # fmt: skip

# `maximumf` shares among ties, the init included, and `maxnumf` picks the first.
for name, dx, dinit in [
    ("maximumf", [[0, 1 / 2, 1 / 2], [1 / 3, 0, 1 / 3]], [0, 1 / 3]),
    ("maxnumf", [[0, 1, 0], [0, 0, 0]], [0, 1]),
]:
    expect(
        f"""func.func @main(%x: tensor<2x3xf64>, %init: tensor<2xf64>) -> tensor<f64> {{
          %m = linalg.reduce {{ arith.{name} }} ins(%x : tensor<2x3xf64>)
              outs(%init : tensor<2xf64>) dimensions = [1]
          %s = "autodiff.reduce_sum"(%m) : (tensor<2xf64>) -> tensor<f64>
          return %s : tensor<f64>
        }}""",
        [np.float64([[1, 5, 5], [4, 2, 4]]), np.float64([0, 4])],
        [9.0, np.float64(dx), np.float64(dinit)],
        flags=["--grad"],
    )
