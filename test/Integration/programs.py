# RUN: %python %s
"""Programs that the passes for long blocks, lifetimes and layouts rewrite keep their results."""

import numpy as np
from commands import run_tests
from harness import assert_refused, expect, expect_error, invoke
from scipy import special

rng = np.random.default_rng(0)
STEPS = 150


def long_body():
    """Takes %x0 to %x150."""
    step = """%a{i} = autodiff.gather %x{i}, %at{i} : !t, tensor<5xi64> -> !t
      %b{i} = autodiff.cumsum %a{i}, axis = 0 : !t
      %c{i} = autodiff.sin %b{i} : !t
      %d{i} = autodiff.mul %c{i}, %w : !t, f64
      %x{j} = autodiff.add %x{i}, %d{i} : !t
    """
    return "".join(step.format(i=i, j=i + 1).replace(f"%at{i}", "%late" if i == 140 else "%at") for i in range(STEPS))


def test_long_blocks():
    head = "func.func @f(%start: !t, %w: f64, %at: tensor<5xi64>, %late: tensor<5xi64>, %n: index) -> tensor<f64> {\n"
    tail = "%loss = autodiff.reduce_sum %end : !t\n return %loss : tensor<f64> }"
    straight = long_body().replace("%x0", "%start").replace(f"%x{STEPS}", "%end")
    loop = f"""%zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %end = scf.for %i = %zero to %n step %one iter_args(%x0 = %start) -> !t {{
      {long_body()} scf.yield %x{STEPS} : !t }}
    """
    x, at = rng.normal(size=5), np.array([3, 0, 0, 4, 1])

    def loss(x, w, trips):
        for _ in range(trips * STEPS):
            x = x + w * np.sin(x[at].cumsum())
        return x.sum()

    for extent, body, trips in ("5", straight, 1), ("?", loop, 2):
        source = f"!t = tensor<{extent}xf64>\n{head}{body}{tail}"
        dx = [loss(x + 1e-30j * d, 0.01, trips).imag * 1e30 for d in np.eye(5)]
        dw = loss(x, 0.01 + 1e-30j, trips).imag * 1e30
        expect(source, [x, 0.01, at, at, trips], [loss(x, 0.01, trips), dx, dw], flags=["--grad"])
    expect_error(source, [x, 0.01, at, at + 1, 1], "index 5 is out of range", at="%a140 =")


def test_both_versions_of_an_entry():
    source = """func.func @f(%x: tensor<?x3xf64>, %y: tensor<?x3xf64>, %at: tensor<?x1xi64>) -> tensor<f64> {
      %0 = autodiff.mul %x, %y : tensor<?x3xf64>
      %1 = autodiff.take_along_axis %0, %at, axis = 1 : tensor<?x3xf64>, tensor<?x1xi64>
      %2 = autodiff.reduce_sum %1 : tensor<?x1xf64>
      return %2 : tensor<f64>
    }"""
    for rows, picks in (4, 4), (1, 4), (4, 2):
        x, y, at = rng.normal(size=(4, 3)), rng.normal(size=(rows, 3)), rng.integers(3, size=(picks, 1))
        mask = np.pad(at == np.arange(3), [(0, 4 - picks), (0, 0)])
        dy = (mask * x).reshape(-1, rows, 3).sum(0)
        expect(source, [x, y, at], [np.sum(mask * x * y), mask * y, dy], flags=["--grad"])
    expect_error(source, [x, y[:2], at], "cannot broadcast", at="autodiff.mul")


def test_saved_derivative():
    source = """!wide = tensor<?x300xf64>
    func.func @f(%x: tensor<?x20xf64>, %w: tensor<20x300xf64>) -> tensor<f64> {
      %0 = autodiff.matmul %x, %w : tensor<?x20xf64>, tensor<20x300xf64>
      %1 = autodiff.gelu %0 : !wide
      %2 = autodiff.matmul %1, %w, adjoint_b : !wide, tensor<20x300xf64>
      %3 = autodiff.square %2 : tensor<?x20xf64>
      %4 = autodiff.reduce_sum %3 : tensor<?x20xf64>
      return %4 : tensor<f64>
    }"""
    x, w = rng.normal(size=(7, 20)), rng.normal(size=(20, 300)) / 4
    z = x @ w
    active = z * special.ndtr(z)
    y = active @ w.T
    dz = 2 * y @ w * (special.ndtr(z) + z * np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
    expect(source, [x, w], [np.sum(y * y), dz @ w.T, x.T @ dz + 2 * y.T @ active], flags=["--grad"])


def test_pairs_of_points():
    x, y = rng.normal(size=(17, 1, 3)), rng.normal(size=(37, 3))
    near = np.exp(-np.square(x - y).sum(2, keepdims=True))
    pull = 2 * near * (x - y)
    for m, n in (17, 37), "??":
        source = f"""func.func @f(%x: tensor<{m}x1x3xf64>, %y: tensor<{n}x3xf64>) -> tensor<f64> {{
          %0 = autodiff.sub %x, %y : tensor<{m}x1x3xf64>, tensor<{n}x3xf64>
          %1 = autodiff.square %0 : tensor<{m}x{n}x3xf64>
          %2 = autodiff.reduce_sum %1, axes = [2] : tensor<{m}x{n}x3xf64>
          %3 = autodiff.neg %2 : tensor<{m}x{n}xf64>
          %4 = autodiff.exp %3 : tensor<{m}x{n}xf64>
          %5 = autodiff.reduce_sum %4 : tensor<{m}x{n}xf64>
          return %5 : tensor<f64>
        }}"""
        expect(source, [x, y], [near.sum(), -pull.sum(1, keepdims=True), pull.sum(0)], flags=["--grad"])


def test_borders_within_a_vector():
    source = """func.func @f(%x: tensor<?xf32>, %v: f32) -> tensor<?xf32> {
      %0 = autodiff.pad %x, %v, low = [33], high = [40] : tensor<?xf32>, f32
      %1 = autodiff.roll %0, shifts = [-35], axes = [0] : tensor<?xf32>
      %2 = autodiff.add %0, %1 : tensor<?xf32>
      return %2 : tensor<?xf32>
    }"""
    for size in 0, 3, 31, 100:
        padded = np.pad(x := np.arange(size, dtype="f"), (33, 40), constant_values=-1)
        expect(source, [x, np.float32(-1)], [padded + np.roll(padded, -35)])


def test_recurrence_in_blocks():
    source = """func.func @f(%x: tensor<?xf64>, %w: f64) -> tensor<f64> {
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %n = tensor.dim %x, %zero : tensor<?xf64>
      %r:2 = scf.for %i = %one to %n step %one iter_args(%s = %w, %out = %x) -> (f64, tensor<?xf64>) {
        %v = tensor.extract %x[%i] : tensor<?xf64>
        %e = math.exp %v : f64
        %c = math.cos %e : f64
        %t = math.fma %s, %w, %c : f64
        %next = math.sin %t : f64
        %grown = math.exp %next : f64
        %y = math.tanh %grown : f64
        %filled = tensor.insert %y into %out[%i] : tensor<?xf64>
        scf.yield %next, %filled : f64, tensor<?xf64>
      }
      %squares = autodiff.square %r#1 : tensor<?xf64>
      %loss = autodiff.reduce_sum %squares : tensor<?xf64>
      return %loss : tensor<f64>
    }"""

    def loss(x, w):
        total, state = x[0] ** 2, w
        for v in x[1:]:
            state = np.sin(state * w + np.cos(np.exp(v)))
            total += np.tanh(np.exp(state)) ** 2
        return total

    for size in 1, 65, 150:
        x = rng.normal(size=size)
        dx = [loss(x + 1e-30j * d, 0.7).imag * 1e30 for d in np.eye(size)]
        expect(source, [x, 0.7], [loss(x, 0.7), dx, loss(x, 0.7 + 1e-30j).imag * 1e30], flags=["--grad"])


def test_quotients_in_a_partial_vector():
    source = """func.func @f(%x: tensor<2x3xf64>, %y: tensor<3xf64>) -> tensor<2xf64> {
      %0 = autodiff.div %x, %y : tensor<2x3xf64>, tensor<3xf64>
      %1 = autodiff.reduce_sum %0, axes = [1] : tensor<2x3xf64>
      return %1 : tensor<2xf64>
    }"""
    x, y = rng.normal(size=(2, 3)), np.array([1.0, 2, 4])
    expect(source, [x, y], [(x / y).sum(1)])


def test_failure_without_a_location():
    source = 'func.func @f(%holds: i1) { cf.assert %holds, "broken" loc(unknown) return } loc(unknown)'
    assert_refused(invoke(source, [np.False_])[0], "broken")


def test_negative_half_powers():
    source = """func.func @f(%x: tensor<?xf64>) -> tensor<f64> {
      %y = arith.constant -1.5 : f64
      %0 = autodiff.pow %x, %y : tensor<?xf64>, f64
      %1 = autodiff.reduce_sum %0 : tensor<?xf64>
      return %1 : tensor<f64>
    }"""
    x = np.array([4, 1e100, 1e-100, 0, -0.0, np.inf, -np.inf, -1])
    with np.errstate(all="ignore"):
        expect(source, [x], [np.nan, -1.5 * x**-2.5], atol=0, flags=["--grad"])


run_tests(globals())
