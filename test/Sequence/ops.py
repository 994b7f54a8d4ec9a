# RUN: %python %s
"""The ops on sequences against Python's lists, to second order, and through control flow."""

import numpy as np
from batch import Batch
from harness import expect, expect_error

rng = np.random.default_rng(0)
x, y, item = rng.normal(size=(4, 2)), rng.normal(size=(2, 2)), rng.normal(size=2)


def check(body, others, reference, data=x, **options):
    """`body` has the sequence `%s`, and defines a sequence `%t` or else `%r`."""
    for extent in "2", "?":
        text = "%s = autodiff.tensor_to_seq %a : STACK\n" + "".join(f"%c{n} = arith.constant {n} : index\n" for n in range(3))
        text += body if "%r =" in body else f"{body}\n%u = autodiff.seq_to_tensor %t : SEQ\n%r = autodiff.square %u : STACK"
        result = "ITEM" if "%r =" in body else "STACK"
        declared = ", ".join(f"%{name}: {'index' if type(v) is int else ['', 'ITEM', 'STACK'][v.ndim]}" for name, v in zip("abcde", [data, *others], strict=False))
        text = f"func.func @f({declared}) -> {result} {{\n{text}\nreturn %r : {result}\n}}\n{options.get('more', '')}"
        text = text.replace("SEQ", "!autodiff.seq<ITEM>").replace("ITEM", f"tensor<{extent}xf64>").replace("STACK", f"tensor<?x{extent}xf64>")
        finish = (lambda r: r) if "%r =" in body else (lambda t: np.array(t).reshape(-1, 2) ** 2)
        batch.gradients(text, [data, *others], lambda a, *rest, f=finish: f(reference(list(a), *rest)), order=2 if extent == "2" else 1, jvp=extent == "?")


def grown(s, steps):
    for i in range(steps):
        s = [*s, np.sin(s[-1]) * s[i]]
    return s


GROW = """%last = arith.constant -1 : index
%t = scf.for %i = %c0 to %b step %c1 iter_args(%so_far = %s) -> SEQ {
  %0 = autodiff.seq_get %so_far, %last : SEQ, index
  %1 = autodiff.seq_get %so_far, %i : SEQ, index
  %2 = autodiff.sin %0 : ITEM
  %3 = autodiff.mul %2, %1 : ITEM
  %4 = autodiff.seq_append %so_far, %3 : SEQ, ITEM
  scf.yield %4 : SEQ
}"""
DOUBLE = """func.func private @double(%s: SEQ, %times: index) -> SEQ {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %done = arith.cmpi eq, %times, %c0 : index
  %r = scf.if %done -> SEQ {
    scf.yield %s : SEQ
  } else {
    %fewer = arith.subi %times, %c1 : index
    %0 = func.call @double(%s, %fewer) : (SEQ, index) -> SEQ
    %1 = autodiff.seq_concat %0, %0 : SEQ
    scf.yield %1 : SEQ
  }
  return %r : SEQ
}"""

with Batch() as batch:
    check("%r = autodiff.seq_get %s, %b : SEQ, index", [-3], lambda s, i: s[i])
    check("%t = autodiff.seq_set %s, %b, %c : SEQ, index, ITEM", [-1, item], lambda s, _, v: [*s[:-1], v])
    check("%t = autodiff.seq_insert %s, %b, %c : SEQ, index, ITEM", [-9, item], lambda s, _, v: [v, *s])
    check("%m = autodiff.seq_make %b, %b : ITEM\n%t = autodiff.seq_concat %m, %s : SEQ", [item], lambda s, v: [v, v, *s])
    check("%m = autodiff.seq_make -> SEQ\n%t = autodiff.seq_concat %m, %s : SEQ", [], lambda s: s)
    check("%t = autodiff.seq_append %s, %b : SEQ, ITEM", [item], lambda s, v: [v], data=x[:0])
    for count in 2, -1:
        check("%t = autodiff.seq_repeat %s, %b : SEQ, index", [count], lambda s, n: s * n)
    for bounds in [-1, -9, -2], [1, 99, 2], [3, 1, 1]:
        check("%t = autodiff.seq_slice %s, %b, %c, %d : SEQ, index, index, index", bounds, lambda s, *b: s[slice(*b)])
    check("%t = autodiff.seq_slice %s, %c0, %b, %c1 : SEQ, index, index, index", [-1], lambda s, n: s[:n])
    for name, reduce in ("min", np.min), ("max", np.max), ("prod", np.prod):
        check(f"%r = autodiff.seq_{name} %s : SEQ", [], lambda s, f=reduce: f(s, axis=0))
    check(GROW, [7], grown)
    check(GROW + " {autodiff.checkpoints = 2}", [5], grown)
    check("%t = func.call @double(%s, %b) : (SEQ, index) -> SEQ", [2], lambda s, n: s * 2**n, more=DOUBLE)

QUERIES = """!s = !autodiff.seq<tensor<i32>>
func.func @f(%s: !s, %t: !s, %item: tensor<i32>) -> (index, index, i1, i1, i1, i1, i1, i1) {
  %0 = autodiff.seq_len %s : !s
  %1 = autodiff.seq_count %s, %item : !s, tensor<i32>
  %2 = autodiff.seq_contains %t, %item : !s, tensor<i32>
  %3 = autodiff.seq_eq %s, %t : !s
  %4 = autodiff.seq_lt %s, %t : !s
  %5 = autodiff.seq_le %s, %t : !s
  %6 = autodiff.seq_gt %s, %t : !s
  %7 = autodiff.seq_ge %s, %t : !s
  return %0, %1, %2, %3, %4, %5, %6, %7 : index, index, i1, i1, i1, i1, i1, i1
}"""
for s, t in ([1, 2, 1], [1, 2]), ([1, 2], [1, 2]), ([], [3]), ([0, 9], [1]):
    expect(QUERIES, [np.array(s, int), t, 1], [len(s), s.count(1), 1 in t, s == t, s < t, s <= t, s > t, s >= t])

# An entry's sequences are stacked, and so are their gradients.
FIND = """!t = tensor<?xf64>
!s = !autodiff.seq<!t>
func.func @f(%s: !s, %item: !t, %i: index, %step: index) -> (tensor<f64>, index, !s) {
  %0 = autodiff.seq_append %s, %item : !s, !t
  %1 = autodiff.seq_get %0, %i : !s, index
  %2 = autodiff.reduce_sum %1 : !t
  %end = autodiff.seq_len %s : !s
  %3 = autodiff.seq_index %s, %item, %i, %end : !s, !t, index, index
  %4 = autodiff.seq_slice %0, %i, %end, %step : !s, index, index, index
  return %2, %3, %4 : tensor<f64>, index, !s
}"""
expect(FIND, [x, x[2], 1, 2], [x[1].sum(), 2, x[1::2], np.eye(4)[1][:, None] * [1, 1], np.zeros(2)], flags=["--grad"])
expect_error(FIND, [x, x[2], -6, 1], "position -6 is out of range for a sequence of length 5", at="seq_get")
expect_error(FIND, [x, np.ones(3), 0, 1], r"items of shape \[2\], but got \[3\]", at="seq_append")
expect_error(FIND, [x, x[0], 1, 1], "finds no such item", at="seq_index")
expect_error(FIND, [x, x[0], 0, 0], "step that is not 0", at="seq_slice")
