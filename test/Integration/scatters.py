# RUN: %python %s
"""The gradient of a costly function of gathered elements is computed in vectors, whose lanes may meet."""

import numpy as np
from harness import expect

SOURCE = """func.func @f(%x: tensor<5xELEMENT>, %places: tensor<LENGTHxi64>) -> tensor<ELEMENT> {
  %0 = "autodiff.gather"(%x, %places) : (tensor<5xELEMENT>, tensor<LENGTHxi64>) -> tensor<LENGTHxELEMENT>
  %1 = autodiff.sin %0 : tensor<LENGTHxELEMENT>
  %2 = autodiff.reduce_sum %1 : tensor<LENGTHxELEMENT>
  return %2 : tensor<ELEMENT>
}"""
rng = np.random.default_rng(0)
for element, dtype in ("f32", np.float32), ("f64", np.float64):
    for length, written in (64, "64"), (77, "77"), (77, "?"), (3, "?"):
        x, places = rng.random(5, dtype), rng.integers(4, size=length)
        counts = np.bincount(places, minlength=5).astype(dtype)
        source = SOURCE.replace("ELEMENT", element).replace("LENGTH", written)
        expect(source, [x, places], [counts @ np.sin(x), counts * np.cos(x)], flags=["--grad", "--wrt=0"])
