# RUN: %python %s
"""Convolutions and pooling against sums over NumPy's windows."""

import numpy as np
from batch import Batch, op
from harness import expect_error

rng = np.random.default_rng(0)


def cut_windows(x, window, fill, strides, padding=None, dilations=None):
    """The axes are the batch, the channels, the positions, and then all taps in one."""
    count = len(window)
    padding, dilations = np.reshape(padding or [0, 0] * count, (-1, 2)), dilations or [1] * count
    x = np.pad(x, [(0, 0), (0, 0), *padding.clip(0)], constant_values=fill)
    x = x[..., *(slice(-min(low, 0), min(high, 0) or None) for low, high in padding)]
    spans = [(taps - 1) * step + 1 for taps, step in zip(window, dilations, strict=True)]
    views = np.lib.stride_tricks.sliding_window_view(x, spans, range(2, x.ndim))
    views = views[..., *(slice(None, None, step) for step in [*strides, *dilations])]
    return views.reshape(*views.shape[:-count], np.prod(window))


def conv(x, w, groups=1, strides=None, **options):
    windows = cut_windows(x, w.shape[2:], 0, strides or [1] * (x.ndim - 2), **options)
    parts = zip(np.split(windows, groups, 1), np.split(w.reshape(*w.shape[:2], -1), groups), strict=True)
    return np.concatenate([np.einsum("nc...k,fck->nf...", *part) for part in parts], 1)


def conv_transpose(x, w, shape, **options):
    """Applies the transpose of the matrix of `conv` on images of `shape`."""
    matrix = conv(np.eye(np.prod(shape)).reshape(-1, *shape), w, **options).reshape(np.prod(shape), -1)
    return (x.reshape(len(x), -1) @ matrix.T).reshape(-1, *shape)


def write(name, options):
    show = lambda value: value if isinstance(value, int) else f"array<i64: {str(value)[1:-1]}>"
    return op(f"autodiff.{name}", ", ".join(f"{key} = {show(value)}" for key, value in options.items()))


# The shapes of an image and of the filters, and the attributes. The windows cover each image exactly.
CONVOLUTIONS = [
    ((3, 6), (3, 1, 2), {"groups": 3, "padding": [3, -1]}),
    ((4, 4, 7), (6, 2, 2, 2), {"groups": 2, "strides": [2, 3], "padding": [1, 2, 0, 1], "dilations": [2, 1]}),
    ((2, 3, 4, 2), (3, 2, 2, 2, 1), {"strides": [1, 2, 1]}),
]
POOLS = [
    ((2, 7), {"window": [3]}),
    ((2, 5, 6), {"window": [3, 2], "strides": [2, 1], "padding": [1, 1, 0, 1]}),
    ((2, 4, 3, 5), {"window": [2, 1, 3], "strides": [1, 2, 2], "padding": [0, 1, 0, 0, -1, 0]}),
]


def pool(x, reduce, fill, window, strides=None, padding=None):
    return reduce(cut_windows(x, window, fill, strides or window, padding), -1)


with Batch() as batch:
    for image, filters, options in CONVOLUTIONS:
        x, w = rng.normal(size=(2, *image)), rng.normal(size=filters)
        thorough = {"order": 2, "jvp": True} if len(image) == 3 else {}
        batch.gradients(write("conv", options), [x, w], lambda x, w, o=options: conv(x, w, **o), **thorough)
        back = lambda y, w, s=image, o=options: conv_transpose(y, w, s, **o)
        batch.gradients(write("conv_transpose", options), [rng.normal(size=conv(x, w, **options).shape), w], back, **thorough)
    for image, options in POOLS:
        x = rng.permutation(2 * np.prod(image)).reshape(2, *image) / 50
        for name, reduce, fill in ("max_pool", np.max, -np.inf), ("avg_pool", np.mean, 0):
            batch.gradients(write(name, options), [x], lambda x, a=(reduce, fill), o=options: pool(x, *a, **o), jvp=len(image) == 2)

    batch.values(write("conv", {}), [np.ones((0, 2, 3)), np.ones((4, 2, 2))], conv)
    # In half precision, these sums would stop at 2048.
    ones = np.ones((1, 1, 3000), "f2")
    batch.values(write("conv", {}), [ones, ones], conv)
    batch.values(write("avg_pool", {"window": [3000]}), [100 * ones], lambda x: x[..., :1])
    batch.expect(write("max_pool", {"window": [2]}), [np.array([[[1, np.nan, 3, 2]]])], [np.array([[[np.nan, 3]]])])
    for rank in 1, 2, 3:
        ties = f"""func.func private @pool(%x: $T0) -> $T1 {{
          %r = autodiff.max_pool %x, window = {[2] * rank} : $T0 -> $T1
          return %r : $T1
        }}
        func.func @f(%x: $T0, %dout: $T1) -> $T0 {{
          %r:2 = autodiff.vjp @pool(%x, %dout), wrt = [0] : ($T0, $T1) -> ($T1, $T0)
          return %r#1 : $T0
        }}"""
        x = np.arange(2.0**rank).clip(max=1).reshape(1, 1, *[2] * rank)
        batch.expect(ties, [x, np.ones([1] * x.ndim)], [np.eye(x.size)[1].reshape(x.shape)])

SOURCE = """!t = tensor<?x?x?xf64>
func.func @f(%x: !t, %w: !t) -> !t {
  %r = autodiff.USE : !t
  return %r : !t
}"""
for use, image, filters, why in [
    ("conv %x, %w", (1, 2, 4), (3, 1, 2), r"the images: expected shape \[1, 1, 4\]"),
    ("conv %x, %w", (1, 2, 4), (3, 2, 5), "hold a window"),
    ("conv %x, %w", (1, 2, 4), (3, 2, 0), "the filters"),
    ("conv %x, %w, groups = 2", (1, 2, 4), (3, 1, 2), "the filters"),
    ("conv_transpose %x, %w", (1, 2, 4), (3, 1, 2), r"the images: expected shape \[1, 3, 4\]"),
    ("max_pool %x, window = [5]", (1, 2, 4), (1, 1, 1), "hold a window"),
]:
    expect_error(SOURCE.replace("USE", use), [np.ones(image), np.ones(filters)], why, at="%r = ")
