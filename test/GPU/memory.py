# RUN: %python %s %source
# UNSUPPORTED: asan
"""Contexts share device memory, but none that another's stream may still use."""

import os
import sys
from collections import Counter
from ctypes import c_void_p
from pathlib import Path
from tempfile import TemporaryFile

os.environ["AUTODIFF_EMULATOR_TRACE"] = "1"
sys.path.append(f"{sys.argv[1]}/tools/benchmark")

import driver
import numpy as np
from commands import run_tests, succeeds, write
from library import Gradient, describe

os.environ["AUTODIFF_CUDA_DRIVER"] = driver.PATH

# The sums of squares are a temporary, of the size of the argument and of the gradient.
SOURCE = """func.func @loss(%x: tensor<?xf32>) -> tensor<f32> {
  %0 = autodiff.cumsum %x, axis = 0 : tensor<?xf32>
  %1 = autodiff.square %0 : tensor<?xf32>
  %2 = autodiff.reduce_sum %1 : tensor<?xf32>
  return %2 : tensor<f32>
}"""
x = np.resize(np.float32([1, -1]), 1024)


def build():
    succeeds("autodiff-compile", write("a.mlir", SOURCE), "--grad", "--target=cuda-emulated", "-o", "a.so")
    return Path("a.so").resolve()


def trace(action):
    """What `action` returns, and how often the emulator printed each line meanwhile."""
    with TemporaryFile("w+") as log:
        saved = os.dup(2)
        os.dup2(log.fileno(), 2)
        try:
            result = action()
        finally:
            os.dup2(saved, 2)
            os.close(saved)
        log.seek(0)
        return result, Counter(line.removeprefix("emulator: ").strip() for line in log)


def test_contexts_that_take_turns_share_memory_and_replay_graphs():
    library = build()
    with Gradient(library, 2) as second:
        with Gradient(library, 2) as first:
            for turn, gradient in enumerate([first, second] * 4):
                results, events = trace(lambda: gradient([x * turn]))  # noqa: B023
                assert results[0] == 512 * turn**2
                assert bool(events["allocate 4096"]) == (turn == 0), events
                assert turn < 4 or events["graph"], events
            first([x])
        # The memory has gone with the context that used it last.
        results, events = trace(lambda: second([x]))
        assert results[0] == 512 and events["allocate 4096"]


def test_memory_does_not_leave_a_busy_stream():
    """The emulator runs work only when something waits for it."""
    library, everything = build(), bytes([1] * 3)
    own, other = (c_void_p(driver.create_stream()) for _ in range(2))
    arguments = describe([x], [driver.upload(x)])

    def count_allocations(gradient, stream):
        gradient.library.autodiffContextSetPlacement(gradient.context, everything)
        gradient.library.autodiffContextSetStream(gradient.context, 0, stream, 1)
        return trace(lambda: gradient.call(arguments))[1]["allocate 4096"]

    with Gradient(library, 2) as first, Gradient(library, 2) as second, Gradient(library, 2) as third:
        alone = count_allocations(first, own)
        assert count_allocations(second, other) == alone > 1
        # In the same stream, only the gradient needs memory of its own.
        assert count_allocations(third, own) == 1
        # The emulator gives a new stream the handle of a destroyed one.
        driver.call("cuStreamDestroy_v2", own)
        assert driver.create_stream() == own.value
        with Gradient(library, 2) as fourth:
            assert count_allocations(fourth, own) == alone


run_tests(dict(globals()))
