# RUN: %python %s
"""Values and derivatives of linalg's named ops."""

import numpy as np
from batch import Batch
from harness import expect, expect_error

rng = np.random.default_rng(0)


def random(*shape):
    return rng.uniform(0.5, 1.5, shape)


def named(name, attributes="", suffix=None):
    """`linalg.NAME` on the function's arguments, of which the last is the init."""

    def source(operands, types, _):
        ins = f"ins({', '.join(operands[:-1])} : {', '.join(types[:-1])})"
        end = f"-> {types[-1]}" if suffix is None else suffix
        outs = f"outs({operands[-1]} : {types[-1]})"
        return f"%r = linalg.{name} {attributes} {ins} {outs} {end}\n return %r : {types[-1]}"

    return source


def stepping(stride, dilation=1):
    pair = "tensor<2xi64>"
    return f"{{strides = dense<{stride}> : {pair}, dilations = dense<{dilation}> : {pair}}}"


def patches(x, window, axes, stride, dilation=1):
    """`x` with `axes` counting windows, and two more axes within each window."""
    span = [(n - 1) * dilation + 1 for n in window]
    every = np.lib.stride_tricks.sliding_window_view(x, span, axes)[..., ::dilation, ::dilation]
    return every[tuple(np.s_[:: stride if a in axes else 1] for a in range(x.ndim))]


def contraction(formula):
    return lambda a, b, c: c + np.einsum(formula, a, b)


x, y = random(3, 4), random(3, 4)

with Batch() as batch:
    for name, formula, shapes in [
        ("matmul", "ik,kj->ij", [(3, 4), (4, 2), (3, 2)]),
        ("batch_matmul", "bik,bkj->bij", [(2, 3, 4), (2, 4, 2), (2, 3, 2)]),
        ("batch_reduce_matmul", "bik,bkj->ij", [(2, 3, 4), (2, 4, 2), (3, 2)]),
        ("mmt4d", "ikac,jkbc->ijab", [(2, 2, 3, 2), (1, 2, 2, 2), (2, 1, 3, 2)]),
        ("matvec", "ik,k->i", [(3, 4), (4,), (3,)]),
        ("dot", "k,k->", [(4,), (4,), ()]),
    ]:
        batch.gradients(named(name), [random(*s) for s in shapes], contraction(formula), order=2)

    batch.gradients(
        named("conv_2d_nchw_fchw", stepping(2)),
        [random(2, 3, 8, 7), random(4, 3, 3, 2), random(2, 4, 3, 3)],
        lambda x, w, y: contraction("nchwpq,fcpq->nfhw")(patches(x, (3, 2), (2, 3), 2), w, y),
        order=2, jvp=True,
    )  # fmt: skip
    batch.gradients(
        named("conv_2d_nhwc_hwcf", stepping(1, 2)),
        [random(2, 5, 6, 3), random(2, 2, 3, 4), random(2, 3, 4, 4)],
        lambda x, w, y: contraction("nhwcpq,pqcf->nhwf")(patches(x, (2, 2), (1, 2), 1, 2), w, y),
    )  # fmt: skip
    batch.gradients(
        named("depthwise_conv_2d_nchw_chw", stepping(1)),
        [random(2, 3, 4, 4), random(3, 2, 2), random(2, 3, 3, 3)],
        lambda x, w, y: contraction("nchwpq,cpq->nchw")(patches(x, (2, 2), (2, 3), 1), w, y),
    )  # fmt: skip
    distinct = rng.permutation(50).reshape(1, 5, 5, 2) / 25
    for kind, reduction in [("max", np.maximum), ("min", np.minimum), ("sum", np.add)]:
        batch.gradients(
            named(f"pooling_nhwc_{kind}", stepping(2)),
            [distinct, random(3, 3), np.linspace(-0.5, 2.5, 8).reshape(1, 2, 2, 2)],
            lambda x, _, y, r=reduction: r(r.reduce(patches(x, (3, 3), (1, 2), 2), (-2, -1)), y),
            order=2,
        )

    batch.gradients(named("div"), [x, y, y], lambda a, b, _: a / b)
    batch.gradients(named("max"), [x, y, y], lambda a, b, _: np.maximum(a, b))
    batch.gradients(named("select"), [x > y, x, y, y], lambda c, a, b, _: np.where(c, a, b))
    batch.gradients(
        named("elementwise", "kind=#linalg.elementwise_kind<tanh>"), [x, y], lambda a, _: np.tanh(a)
    )
    batch.gradients(named("fill"), [0.4, y], lambda v, y: np.full(y.shape, v))
    batch.gradients(
        named("transpose", suffix="permutation = [1, 2, 0]"),
        [random(2, 3, 4), random(3, 4, 2)], lambda a, _: a.transpose(1, 2, 0),
    )  # fmt: skip
    batch.gradients(
        named("broadcast", suffix="dimensions = [1]"),
        [random(3), y], lambda a, y: np.broadcast_to(a[:, None], y.shape),
    )  # fmt: skip
    batch.gradients(
        named("softmax", "dimension(0)"), [x, y], lambda a, _: np.exp(a) / np.exp(a).sum(0), order=2
    )

    tiles = "outer_dims_perm = [1, 0] inner_dims_pos = [0] inner_tiles = [2]"
    batch.gradients(
        f"""%r = linalg.pack %a padding_value(%b : f64) {tiles} into %c : $T0 -> $T2
        return %r : $T2""",
        [x, 0.3, random(4, 2, 2)],
        lambda a, v, _: np.pad(a, [(0, 1), (0, 0)], constant_values=v).T.reshape(4, 2, 2),
        order=2, dynamic=False,
    )  # fmt: skip
    batch.gradients(
        f"%r = linalg.unpack %a {tiles} into %b : $T0 -> $T1\n return %r : $T1",
        [random(4, 2, 2), y], lambda a, _: a.reshape(4, 4).T[:3], dynamic=False,
    )  # fmt: skip

    # Mixed precision, and integers that are cast without their sign.
    narrow = [np.float16(x), np.float16(random(4, 2)), np.float32(random(3, 2))]
    batch.gradients(named("matmul"), narrow, contraction("ik,kj->ij"))
    batch.gradients(named("matmul"), [np.float16(m) for m in narrow], contraction("ik,kj->ij"))
    batch.gradients(
        named("matmul", "{cast = #linalg.type_fn<cast_unsigned>}"),
        [np.int8([[-1, 2, 3, -128]] * 3), random(4, 2), random(3, 2)],
        lambda a, b, c: c + a.astype(np.uint8) @ b,
    )

# Pooling gives a tie to the first, even through a cast.
expect(
    """func.func @main(%x: tensor<1x4x1xf32>) -> tensor<f64> {
      %window = tensor.empty() : tensor<3xf32>
      %low = arith.constant dense<0xFFF0000000000000> : tensor<1x2x1xf64>
      %m = linalg.pooling_nwc_max ins(%x, %window : tensor<1x4x1xf32>, tensor<3xf32>)
          outs(%low : tensor<1x2x1xf64>) -> tensor<1x2x1xf64>
      %s = "autodiff.reduce_sum"(%m) : (tensor<1x2x1xf64>) -> tensor<f64>
      return %s : tensor<f64>
    }""",
    [np.float32([1, 7, 7, 7]).reshape(1, 4, 1)],
    [14.0, np.float32([0, 2, 0, 0]).reshape(1, 4, 1)],
    flags=["--grad"],
)

for name, shapes, message in [
    ("dot", [(3,), (4,), ()], "axis 0 of operand 1 has size 4, but should have 3"),
    ("conv_1d", [(5,), (3,), (4,)], "index 5 is out of range for axis 0 of size 5"),
]:
    types = [f"tensor<{'?x' * len(s)}f64>" for s in shapes]
    source = f"""func.func @main(%a: {types[0]}, %b: {types[1]}, %c: {types[2]}) -> {types[2]} {{
      {named(name)(["%a", "%b", "%c"], types, None)}
    }}"""
    expect_error(source, [random(*s) for s in shapes], message, at=f"linalg.{name}")
