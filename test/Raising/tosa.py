# RUN: %python %s
"""TOSA ops, against NumPy and its imaginary steps."""

import numpy as np
from buffer_kernels import check_all
from harness import expect

ZERO = '%zero = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>'
POINTS = "tensor<1xf32>, tensor<1xf32>"
IMAGE = np.random.default_rng(0).normal(size=(1, 4, 4, 2))


def shape(name, *extents):
    count = len(extents)
    return f"%{name} = tosa.const_shape {{values = dense<{list(extents)}> : tensor<{count}xindex>}} : () -> !tosa.shape<{count}>"


def windows(x, size, step=1):
    return np.lib.stride_tricks.sliding_window_view(x, (size, size), (1, 2))[:, ::step, ::step]


def check(body, x, reference, dynamic=False):
    """`body` computes `%y`, of type !y, from `%x`, of type !x."""
    x = np.asarray(x, "f4").astype(float)
    y = reference(x + 0j).real
    dy = np.random.default_rng(1).normal(size=y.shape).astype("f4")
    gradient = [np.sum(reference(x + 1e-30j * step.reshape(x.shape)).imag * 1e30 * dy) for step in np.eye(x.size)]
    types = ["".join(f"{'?' if dynamic else size}x" for size in array.shape) for array in (x, y)]
    source = f"""!x = tensor<{types[0]}f32>
!y = tensor<{types[1]}f32>
func.func private @f(%x: !x) -> !y {{
  {ZERO}
  {body}
  return %y : !y
}}
func.func @main(%x: !x, %dy: !y) -> (!y, !y, !x) {{
  %plain = call @f(%x) : (!x) -> !y
  %y, %dx = autodiff.vjp @f(%x, %dy), wrt = [0] : (!x, !y) -> (!y, !x)
  return %plain, %y, %dx : !y, !y, !x
}}"""
    expect(source, [x.astype("f4"), dy], [y, y, np.reshape(gradient, x.shape)])


check_all({
    "a saturated sigmoid": ("%y = tosa.sigmoid %x : (!x) -> !y", [-100, 0.5, 100], lambda x: 1 / (1 + np.exp(-x))),
    "clamp at its bounds": (
        "%y = tosa.clamp %x {min_val = 0.0 : f32, max_val = 6.0 : f32} : (!x) -> !y", [-1, 0, 3, 6, 7],
        lambda x: np.where(x.real < 0, 0, np.where(x.real > 6, 6, x))),
    "clamp that ignores NaN": (
        "%y = tosa.clamp %x {min_val = 0.0 : f32, max_val = 6.0 : f32, nan_mode = IGNORE} : (!x) -> !y", [np.nan, 0, 3, 6, 7],
        lambda x: np.where(x.real > 6, 6, np.where(x.real >= 0, x, 0))),
    "a maximum at the lowest number": (
        "%y = tosa.reduce_max %x {axis = 0 : i32} : (!x) -> !y", [np.finfo("f4").min, -np.inf], lambda x: x[:1]),
    "elementwise ops of dynamic shape": (
        """%shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
        %0 = tosa.tanh %x : (!x) -> !x
        %1 = tosa.exp %x : (!x) -> !x
        %2 = tosa.rsqrt %1 : (!x) -> !x
        %3 = tosa.reciprocal %1 : (!x) -> !x
        %4 = tosa.mul %0, %2, %shift : (!x, !x, tensor<1xi8>) -> !x
        %y = tosa.sub %4, %3 : (!x, !x) -> !y""", IMAGE[0, 0], lambda x: np.tanh(x) * np.exp(-x / 2) - np.exp(-x), True),
    "shapes": (
        f"""{shape("to", 2, 4)}
        {shape("start", 1, 0)}
        {shape("size", 3, 2)}
        {shape("widths", 1, 0, 0, 1)}
        %0 = tosa.reshape %x, %to : (!x, !tosa.shape<2>) -> tensor<2x4xf32>
        %1 = tosa.transpose %0 {{perms = array<i32: 1, 0>}} : (tensor<2x4xf32>) -> !x
        %2 = tosa.slice %1, %start, %size : (!x, !tosa.shape<2>, !tosa.shape<2>) -> tensor<3x2xf32>
        %3 = tosa.reverse %2 {{axis = 0 : i32}} : (tensor<3x2xf32>) -> tensor<3x2xf32>
        %4 = tosa.concat %3, %x {{axis = 0 : i32}} : (tensor<3x2xf32>, !x) -> tensor<7x2xf32>
        %y = tosa.pad %4, %widths, %zero : (tensor<7x2xf32>, !tosa.shape<4>, tensor<1xf32>) -> !y""",
        IMAGE[0, 0], lambda x: np.pad(np.r_[x.reshape(2, 4).T[:0:-1], x], [(1, 0), (0, 1)])),
    "reductions": (
        """%0 = tosa.reduce_product %x {axis = 1 : i32} : (!x) -> tensor<3x1xf32>
        %y = tosa.reduce_max %0 {axis = 0 : i32} : (tensor<3x1xf32>) -> !y""", [[0, 2], [-1, 3], [2, -2]],
        lambda x: x.prod(1).max().reshape(1, 1)),
    "average pooling": (
        f"""%y = tosa.avg_pool2d %x, %zero, %zero {{acc_type = f32, kernel = array<i64: 2, 2>, pad = array<i64: 0, 0, 0, 0>,
            stride = array<i64: 2, 2>}} : (!x, {POINTS}) -> !y""", IMAGE, lambda x: windows(x, 2, 2).mean((4, 5))),
    "a depthwise convolution": (
        f"""%w = "tosa.const"() <{{values = dense<0.5> : tensor<3x3x2x1xf32>}}> : () -> tensor<3x3x2x1xf32>
        %y = tosa.depthwise_conv2d %x, %w, %zero, %zero, %zero {{acc_type = f32, dilation = array<i64: 1, 1>,
            pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}} : (!x, tensor<3x3x2x1xf32>, tensor<1xf32>, {POINTS}) -> !y""",
        IMAGE, lambda x: windows(x, 3).sum((4, 5)) / 2),
    "a transposed convolution": (
        f"""%w = "tosa.const"() <{{values = dense<1.0> : tensor<1x2x2x2xf32>}}> : () -> tensor<1x2x2x2xf32>
        %y = tosa.transpose_conv2d %x, %w, %zero, %zero, %zero {{acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>,
            stride = array<i64: 2, 2>}} : (!x, tensor<1x2x2x2xf32>, tensor<1xf32>, {POINTS}) -> !y""",
        IMAGE, lambda x: x.sum(3, keepdims=True).repeat(2, 1).repeat(2, 2)),
    "a gather in a branch": (
        """%at = "tosa.const"() <{values = dense<[[3, 0, 3]]> : tensor<1x3xi32>}> : () -> tensor<1x3xi32>
        %true = "tosa.const"() <{values = dense<true> : tensor<i1>}> : () -> tensor<i1>
        %0 = tosa.cond_if %true : tensor<i1> -> !x {
          %1 = tosa.sin %x : (!x) -> !x
          tosa.yield %1 : !x
        } else {
          tosa.yield %x : !x
        }
        %y = tosa.gather %0, %at : (!x, tensor<1x3xi32>) -> !y""", IMAGE[0, :1], lambda x: np.sin(x)[:, [3, 0, 3]]),
}, check)  # fmt: skip
