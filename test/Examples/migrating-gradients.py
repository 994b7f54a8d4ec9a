# RUN: %python %s
"""What docs/migrating.md says of the gradients that differ from other frameworks' holds here."""

import mlir_autodiff as ad
import numpy as np
from commands import run_tests
from formats import CSR
from harness import assert_close
from scipy import linalg, sparse, special

rng = np.random.default_rng(0)


def get_type(x):
    return f"tensor<{''.join(f'{n}x' for n in np.shape(x))}{'complex<f64>' if np.iscomplexobj(x) else 'f64'}>"


def check(body, inputs, reference, gradients=None):
    """`body` makes %r of %a, %b, ..., whose types are !a, !b, .... Its gradients are those of a weighted sum."""
    inputs = [np.asarray(x) * 1.0 for x in inputs]
    value = reference(*inputs)
    names, types, r = "abc"[: len(inputs)], ", ".join(map(get_type, inputs)), get_type(value)
    source = "".join(f"!{n} = {get_type(x)}\n" for n, x in zip(names, inputs, strict=True)) + f"""!r = {r}
      func.func @f({", ".join(f"%{n}: !{n}" for n in names)}) -> !r {{
        {body}
        return %r : !r
      }}"""
    f = ad.compile(ad.transform(source, "autodiff-reverse{entry=f mode=vjp}"), entry="f_vjp")
    weights = np.ones_like(value) if gradients else rng.normal(size=np.shape(value)) * (1 - 2j if "complex" in r else 1)
    result, *got = f(*inputs, weights)
    assert_close(result, value, rtol=1e-9, what=types)

    def get_slope(position, place, step):
        def get_loss(sign):
            moved = [np.array(x) for x in inputs]
            moved[position][place] += sign * step
            return np.vdot(weights, reference(*moved)).real

        return (get_loss(1) - get_loss(-1)) / (2 * abs(step))

    for i, x in enumerate(inputs):
        if gradients:
            assert_close(got[i], np.asarray(gradients[i], float), rtol=1e-13, what=body)
            continue
        slopes = [get_slope(i, at, 1e-6) + (1j * get_slope(i, at, 1e-6j) if np.iscomplexobj(x) else 0) for at in np.ndindex(x.shape)]
        assert_close(got[i], np.reshape(slopes, x.shape), rtol=1e-5, what=body)


def draw_complex(*shape):
    return rng.normal(size=shape) + 1j * rng.normal(size=shape)


def test_at_zero():
    check("%r = autodiff.bessel_i1 %a : !a", [0], special.i1, [0.5])
    check("%r = autodiff.sinc %a : !a", [0], np.sinc, [0])
    check("%r = autodiff.hypot %a, %b : !a", [0, 0], np.hypot, [0, 0])
    check("%r = autodiff.euclidean_norm %a : !a", [[0, 0]], np.linalg.norm, [[0, 0]])
    check("%r, %mean = autodiff.reduce_std %a : !a", [[3, 3]], np.std, [[0, 0]])
    check("%r = autodiff.det %a : !a", [[[1, 2], [2, 4]]], lambda a: np.float64(0), [[[4, -2], [-2, 1]]])


def test_arguments_that_get_zero_elsewhere():
    check("%r = autodiff.betainc %a, %b, %c : !a", [1.5, 2.5, 0.3], special.betainc)
    ridge = lambda a, b, l2: np.linalg.solve(a.T @ a + l2 * np.eye(2), a.T @ b)
    check("%r = autodiff.lstsq %a, %b, %c : !a, !b, !c", [rng.normal(size=(3, 2)), rng.normal(size=(3, 1)), 0.7], ridge)
    check("%r = autodiff.assign %a, %b : !a, !b", [[1], [2]], lambda a, b: b, [[0], [1]])


def test_sequences():
    body = """%two = arith.constant 2 : index
      %0 = autodiff.seq_make %a : !a
      %1 = autodiff.seq_append %0, %b : !autodiff.seq<!a>, !a
      %2 = autodiff.seq_insert %1, %two, %c : !autodiff.seq<!a>, index, !a
      %3 = autodiff.seq_repeat %2, %two : !autodiff.seq<!a>, index
      %4 = autodiff.seq_to_tensor %3 : !autodiff.seq<!a>
      %r = tensor.cast %4 : tensor<?xf64> to !r"""
    check(body, [1, 2, 3], lambda *items: np.tile(items, 2), [2, 2, 2])


def test_iou():
    def overlap(a, b):
        area = lambda low, high: np.maximum(high - low, 0).prod(-1)
        shared = area(np.maximum(a[:, None, :2], b[:, :2]), np.minimum(a[:, None, 2:], b[:, 2:]))
        return shared / (area(a[:, None, :2], a[:, None, 2:]) + area(b[:, :2], b[:, 2:]) - shared)

    a, b = np.array([[0, 0, 2, 2.0]]), np.array([[1, 1, 3, 3], [-1, 0.5, 1.5, 4]])
    assert overlap(a, b).shape == (1, 2) and overlap(a, b)[0, 0] == 1 / 7
    check("%r = autodiff.iou %a, %b : !a, !b", [a, b], overlap)


def test_complex_solves():
    a, b = draw_complex(2, 2) + 3 * np.eye(2), draw_complex(2, 1)
    check("%r = autodiff.solve %a, %b : !a, !b", [a, b], np.linalg.solve)
    for flag, lower in ("", True), (", upper", False):
        solve = lambda b, factor, lower=lower: linalg.cho_solve((factor, lower), b)
        check(f"%r = autodiff.cholesky_solve %a, %b {flag} : !a, !b", [b.real, a.real], solve)
        check(f"%r = autodiff.cholesky_inverse %a {flag} : !a", [a.real], lambda factor, solve=solve: solve(np.eye(2), factor))


def test_sparse():
    def with_sparse(element, op):
        t = f"tensor<2x2x{element}, {CSR}>"
        return f"%s = autodiff.dense_to_sparse %a : !a -> {t}\n" + op.replace("!s", t)

    for name, function in ("mul", np.multiply), ("div", np.divide):
        op = f"%0 = autodiff.sparse_{name} %s, %b : !s, !b\n %r = autodiff.sparse_to_dense %0 : !s"
        check(with_sparse("f64", op), [[[1, 2], [3, 4]], [[5, 6]]], function)
    check(with_sparse("complex<f64>", "%r = autodiff.sparse_matmul %s, %b : !s, !b"), [draw_complex(2, 2), draw_complex(2, 1)], np.matmul)


def test_nothing_passes_through_f32():
    """Neither the column nor the value fits in f32."""
    column, value, t = 2**24 + 1, 1 + 2**-40, f"tensor<1x?xf64, {CSR}>"
    f = ad.value_and_grad(f"""func.func @f(%a: {t}, %x: tensor<?xf64>) -> tensor<f64> {{
      %0 = autodiff.sparse_matmul %a, %x : {t}, tensor<?xf64>
      %1 = autodiff.reduce_sum %0 : tensor<1xf64>
      return %1 : tensor<f64>
    }}""", wrt=1)
    gradient = f(sparse.csr_array(([value], [column], [0, 1]), (1, column + 1)), np.zeros(column + 1))[1]
    assert gradient[-2:].tolist() == [0, value]


run_tests(dict(globals()))
