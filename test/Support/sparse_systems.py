"""Checks of the sparse solvers and products that serve every back end."""

import numpy as np
from spectra import adjoint, draw, hermitian

FORMATS = {
    "csr": "#sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>",
    "csc": "#sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>",
    "coo": "#sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>",
}


def make(name, mask, form):
    """Text that makes `%m<name>` of the argument `%<name>` where `mask` holds, and its type."""
    places, t = np.argwhere(mask), f"tensor<{mask.shape[0]}x{mask.shape[1]}x$E, #{form}>"
    text = f"""%p{name} = arith.constant dense<{places.tolist()}> : tensor<{len(places)}x2xi64>
      %s{name} = arith.constant dense<{list(mask.shape)}> : tensor<2xi64>
      %v{name} = autodiff.gather_nd %{name}, %p{name} : $T{"ab".index(name)}, tensor<{len(places)}x2xi64>
      %m{name} = autodiff.make_coo %p{name}, %v{name}, %s{name} : tensor<{len(places)}x2xi64>, tensor<{len(places)}x$E>, tensor<2xi64> -> {t}
    """
    return text, t


def function(count, body):
    arguments = ", ".join(f"%{name}: $T{i}" for i, name in enumerate("ab"[:count]))
    aliases = "".join(f"#{name} = {text}\n" for name, text in FORMATS.items())
    return f"{aliases}func.func @f({arguments}) -> $R0 {{\n{body}\nreturn %r : $R0\n}}"


def check_derivatives(batch, dtype, form, **options):
    # The pattern is not symmetric.
    mask = np.eye(4, dtype=bool) | np.array([[0, 1, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0]], bool)
    a, (text, t) = (draw(dtype, 4, 4) + 5 * np.eye(4)).astype(dtype), make("a", mask, form)

    def check(count, body, inputs, reference):
        batch.gradients(function(count, body), inputs, reference, dynamic=False, **options)

    for flags, b, matrix in ("", draw(dtype, 4), lambda a: a), (", adjoint", draw(dtype, 4, 2), adjoint), (", definite", draw(dtype, 4), hermitian):
        check(2, f"{text}%r = autodiff.sparse_solve %ma, %b{flags} : {t}, $T1", [a, b], lambda a, b, m=matrix: np.linalg.solve(m(a * mask), b))
    check(1, f"{text}%r = autodiff.sparse_logdet %ma : {t}", [a], lambda a: np.linalg.slogdet(hermitian(a * mask))[1])
    check(1, f"{text}%z = autodiff.selected_inverse %ma : {t}\n%r = autodiff.sparse_to_dense %z : {t}", [a], lambda a: np.linalg.inv(hermitian(a * mask)) * mask)
    other = np.array([[1, 0, 0], [0, 0, 0], [1, 0, 1], [1, 0, 0]], bool)
    more, u = make("b", other, "csr")
    body = f"{text}{more}%z = autodiff.sparse_product %ma, %mb : {t}, {u}\n%r = autodiff.sparse_to_dense %z : {t.replace('4x4', '4x3')}"
    check(2, body, [a, draw(dtype, 4, 3)], lambda a, b: (a * mask) @ (b * other))
