"""Sparse encodings, and a way to give a test's function a sparse argument."""

import numpy as np


def encoding(levels, axes="i, j"):
    return f"#sparse_tensor.encoding<{{map = ({axes}) -> ({levels})}}>"


CSR = encoding("i : dense, j : compressed")
CSC = encoding("j : dense, i : compressed")
DCSR = encoding("i : compressed, j : compressed")
COO = encoding("i : compressed(nonunique), j : singleton(soa)")


def make(name, values, places, shape, of_format):
    """Text that defines `%name` from the argument `values`. Returns it and the sparse type."""
    places = np.asarray(places)
    of_places = f"tensor<{places.shape[0]}x{places.shape[1]}xi64>"
    of_shape = f"tensor<{len(shape)}xi64>"
    sparse = f"tensor<{'x'.join(map(str, shape))}x$E, {of_format}>"
    text = f"""%{name}_places = arith.constant dense<{places.tolist()}> : {of_places}
      %{name}_shape = arith.constant dense<{list(shape)}> : {of_shape}
      %{name} = autodiff.make_coo %{name}_places, %{values}, %{name}_shape
          : {of_places}, $T{ord(values) - ord("a")}, {of_shape} -> {sparse}
      """
    return text, sparse


def scatter(values, places, shape):
    dense = np.zeros(shape, values.dtype)
    np.add.at(dense, tuple(np.transpose(places)), values)
    return dense
