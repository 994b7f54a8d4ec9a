# RUN: %python %s
"""Unranked tensors get the ranks that can be inferred. The rest are refused with the remedy."""

import numpy as np
from commands import run_tests, succeeds
from harness import expect, expect_error

X = np.array([[0.5, -1, 2], [3, 0.25, 1]])
ANY = "tensor<*xf64>"


def loss(body, others=""):
    return f"""{others}
    func.func @main(%x: tensor<2x?xf64>, %n: index, %c: i1) -> {ANY} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %u = tensor.cast %x : tensor<2x?xf64> to {ANY}
      {body}
      %r = autodiff.reduce_sum %v : {ANY} -> {ANY}
      return %r : {ANY}
    }}"""


def check(body, value, gradient, others=""):
    expect(loss(body, others), [X, 2, True], [value.sum(), gradient], flags=["--grad"])


def test_ops():
    check(f"%a = math.sin %u : {ANY}\n %v = autodiff.mul %a, %x : {ANY}, tensor<2x?xf64>", X * np.sin(X), np.sin(X) + X * np.cos(X))
    product = f"%v = autodiff.matmul %u, %u, adjoint_b : {ANY} -> tensor<*xf64>"
    check(product, X @ X.T, 2 * np.ones((2, 2)) @ X)


def test_calls_at_two_ranks():
    square = f"func.func private @square(%a: {ANY}) -> {ANY} {{\n %b = arith.mulf %a, %a : {ANY}\n return %b : {ANY}\n }}"
    body = f"""%a = call @square(%u) : ({ANY}) -> {ANY}
      %b = autodiff.reduce_sum %a, axes = [1] : {ANY} -> {ANY}
      %v = call @square(%b) : ({ANY}) -> {ANY}"""
    sums = (X * X).sum(1, keepdims=True)
    check(body, sums**2, 4 * sums * X, square)
    assert "*" not in succeeds("autodiff-opt", "--autodiff-reverse=refine-all-ranks", input=loss(body, square))


def test_control_flow():
    square = f"%b = autodiff.square %a : {ANY}"
    check(f"%v = scf.for %i = %c0 to %n step %c1 iter_args(%a = %u) -> {ANY} {{\n {square}\n scf.yield %b : {ANY} }}", X**4, 4 * X**3)
    branch = f"%v = scf.if %c -> {ANY} {{\n %b = autodiff.exp %u : {ANY}\n scf.yield %b : {ANY} }} else {{ scf.yield %u : {ANY} }}"
    check(branch, np.exp(X), np.exp(X))
    loop = f"""%v, %k = scf.while (%a = %u, %i = %c0) : ({ANY}, index) -> ({ANY}, index) {{
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %a, %i : {ANY}, index
      }} do {{ ^body(%a: {ANY}, %i: index):
        {square}
        %j = arith.addi %i, %c1 : index
        scf.yield %b, %j : {ANY}, index
      }}"""
    check(loop, X**4, 4 * X**3)


def test_arguments():
    source = f"func.func @f(%u: {ANY}) -> tensor<?xf64> {{\n %x = tensor.cast %u : {ANY} to tensor<?xf64>\n return %x : tensor<?xf64> }}"
    expect(source, [X[0]], [X[0]])
    expect_error(f"func.func @f(%u: {ANY}) {{ return }}", [X], "unranked.*write a '\\?' for each", at="@f")


def test_refusals():
    def refused(body, pattern, at):
        for flags in [], ["--entry=main", "--verify-each"]:
            source = loss(body).replace(f"-> {ANY} {{\n      %c0", "-> tensor<f64> {\n %c0")
            source = source.replace(f"-> {ANY}\n      return %r : {ANY}", "-> tensor<f64>\n return %r : tensor<f64>")
            expect_error(source, [X, 2, True], pattern, at, flags)

    shrink = f"%b = autodiff.reduce_sum %u, axes = [0] : {ANY} -> {ANY}\n scf.yield %b : {ANY}"
    refused(f"%v = scf.if %c -> {ANY} {{\n {shrink} }} else {{ scf.yield %u : {ANY} }}", "unranked.*tensor.cast", "")
    refused(f"%v = scf.for %i = %c0 to %n step %c1 iter_args(%a = %u) -> {ANY} {{\n {shrink} }}", "changes the rank", "yield")
    refused(f"%v = autodiff.softmax %u, axis = 2 : {ANY} -> {ANY}", "axis 2 is out of range for rank 2", "softmax")
    refused(f"%a = tensor.cast %u : {ANY} to tensor<6xf64>\n %v = tensor.cast %a : tensor<6xf64> to {ANY}", "incompatible", "%a =")


run_tests(globals())
