# RUN: %python %s
"""The idioms of torch-mlir's exports, in custom syntax, generic syntax and bytecode."""

import mlir_autodiff as ad
import numpy as np
from commands import raises, refuses, run_tests, succeeds, write
from harness import assert_all_close, assert_close, expect

rng = np.random.default_rng(0)
T = "tensor<?x3xf64>"


def check(body, reference, x):
    """`body` makes %y of %x. The loss is the sum of sin(y * [1, 2, 3])."""
    source = f"""ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
    func.func @main(%x: {T}) -> tensor<f64> {{
      {body}
      %ramp = arith.constant dense<[1.0, 2.0, 3.0]> : tensor<3xf64>
      %a = autodiff.mul %y, %ramp : {T}, tensor<3xf64>
      %b = autodiff.sin %a : {T}
      %c = autodiff.reduce_sum %b : {T}
      return %c : tensor<f64>
    }}"""
    loss = lambda x: np.sin(reference(x) * [1, 2, 3]).sum()
    steps = 1e-6 * np.eye(x.size).reshape(-1, *x.shape)
    expected = [loss(x), np.reshape([(loss(x + h) - loss(x - h)) / 2e-6 for h in steps], x.shape)]
    expect(source, [x], expected, rtol=1e-6, flags=["--grad"])
    assert_close(ad.compile(source)(x), expected[0])
    succeeds("autodiff-opt", write("a.mlir", source), "--emit-bytecode", "-o", "a.mlirbc")
    for form in succeeds("autodiff-opt", "a.mlir", "--mlir-print-op-generic"), "a.mlirbc":
        assert_all_close(ad.value_and_grad(form)(x), expected, rtol=1e-6)


def scan(op):
    return f"""%start = tensor.empty() : tensor<3xf64>
      %running, %last = tm_tensor.scan dimension(0) inclusive(true) ins(%x : {T}) outs(%x, %start : {T}, tensor<3xf64>) {{
      ^bb0(%before: f64, %next: f64):
        %0 = arith.{op} %before, %next : f64
        tm_tensor.yield %0 : f64
      }} -> {T}, tensor<3xf64>
      %y = autodiff.add %running, %last : {T}, tensor<3xf64>"""


def test_scan():
    for op, function in ("addf", np.add), ("mulf", np.multiply), ("subf", np.subtract):
        check(scan(op), lambda x, f=function: f.accumulate(x) + f.reduce(x), rng.normal(size=(4, 3)))


def test_scatter():
    body = f"""%rows = tensor.extract_slice %x[0, 0] [3, 3] [1, 1] : {T} to tensor<3x3xf64>
      %updates = tensor.expand_shape %rows [[0], [1, 2]] output_shape [3, 1, 3] : tensor<3x3xf64> into tensor<3x1x3xf64>
      %places = arith.constant dense<[[3], [0], [3]]> : tensor<3x1xi32>
      %y = tm_tensor.scatter {{dimension_map = array<i64: 0>}} unique_indices(false)
          ins(%updates, %places : tensor<3x1x3xf64>, tensor<3x1xi32>) outs(%x : {T}) {{
      ^bb0(%new: f64, %old: f64):
        %0 = arith.subf %new, %old : f64
        tm_tensor.yield %0 : f64
      }} -> {T}"""
    check(body, lambda x: np.array([x[1] - x[0], x[1], x[2], x[2] - (x[0] - x[3])]), rng.normal(size=(4, 3)))


def sort(predicate):
    return f"""%twice = arith.addf %x, %x : {T}
      %keys, %y = tm_tensor.sort dimension(1) outs(%x, %twice : {T}, {T}) {{
      ^bb0(%p: f64, %q: f64, %r: f64, %s: f64):
        %0 = arith.cmpf {predicate}, %p, %q : f64
        tm_tensor.yield %0 : i1
      }} -> {T}, {T}"""


def test_sort():
    check(sort("ole"), lambda x: 2 * np.sort(x), rng.normal(size=(4, 3)))
    check(sort("oge"), lambda x: -2 * np.sort(-x), rng.normal(size=(4, 3)))


def test_refusals():
    for body, pattern in [
        (sort("oeq"), "tm_tensor.sort.* only with one signed comparison"),
        (scan("addf").replace("(true)", "(false)"), "tm_tensor.scan.* must be inclusive"),
        (scan("addf").replace("dimension(0)", "dimension(2)"), "has no dimension 2"),
        (f"%y = tm_tensor.attention ins(%x : {T})", "tm_tensor.attention.* have torch.export decompose"),
        (f'%y = "tm_tensor.topk"(%x) : ({T}) -> {T}', "tm_tensor.topk.* lower it to linalg"),
    ]:
        raises(ad.CompileError, pattern, ad.compile, f"func.func @f(%x: {T}) -> {T} {{ {body}\n return %y : {T} }}")
    assert "reads its text" in refuses("bytecode version", "autodiff-run", write("new.mlirbc", b"ML\xefR\x7fMLIR99\0"))


def test_lifted_weights():
    weight = np.array([2, 3], "f4")
    module, weights = ad.lift_constants(f"""ml_program.global private @scale(dense<0.5> : tensor<2xf32>) : tensor<2xf32>
      func.func @main(%x: tensor<2xf32>) -> tensor<f32> {{
        %w = arith.constant dense_resource<torch_tensor_2_torch.float32> : tensor<2xf32>
        %s = ml_program.global_load_const @scale : tensor<2xf32>
        %0 = arith.mulf %w, %s : tensor<2xf32>
        %1 = autodiff.matmul %0, %x : tensor<2xf32>, tensor<2xf32>
        return %1 : tensor<f32>
      }}
      {{-# dialect_resources: {{ builtin: {{ torch_tensor_2_torch.float32: "0x04000000{weight.tobytes().hex()}" }} }} #-}}""")
    assert list(weights) == ["torch_tensor_2_torch.float32", "scale"]
    loss, slopes = ad.value_and_grad(module, [1, 2])([10, 100], *weights.values())
    assert_all_close([loss, *slopes], [160.0, [5.0, 50.0], [20.0, 300.0]])


run_tests(globals())
