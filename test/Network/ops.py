# RUN: %python %s
"""Batch normalization and the overlap of boxes, in one process."""

import numpy as np
from batch import Batch, op

rng = np.random.default_rng(0)
x, each = rng.normal(size=(4, 3, 2)), [*rng.normal(size=(3, 3)), rng.uniform(1, 2, 3)]


def normalize(x, scale, bias, mean, variance, training=True):
    if training:
        mean, variance = x.mean((0, 2)), x.var((0, 2))
    return (x - mean[:, None]) * (scale / np.sqrt(variance + 1e-5))[:, None] + bias[:, None]


def output(name, attributes=""):
    return f"%r:3 = autodiff.{name} %a, %b, %c, %d, %e{attributes} : $T0, $T1, $T2, $T3, $T4\nreturn %r#0 : $T0"


def iou(a, b, foreground):
    shared = (np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])).clip(0).prod(-1)
    area = lambda box: (box[:, 2:] - box[:, :2]).prod(-1)
    return shared / (area(b) if foreground else area(a)[:, None] + area(b) - shared)


with Batch() as batch:
    for name in "batch_norm", "sync_batch_norm":
        batch.gradients(output(name), [x, *each], normalize, order=2, jvp=True)
    batch.gradients(output("batch_norm", ", training = false"), [x, *each], lambda *v: normalize(*v, training=False), order=2)
    batch.gradients(output("batch_norm"), [v.astype("f2") for v in (x, *each)], normalize, dynamic=False)
    moved = lambda x, *v: (normalize(x, *v), 0.75 * v[2] + x.mean((0, 2)) / 4, 0.75 * v[3] + x.var((0, 2), ddof=1) / 4)
    batch.values(op("autodiff.batch_norm", "momentum = 0.25"), [v.astype("f4") for v in (x + 1e5, *each)], moved)
    batch.gradients(op("autodiff.all_reduce"), [x], lambda x: x, order=2)
    a, b = (rng.uniform(0, 1, (n, 4)) + [0, 0, 1, 1] for n in (3, 2))
    a[0] += 5
    for foreground in False, True:
        batch.gradients(op("autodiff.iou", f"foreground = {str(foreground).lower()}"), [a, b], lambda a, b, f=foreground: iou(a, b, f), order=2)
    batch.expect(op("autodiff.iou"), [np.zeros((1, 4))] * 2, [np.zeros((1, 1))])
