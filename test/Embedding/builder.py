# RUN: %python %s
"""Modules from `mlir_autodiff.builder` compile, and their errors point at the user's source."""

import mlir_autodiff as ad
import numpy as np
from commands import raises, run_tests
from harness import assert_close
from mlir_autodiff.builder import Module, Type, arithmetic, control, shapes

VECTOR, X = Type([3], float), np.array([1.0, -2, 3])


def test_a_loop_and_its_gradient():
    def cubes(x):
        def step(i, total):
            element = shapes.read_row(x, i)
            return [total + element * element * element]

        return control.repeat(module.constant(3), step, [module.constant(0.0)])

    module = Module()
    module.function(cubes, [VECTOR], 'a "name"\n')
    value, gradient = ad.value_and_grad(str(module))(X)
    assert value == 20
    assert_close(gradient, 3 * X * X)


def test_unsigned_integers_and_constants():
    module = Module()
    large = module.constant([200, 3, 128], np.uint8)
    module.function(lambda x: [x < large, arithmetic.cast(x, float), large + 100], [Type([3], np.uint8)], "main")
    less, widened, folded = ad.compile(str(module))(np.array([100, -1, 1], np.int8))
    assert (less.tolist(), widened.tolist(), folded.tolist()) == ([True, False, True], [100, 255, 1], [44, 103, -28])


def test_errors():
    module = Module()
    with module.at('my "model".py', 12, 5):
        module.function(lambda x: module.op("autodiff.matmul", [x], [VECTOR]), [VECTOR], "main")
    raises(ad.CompileError, 'my "model".py:12:5: error', ad.compile, str(module))
    raises(TypeError, "float64, float32", lambda: module.constant(1.0) + module.constant(1, np.float32))


run_tests(globals())
