# RUN: %python %s
"""What types leave open is checked at run time, and the error shows the values at fault."""

import re

import numpy as np
from batch import type_of
from harness import expect_error


def floats(*shape):
    return np.ones(shape, "f4")


def ints(*entries):
    return np.array(entries, "i8")


def check(text, inputs, result, message):
    """Every extent is `?`, but for those of an operand called `%shape` or `%lists`."""
    names = re.findall(r"%\w+", text)
    types = [type_of(x, v not in ("%shape", "%lists")) for v, x in zip(names, inputs, strict=True)]
    declared = ", ".join(map("{}: {}".format, names, types))
    source = f"""func.func @main({declared}) -> tensor<{result}> {{
      %r = autodiff.{text} : {", ".join(types)} -> tensor<{result}>
      return %r : tensor<{result}>
    }}"""
    name = f"autodiff.{text.split()[0]}"
    expect_error(source, inputs, re.escape(f"'{name}' op {message}") + "$", at=name)


x, vector, matrix = floats(2, 3), "?xf32", "?x?xf32"

check("add %x, %y", [x, floats(2)], matrix, "cannot broadcast shapes [2, 3] and [2]")
check("mul %x, %y", [floats(0), floats(2)], vector, "cannot broadcast shapes [0] and [2]")
check("exp %x", [x], "2x4xf32", "gives shape [2, 3], which does not match the written shape [2, 4]")
check("div %x, %y", [ints(1, 2), ints(1, 0)], "?xi64", "integer division by zero")
check("pow %x, %y", [ints(2), ints(-3)], "?xi64", "cannot raise an integer to the power -3")
check("assign %x, %y", [floats(1), floats(2)], vector, "shape [2] does not broadcast to [1]")
check(
    'expect_shape %x, %shape, message = "seed {}"',
    [floats(1), ints(2)],
    vector,
    "seed { }: expected shape [2], but got [1]",
)

check("iota %shape, axis = 0", [ints(2, -1)], matrix, "shape [2, -1] has a negative extent")
check("sum_to_shape %x, %shape", [x, ints(2)], vector, "shape [2] does not broadcast to [2, 3]")
for shape in [4, 2], [4, -1], [2**63 - 3, 2**63 - 2]:
    message = f"cannot arrange the elements of shape [2, 3] as {shape}"
    check("reshape %x, %shape", [x, ints(*shape)], matrix, message)
check("reshape %x, %shape", [x, ints(-1, -1)], matrix, "shape [-1, -1] has more than one -1")
check("reshape %x, %shape", [x, ints(-2, -3)], matrix, "shape [-2, -3] has a negative extent")
check("squeeze %x, axis = 1", [x], vector, "cannot squeeze an axis of extent 3")
check(
    "pad %x, %value, low = [-3], high = [0]",
    [floats(2), floats()],
    vector,
    "cannot pad an extent of 2 by -3 and 0",
)
check(
    "concat %x, %y, axis = 0",
    [x, floats(2, 1)],
    matrix,
    "cannot join shapes [2, 3] and [2, 1] along axis 0",
)
check(
    f"tile %x, multiples = [0, {2**62}]", [x], "0x?xf32", f"cannot repeat an axis {2**62} times"
)

for index in 2, -3, -(2**63):
    check("gather %x, %y", [x, ints(0, index)], matrix, f"index {index} is out of range for extent 2")
check("gather_nd %x, %lists", [x, ints([1, 3])], vector, "index 3 is out of range for extent 3")
check(
    "take_along_axis %x, %y, axis = 1",
    [x, ints([0], [0], [0])],
    matrix,
    "indices of shape [3, 1] do not fit shape [2, 3] off axis 1",
)
check(
    "index_add %x, %y, %z",
    [x, ints(0, 1), floats(1, 3)],
    matrix,
    "expects updates of shape [2, 3], but got [1, 3]",
)
check(
    "scatter_nd %x, %lists, %z",
    [x, ints([2**40]), floats(1, 3)],
    matrix,
    f"index {2**40} is out of range for extent 2",
)
check("one_hot %x, %depth", [ints(3), 3], matrix, "index 3 is out of range for extent 3")
check("one_hot %x, %depth", [ints(), -1], matrix, "depth -1 is negative")
check(
    "invert_permutation %x",
    [ints(0, 2, -1)],
    "?xi64",
    "expects a permutation, but position 2 is named twice",
)

check("reduce_max %x", [floats(2, 0)], "f32", "has no value for axis 1, which is empty")
check("argmax %x, axis = 0", [floats(0)], "i64", "has no value for axis 0, which is empty")
check(
    "matmul %x, %y",
    [x, floats(1, 2)],
    matrix,
    "cannot multiply shapes [2, 3] and [1, 2]: inner extents 3 and 1 differ",
)
