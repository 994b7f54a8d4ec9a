# SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
"""Programs whose gradients must stay cheap as they grow. Each is checked against its formula."""

import math
import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from measure import BenchmarkError, Measurement, measure_own
from workloads import Draw, read_program

# Ten times the work may cost this many times as much. A quadratic gradient would cost 100.
MOST_GROWTH = 25
MOST_CHECKPOINTED_BYTES = 100_000_000


def element_updates(runner: Sequence[str], size: int, calls: int) -> Measurement:
    start = Draw().f64(size)
    x, gradient = start.tolist(), [1.0] * size
    for i in range(1, size):
        x[i] += math.sin(x[i - 1]) / 2
    for i in reversed(range(1, size)):
        gradient[i - 1] += gradient[i] * math.cos(x[i - 1]) / 2
    measured = measure_own(runner, read_program("element_updates"), [start], [0], calls)
    measured.check([np.array(math.fsum(x)), np.array(gradient)], "element_updates is wrong")
    return measured


def appends(runner: Sequence[str], count: int, calls: int) -> Measurement:
    x = np.linspace(1, 2, 4)
    measured = measure_own(runner, read_program("appends"), [x, np.array(count)], [0], calls)
    total = (count + 1) * (count + 2) * (2 * count + 3) / 6
    measured.check([np.array(total * x @ x), 2 * total * x], "appends is wrong")
    return measured


def checkpoints(runner: Sequence[str], size: int, steps: int) -> Measurement:
    start = np.linspace(1, 2, size)
    inputs = [start, np.array(1 / steps), np.array(steps)]
    measured = measure_own(runner, read_program("checkpoints"), inputs, [0], calls=1)
    expected = [np.array(np.sum(start / (1 + start))), (1 + start) ** -2]
    measured.check(expected, "checkpoints is wrong")
    return measured


def sparse_product(runner: Sequence[str], size: int, calls: int) -> Measurement:
    """Each row has ten entries, one in each tenth of the columns."""
    draw, width = Draw(), size // 10
    columns = draw.rng.integers(width, size=(size, 10)) + width * np.arange(10)
    values, x = draw.f32(size, 10), draw.f32(size, 16)
    inputs = [10 * np.arange(size + 1), columns.ravel(), values.ravel(), x]
    measured = measure_own(runner, read_program("sparse_product"), inputs, [2, 3], calls)
    dvalues, dx = x.sum(1)[columns], np.bincount(columns.ravel(), values.ravel(), size)
    loss = np.sum(values * dvalues, dtype=np.float64)
    expected = [np.array(loss), dvalues.ravel(), np.tile(dx[:, None], 16)]
    measured.check([e.astype(np.float32) for e in expected], "sparse_product is wrong")
    return measured


def repeat(layer: str) -> Callable[[int], str]:
    return lambda i: layer.format(i=i, j=i + 1)


def draw_layer(i: int) -> str:
    choose = random.Random(i).choice
    unary, binary = ["tanh", "sin", "sigmoid", "relu", "softmax"], ["add", "sub", "mul", "matmul"]
    return f"""
      %a{i} = autodiff.{choose(binary)} %x{i}, %w : !t
      %b{i} = autodiff.{choose(unary)} %a{i} : !t
      %c{i} = autodiff.{choose(binary[:3])} %b{i}, {choose([f"%x{i}", f"%a{i}"])} : !t
      %d{i} = autodiff.{choose(unary)} %c{i} : !t
      %x{i + 1} = autodiff.{choose(binary[:3])} %d{i}, %w : !t"""


# Five ops that take %x{i} to the next.
LAYERS = {
    "a chain of elementwise ops": repeat("""
      %a{i} = autodiff.mul %x{i}, %w : !t
      %b{i} = autodiff.tanh %a{i} : !t
      %c{i} = autodiff.sub %b{i}, %x{i} : !t
      %d{i} = autodiff.mul %c{i}, %w : !t
      %x{j} = autodiff.add %x{i}, %d{i} : !t"""),
    "a chain of equal layers": repeat("""
      %a{i} = autodiff.matmul %x{i}, %w : !t
      %b{i} = autodiff.relu %a{i} : !t
      %c{i} = autodiff.softmax %b{i} : !t
      %d{i} = autodiff.mul %c{i}, %w : !t
      %x{j} = autodiff.add %x{i}, %d{i} : !t"""),
    "a chain of random layers": draw_layer,
}


def chain(runner: Sequence[str], title: str, size: int) -> Measurement:
    body = "".join(map(LAYERS[title], range(size // 5)))
    source = f"""!t = tensor<32x32xf32>
    func.func @loss(%x0: !t, %w: !t) -> tensor<f32> {{ {body}
      %loss = autodiff.reduce_sum %x{size // 5} : !t
      return %loss : tensor<f32>
    }}"""
    return measure_own(runner, source, [Draw().f32(32, 32, fan_in=10**4)] * 2, [0, 1], calls=1)


def check_growth(small: Measurement, large: Measurement, what: str) -> None:
    if max(large.median_ms / small.median_ms, large.peak_bytes / small.peak_bytes) > MOST_GROWTH:
        raise BenchmarkError(f"the cost of {what} grows faster than their number")


def rows(runner: Sequence[str], calls: int) -> Iterator[tuple[str, Measurement]]:
    """Yields each measurement, and then fails if it is over its limit."""
    small = element_updates(runner, 10**5, calls)
    yield "n updates of one element of n, n = 10^5", small
    large = element_updates(runner, 10**6, calls)
    yield "n updates of one element of n, n = 10^6", large
    check_growth(small, large, "element updates")
    small, large = (appends(runner, count, calls) for count in (10**5, 10**6))
    yield "n appends to a sequence, n = 10^5", small
    yield "n appends to a sequence, n = 10^6", large
    check_growth(small, large, "appends")
    long = checkpoints(runner, 10**4, 10**5)
    yield "10^5 steps over 10^4 elements, `checkpoints = 50`", long
    if long.peak_bytes > MOST_CHECKPOINTED_BYTES:
        raise BenchmarkError("the checkpointed loop took over 100 MB")
    small = sparse_product(runner, 10**5, calls)
    yield "sparse n x n, 10 n entries, times 16 columns, n = 10^5", small
    large = sparse_product(runner, 10**6, calls)
    yield "sparse n x n, 10 n entries, times 16 columns, n = 10^6", large
    check_growth(small, large, "sparse entries")
