# RUN: %python %s
"""Each way in which a kernel divides its work, at sizes that reach it and leave tails."""

import itertools
import re

import numpy as np
from commands import run_tests
from devices import expect_on_device, tensor
from harness import expect_error
from scipy.special import log_softmax

rng = np.random.default_rng(0)


def both_ways(source):
    """The program as it is written, and with every extent dynamic."""
    return source, re.sub(r"(?<=[<x])(?!1x)\d+x", "?x", source)


def test_reductions_over_any_axes():
    for shape in (3, 5, 2), (4, 1030, 12), (130, 3, 148):
        x = rng.standard_normal(shape)
        subsets = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]
        expected = [(np.max if len(axes) == 2 else np.sum)(x, axes) for axes in subsets]
        types = ", ".join(map(tensor, expected))
        body = "\n".join(
            f"%{i} = autodiff.reduce_{'max' if len(axes) == 2 else 'sum'} %x, axes = {list(axes)} : {tensor(x)}"
            for i, axes in enumerate(subsets)
        )
        results = ", ".join(f"%{i}" for i in range(len(subsets)))
        source = f"func.func @f(%x: {tensor(x)}) -> ({types}) {{\n{body}\nreturn {results} : {types} }}"
        for variant in both_ways(source):
            expect_on_device(variant, [x], expected)


BROADCAST = """func.func @f(%x: {0}, %y: {1}) -> tensor<f32> {{
  %0 = autodiff.mul %x, %y : {0}, {1}
  %1 = autodiff.reduce_sum %0 : {2}
  return %1 : tensor<f32>
}}"""


def test_broadcasts_that_are_decided_at_run_time():
    source = BROADCAST.format(*["tensor<?x?xf32>"] * 3)
    for first, second in ((150, 70), (1, 70)), ((150, 1), (1, 700)), ((1, 1), (9, 300)), ((0, 5), (1, 5)):
        x, y = (rng.random(shape, np.float32) for shape in (first, second))
        whole = np.ones(np.broadcast_shapes(first, second))
        gradients = [
            (whole * other).sum(tuple(np.flatnonzero(np.array(own.shape) == 1)), keepdims=True)
            for own, other in ((x, y), (y, x))
        ]
        expect_on_device(source, [x, y], [(whole * x * y).sum(), *gradients], "--grad")


def test_unrolled_steps_that_each_end_a_row():
    """One nest sums along both axes. The last rows and columns leave threads idle."""
    source = """func.func @f(%x: {0}, %a: {1}, %b: {2}) -> tensor<f32> {{
      %0 = autodiff.mul %x, %a : {0}, {1}
      %1 = autodiff.add %0, %b : {0}, {2}
      %2 = autodiff.sin %1 : {0}
      %3 = autodiff.reduce_sum %2 : {0}
      return %3 : tensor<f32>
    }}"""
    for rows, columns in (4091, 1000), (4096, 255):
        x, a, b = (rng.random(shape, np.float32) / 2 for shape in ((rows, columns), (1, columns), (rows, 1)))
        angle = x.astype(float) * a + b
        expected = [np.sin(angle).sum(), (np.cos(angle) * x).sum(0, keepdims=True), np.cos(angle).sum(1, keepdims=True)]
        expect_on_device(source.format(*map(tensor, (x, a, b))), [x, a, b], expected, "--grad", "--wrt=1,2")


def test_sums_over_many_blocks_need_no_fills():
    x, y = rng.random((320, 256), np.float32), rng.random((1, 256), np.float32)
    expected = [(x * y).sum(dtype=float), y + 0 * x, x.sum(0, float, keepdims=True)]
    events = expect_on_device(BROADCAST.format(tensor(x), tensor(y), tensor(x)), [x, y], expected, "--grad")
    # One launch for each of two nests, and one for all partial sums.
    assert events is None or events["launch"] == 3, events


def test_rows_of_each_length():
    template = """func.func @f(%x: {0}, %w: {1}) -> tensor<f64> {{
      %0 = autodiff.mul %x, %w : {0}, {1}
      %1 = autodiff.log_softmax %0 : {0}
      %2 = autodiff.reduce_sum %1 : {0}
      return %2 : tensor<f64>
    }}"""
    # From a thread for each row to a block, and rows in registers, shared and global memory.
    for rows, length in (40000, 2), (5000, 7), (300, 48), (130, 600), (5, 9000):
        x, w = rng.standard_normal((rows, length)), rng.standard_normal(length)
        logs = log_softmax(x * w, axis=1)
        slope = 1 - length * np.exp(logs)
        for variant in both_ways(template.format(tensor(x), tensor(w))):
            expect_on_device(variant, [x, w], [logs.sum(), slope * w, (slope * x).sum(0)], "--grad")


def test_scatters():
    source = """func.func @f(%x: {0}, %i: {1}) -> {2} {{
      %0 = autodiff.gather %x, %i : {0}, {1}
      return %0 : {2}
    }}
    func.func @main(%x: {0}, %i: {1}, %dy: {2}) -> {0} {{
      %y, %dx = autodiff.vjp @f(%x, %i, %dy) {{wrt = array<i64: 0>}} : ({0}, {1}, {2}) -> ({2}, {0})
      return %dx : {0}
    }}"""
    for width, arrange in itertools.product([(), (40,)], [np.sort, np.array]):
        x, i = np.zeros((50, *width), np.float32), arrange(rng.integers(50, size=1001))
        # The terms for the first rows are subnormal.
        dy = (rng.integers(1, 9, (1001, *width)).T * np.where(i < 5, 2.0**-140, 1)).T.astype(np.float32)
        expected = np.zeros(x.shape)
        np.add.at(expected, i, dy)
        expect_on_device(source.format(tensor(x), tensor(i), tensor(dy)), [x, i, dy], [expected], atol=0)


LOOP = """func.func @f(%x: tensor<4x8xf64>, %m: tensor<8x8xf64>, %n: index) -> (tensor<4x8xf64>, tensor<4x8xf64>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c5 = arith.constant 5 : index
  %r:2 = scf.for %i = %c1 to %n step %c2 iter_args(%y = %x, %sum = %x) -> (tensor<4x8xf64>, tensor<4x8xf64>) {
    %z = scf.for %j = %c1 to %c5 step %c2 iter_args(%inner = %y) -> tensor<4x8xf64> {
      %0 = autodiff.matmul %inner, %m : tensor<4x8xf64>, tensor<8x8xf64>
      scf.yield %0 : tensor<4x8xf64>
    }
    %1 = arith.index_cast %i : index to i64
    %2 = arith.sitofp %1 : i64 to f64
    %3 = tensor.from_elements %2 : tensor<f64>
    %4 = autodiff.mul %y, %3 : tensor<4x8xf64>, tensor<f64>
    %5 = autodiff.add %sum, %4 : tensor<4x8xf64>, tensor<4x8xf64>
    scf.yield %z, %5 : tensor<4x8xf64>, tensor<4x8xf64>
  }
  return %r#0, %r#1 : tensor<4x8xf64>, tensor<4x8xf64>
}"""


def test_atomic_sums_of_vectors():
    """Rows of a pair of loops add to a row of the result, and each thread has two adjacent terms."""
    x, y = rng.standard_normal((3, 7000, 20)), rng.standard_normal((3, 7000))
    source = f"""func.func @f(%x: {tensor(x)}, %y: {tensor(y)}) -> tensor<3x20xf64> {{
      %zeros = arith.constant dense<0.0> : tensor<3x20xf64>
      %sums = ad_kernel.nest (%i, %j) in (3, 7000) outs(%d = %zeros : tensor<3x20xf64>) {{
        %weight = tensor.extract %y[%i, %j] : {tensor(y)}
        %size = math.exp %weight : f64
        ad_kernel.nest (%k) in (20) {{
          %0 = tensor.extract %x[%i, %j, %k] : {tensor(x)}
          %1 = arith.mulf %0, %size : f64
          ad_kernel.store addf %1, %d[%i, %k] : memref<3x20xf64>
        }}
      }}
      return %sums : tensor<3x20xf64>
    }}"""
    expect_on_device(source, [x, y], [np.einsum("ijk,ij->ik", x, np.exp(y))])


def test_a_small_loop_is_one_kernel():
    x, m = rng.standard_normal((4, 8)), np.linalg.qr(rng.standard_normal((8, 8)))[0]
    for end in 0, 2, 41:
        y, total = x, x
        for i in range(1, end, 2):
            y, total = y @ m @ m, total + i * y
        events = expect_on_device(LOOP, [x, m, end], [y, total])
        assert events is None or events["launch"] == (end > 1), events


def test_a_long_loop_runs_in_chunks():
    source = """func.func @f(%x: tensor<3xi64>, %n: index) -> tensor<3xi64> {
      %c3 = arith.constant 3 : index
      %r = scf.for %i = %c3 to %n step %c3 iter_args(%y = %x) -> tensor<3xi64> {
        %0 = arith.index_cast %i : index to i64
        %1 = tensor.splat %0 : tensor<3xi64>
        %2 = autodiff.add %y, %1 : tensor<3xi64>, tensor<3xi64>
        scf.yield %2 : tensor<3xi64>
      }
      return %r : tensor<3xi64>
    }"""
    events = expect_on_device(source, [np.arange(3), 30_000], [np.arange(3) + sum(range(3, 30_000, 3))])
    assert events is None or events["launch"] == 3, events


def test_a_failure_stops_its_team():
    source = """func.func @f(%x: tensor<9xi64>, %i: {0}) -> {1} {{
      %0 = autodiff.gather %x, %i : tensor<9xi64>, {0}
      %1 = autodiff.reduce_max %0, axes = [1] : {0}
      %2 = autodiff.gather %x, %1 : tensor<9xi64>, {1}
      return %2 : {1}
    }}"""
    for shape in (200, 6), (3, 300):
        indices = np.zeros(shape, int)
        indices[1, 4:6], indices[2, 0] = (77, 88), 99
        expect_error(source.format(tensor(indices), tensor(indices[:, 0])), [np.arange(9), indices], "77", at="%0 =")


run_tests(dict(globals()))
