"""Adds the families beyond the core, and upstream's ops, to the generator of random programs."""

import numpy as np
from formats import COO, CSC, CSR
from random_programs import MOST_ELEMENTS, SMALL, Generator, Node, is_function, repeated, require
from scipy import special


def with_slope(function, slope):
    """Extends a real function to the complex numbers next to the real axis."""
    return lambda x: function(x.real) + 1j * slope(x.real) * x.imag if np.iscomplexobj(x) else function(x)


def bilinear(function):
    """Likewise for one that is linear in each operand, but uses complex numbers itself."""

    def extended(x, y):
        value = function(x.real, y.real)
        if np.iscomplexobj(x) or np.iscomplexobj(y):
            return value + 1j * (function(x.imag, y.real) + function(x.real, y.imag))
        return value

    return extended


def gaussian(x):
    return 2 / np.sqrt(np.pi) * np.exp(-x * x)


SPECIAL = {
    "erf": with_slope(special.erf, gaussian),
    "gelu": with_slope(lambda x: x * special.ndtr(x), lambda x: special.ndtr(x) + x * gaussian(x / 2**0.5) / 8**0.5),
    "bessel_j0": with_slope(special.j0, lambda x: -special.j1(x)),
    "bessel_i0": with_slope(special.i0, special.i1),
    "asinh": with_slope(np.arcsinh, lambda x: 1 / np.hypot(x, 1)),
    "expm1": with_slope(np.expm1, np.exp),
}
SPECIAL_OF_POSITIVES = {
    "lgamma": with_slope(special.gammaln, special.digamma),
    "digamma": with_slope(special.digamma, lambda x: special.polygamma(1, x)),
    "bessel_k0": with_slope(special.k0, lambda x: -special.k1(x)),
}
# Each function with its degree: f(s x) = s^degree f(x).
HOMOGENEOUS = {
    "reciprocal": (np.reciprocal, -1),
    "sqrt": (np.sqrt, 0.5),
    "rsqrt": (lambda x: 1 / np.sqrt(x), -0.5),
    "pow": (lambda x: x**-1, -1),
    "div": (np.divide, 0),
    "atan2": (lambda x, y: np.arctan(x / y), 0),
    "hypot": (lambda x, y: np.sqrt(x * x + y * y), 1),
}


def cholesky(a):
    factor = np.linalg.cholesky(a.real)
    if not np.iscomplexobj(a):
        return factor
    inverse = np.linalg.inv(factor)
    inner = inverse @ (a.imag + a.imag.mT) @ inverse.mT / 2
    return factor + 1j * factor @ (np.tril(inner) - inner * np.eye(a.shape[-1]) / 2)


def log_determinant(a):
    value = np.linalg.slogdet(a.real)[1]
    return value + 1j * np.linalg.solve(a.real, a.imag).trace(0, -2, -1) if np.iscomplexobj(a) else value


def philox(count, key):
    """The first 64 bits of Philox-4x32-10 for each counter below `count`."""
    half, low = np.uint64(32), np.uint64(2**32 - 1)
    x = [np.arange(count, dtype=np.uint64), *np.zeros((3, count), np.uint64)]
    for step in range(10):
        k0, k1 = (np.uint64((k + step * w) % 2**32) for k, w in ((key, 0x9E3779B9), (key >> 32, 0xBB67AE85)))
        a, b = x[0] * np.uint64(0xD2511F53), x[2] * np.uint64(0xCD9E8D57)
        x = [b >> half ^ x[1] ^ k0, b & low, a >> half ^ x[3] ^ k1, a & low]
    return x[0] << half | x[1]


class WideGenerator(Generator):
    def lines(self, lines, operands, meaning, result_type=None):
        return self.node("\n".join(lines), operands, meaning, result_type)

    # Special functions and complex numbers

    def add_special(self, x):
        name = self.pick(SPECIAL | SPECIAL_OF_POSITIVES)
        if name in SPECIAL:
            return self.op(name, [x], SPECIAL[name])
        return self.op(name, [self.positive(x)], SPECIAL_OF_POSITIVES[name])

    def add_curved_binary(self, x):
        y = self.positive(self.partner(x))
        meanings = {
            "hypot": lambda x, y: np.sqrt(x * x + y * y),
            "atan2": lambda x, y: np.arctan(x / y),
            "logaddexp": lambda x, y: np.log(np.exp(x) + np.exp(y)),
            "xlogy": lambda x, y: x * np.log(y),
        }
        name = self.pick([*meanings, "pow"])
        if name == "pow":
            return self.op(name, [y, self.op("sin", [x], np.sin)], lambda y, x: np.exp(x * np.log(y)))
        return self.op(name, [x, y], meanings[name])

    def add_extreme(self, x):
        """An op on operands so large or so small that its slope leaves the type. Its result is scaled back."""
        name = self.pick(HOMOGENEOUS)
        meaning, degree = HOMOGENEOUS[name]
        y = self.positive(self.op("sin", [x], np.sin))
        operands = [self.op("cos", [self.partner(x)], np.cos), y] if degree == 0 or name == "hypot" else [y]
        power = self.pick([-2, 2]) * int(0.35 * (self.format.most_exponent - 3))
        lines = [f"{{r}}_{n} = arith.constant {2.0**p:.17e} : {self.element}" for n, p in (("in", power), ("out", -power * degree))]
        lines += [f"{{r}}_{i} = autodiff.mul {{{i}}}, {{r}}_in : {{t{i}}}, {self.element} -> {{t{i}}}" for i in range(len(operands))]
        scaled, types = (", ".join(form % i for i in range(len(operands))) for form in ("{r}_%d", "{t%d}"))
        if name == "pow":
            lines.append(f"{{r}}_n = arith.constant {float(degree)} : {self.element}")
            scaled, types = f"{scaled}, {{r}}_n", f"{types}, {self.element}"
        lines.append(f"{{r}}_y = autodiff.{name} {scaled} : {types} -> {{t}}")
        lines.append(f"{{r}} = autodiff.mul {{r}}_y, {{r}}_out : {{t}}, {self.element} -> {{t}}")
        return self.lines(lines, operands, meaning)

    def add_complex(self, x):
        require(self.element in ("f32", "f64"))
        y = self.partner(x)
        pair = self.type_of(np.broadcast_shapes(x.shape, y.shape), f"complex<{self.element}>")
        part = self.pick(["real", "imag"])

        def meaning(x, y):
            return np.exp(x) * (x * np.cos(y) + y * np.sin(y) if part == "real" else x * np.sin(y) - y * np.cos(y))

        lines = [
            f"{{r}}_z = autodiff.complex {{0}}, {{1}} : {{t0}}, {{t1}} -> {pair}",
            f"{{r}}_e = autodiff.exp {{r}}_z : {pair}",
            f"{{r}}_c = autodiff.conj {{r}}_z : {pair}",
            f"{{r}}_p = autodiff.mul {{r}}_e, {{r}}_c : {pair}",
            f"{{r}} = autodiff.{part} {{r}}_p : {pair} -> {{t}}",
        ]
        return self.lines(lines, [x, y], meaning)

    def add_fourier(self, x):
        """A circular convolution over the last axes."""
        require(x.rank and x.value.size and self.element in ("f32", "f64"))
        count = self.pick(range(1, min(x.rank, 3) + 1))
        shape, axes = x.shape[-count:], tuple(range(-count, 0))
        y = self.input(shape, np.prod(shape) ** -0.5)
        a, b = (self.type_of((*v.shape[:-1], shape[-1] // 2 + 1), f"complex<{self.element}>") for v in (x, y))
        lines = [
            f"{{r}}_a = autodiff.rfft {{0}}, signal_ndim = {count} : {{t0}} -> {a}",
            f"{{r}}_b = autodiff.rfft {{1}}, signal_ndim = {count} : {{t1}} -> {b}",
            f"{{r}}_p = autodiff.mul {{r}}_a, {{r}}_b : {a}, {b} -> {a}",
            f"{{r}}_n = arith.constant {shape[-1]} : index",
            f"{{r}} = autodiff.irfft {{r}}_p, {{r}}_n, signal_ndim = {count} : {a}, index -> {{t}}",
        ]

        def convolve(x, y):
            return np.fft.irfftn(np.fft.rfftn(x, axes=axes) * np.fft.rfftn(y, axes=axes), shape, axes)

        return self.lines(lines, [x, y], bilinear(convolve))

    # Linear algebra and statistics

    def add_factorization(self, x):
        require(x.rank >= 2 and 0 < x.shape[-2] <= 129 and x.value.size * x.shape[-2] < 1e7)
        size, rows = x.shape[-2], self.op("tanh", [x], np.tanh)
        square = self.op("matmul", [rows, rows], lambda a, b: a @ b.mT, "adjoint_b")
        # Its eigenvalues then differ by a factor of 2 at most.
        shift = (1 + np.abs(square.value).sum(-1).max(initial=0)) * np.eye(size)
        identity = Node(self.format.round(shift).astype(float), self.type_of(shift.shape))
        a = self.op("add", [square, identity], np.add)
        name = self.pick(["solve", "inverse", "cholesky", "slogdet"])
        if name == "solve":
            return self.op(name, [a, x], np.linalg.solve)
        if name == "slogdet":
            return self.node("{r}_sign, {r} = autodiff.slogdet {0} : {t0} -> {t}, {t}", [a], log_determinant)
        if name == "inverse":
            return self.op(name, [a], np.linalg.inv)
        factor = self.op(name, [a], cholesky)
        return self.op("triangular_solve", [factor, x], lambda a, b: np.linalg.solve(np.tril(a), b))

    def add_diagonal(self, x):
        require(x.rank >= 2)
        offset = self.pick([-2, 0, 0, 1])
        if self.chance(0.5):
            return self.op("band_part", [x], lambda x: np.tril(x, abs(offset)), f"lower = -1, upper = {abs(offset)}")
        return self.op("diagonal", [x], lambda x: x.diagonal(offset, -2, -1), f"offset = {offset}")

    def add_norm(self, x):
        axis, deviation = self.axis(x), self.chance(0.5)
        require(x.shape[axis])

        def norm(x):
            x = (x - x.mean(axis, keepdims=True)) / x.shape[axis] ** 0.5 if deviation else x
            squares = (x * x).sum(axis)
            require(np.iscomplexobj(x) or (squares > 0.01).all())
            return np.sqrt(squares)

        if deviation:
            return self.node(f"{{r}}, {{r}}_mean = autodiff.reduce_std {{0}}, axes = [{axis}] : {{t0}} -> {{t}}, {{t}}", [x], norm)
        return self.op("euclidean_norm", [x], norm, f"axes = [{axis}]")

    def add_sort(self, x):
        axis = self.axis(x)
        self.side(np.diff(np.sort(x.value, axis), axis=axis), ties=False)
        text = f"{{r}}, {{r}}_at = autodiff.sort {{0}}, axis = {axis} : {{t0}} -> {{t}}, {self.type_of(x.shape, 'i64')}"
        return self.node(text, [x], lambda x: np.take_along_axis(x, x.real.argsort(axis), axis))

    def add_running_logsumexp(self, x):
        axis = self.axis(x)
        require(np.abs(x.value).max(initial=0) < 30)
        return self.op("cumulative_logsumexp", [x], lambda x: np.log(np.exp(x).cumsum(axis)), f"axis = {axis}")

    # Sparse tensors, sequences and networks

    def add_sparse(self, x):
        """Makes a sparse matrix of unsorted and repeated entries, and uses it with `x`."""
        require(x.rank == 2 and x.value.size)
        use = self.pick(["product", "adjoint", "mul", "sddmm"])
        other = self.pick(SMALL)
        shape = {"product": (other, x.shape[0]), "adjoint": (x.shape[0], other), "mul": x.shape}.get(use, x.shape[:1] * 2)
        require(np.prod(shape) <= MOST_ELEMENTS and np.prod(shape) * x.shape[1] < 1e8)
        count = self.pick([0, 1, 5, 33, max(shape), 3 * max(shape)])
        at = (self.rng.random((count, 2)) ** self.pick([1, 3]) * shape).astype(np.int64)
        places = Node(at, f"tensor<{'?' if self.is_dynamic(count) else count}x2xi64>")
        values = self.input([count], (1 + count / min(shape)) ** -0.5)
        matrix = self.type_of(shape, f"{self.element}, {self.pick([CSR, CSR, COO, CSC])}").replace("{", "{{").replace("}", "}}")
        lines = [
            f"{{r}}_n = arith.constant dense<{list(shape)}> : tensor<2xi64>",
            f"{{r}}_a = autodiff.make_coo {{1}}, {{2}}, {{r}}_n : {{t1}}, {{t2}}, tensor<2xi64> -> {matrix}",
        ]
        if use in ("product", "adjoint"):
            flag = ", adjoint_a" * (use == "adjoint")
            lines.append(f"{{r}} = autodiff.sparse_matmul {{r}}_a, {{0}}{flag} : {matrix}, {{t0}} -> {{t}}")
        elif use == "mul":
            lines.append(f"{{r}}_b = autodiff.sparse_mul {{r}}_a, {{0}} : {matrix}, {{t0}} -> {matrix}")
            lines.append(f"{{r}} = autodiff.sparse_reduce_sum {{r}}_b, axes = [1] : {matrix} -> {{t}}")
        else:
            lines.append(f"{{r}}_b = autodiff.sddmm {{r}}_a, {{0}}, {{0}}, adjoint_b : {matrix}, {{t0}}, {{t0}} -> {matrix}")
            lines.append(f"{{r}}_c = autodiff.sparse_add {{r}}_a, {{r}}_b : {matrix} -> {matrix}")
            lines.append(f"{{r}} = autodiff.sparse_to_dense {{r}}_c : {matrix} -> {{t}}")

        def meaning(x, at, values):
            a, stored = np.zeros(shape, values.dtype), np.zeros(shape)
            np.add.at(a, tuple(at.T), values)
            stored[*at.T] = 1
            if use in ("product", "adjoint"):
                return (a if use == "product" else a.T) @ x
            return (a * x).sum(1) if use == "mul" else a + stored * (x @ x.T)

        return self.lines(lines, [x, places, values], meaning)

    def add_sequence(self, x):
        require(x.rank and x.shape[0])
        item = self.type_of(x.shape[1:])
        of_list, length = f"!autodiff.seq<{item}>", x.shape[0]
        source, target = (Node(np.asarray(self.rng.integers(-length, length)), "index") for _ in range(2))
        edit = self.pick(["set", "insert", "append"])
        place, of_place = ("", "") if edit == "append" else ("{2}, ", "index, ")
        lines = [
            f"{{r}}_s = autodiff.tensor_to_seq {{0}} : {{t0}} -> {of_list}",
            f"{{r}}_a = autodiff.seq_get {{r}}_s, {{1}} : {of_list}, index",
            f"{{r}}_b = autodiff.sin {{r}}_a : {item}",
            f"{{r}}_t = autodiff.seq_{edit} {{r}}_s, {place}{{r}}_b : {of_list}, {of_place}{item}",
            f"{{r}} = autodiff.seq_to_tensor {{r}}_t : {of_list} -> {{t}}",
        ]

        def meaning(x, source, target):
            at = length if edit == "append" else target % length
            return np.concatenate([x[:at], np.sin(x[source])[None], x[at + (edit == "set") :]])

        return self.lines(lines, [x, source, target], meaning)

    def add_batch_norm(self, x):
        require(x.rank >= 2 and x.value.size > x.shape[1])
        axes, scale = (0, *range(2, x.rank)), self.input([x.shape[1]])

        def normalize(x, scale):
            centred, scale = x - x.mean(axes, keepdims=True), np.expand_dims(scale, axes)
            return centred / np.sqrt((centred * centred).mean(axes, keepdims=True) + 0.25) * scale + scale

        name = self.pick(["batch_norm", "sync_batch_norm"])
        text = f"{{r}}, {{r}}_rest:2 = autodiff.{name} {{0}}{', {1}' * 4}, epsilon = 0.25"
        return self.node(f"{text} : {{t0}}{', {t1}' * 4} -> {{t}}, {{t1}}, {{t1}}", [x, scale], normalize)

    def add_noise(self, x):
        key = Node(np.asarray(self.rng.integers(2**63)), "i64")
        digits = self.format.digits
        lines = [
            "{r}_n = autodiff.shape_of {0} : {t0}",
            f"{{r}}_u = autodiff.random_uniform {{r}}_n, {{1}} : tensor<{x.rank}xi64>, i64 -> {{t0}}",
            "{r} = autodiff.mul {0}, {r}_u : {t0}, {t0} -> {t}",
        ]

        def scale(x, key):
            return x * (philox(x.size, int(key)) >> np.uint64(64 - digits)).reshape(x.shape) / 2.0**digits

        return self.lines(lines, [x, key], scale)

    def add_call(self, x):
        require(self.depth < 2)
        captured, function, body = self.region(x)
        types = [node.type for node in (x, *captured)]
        attribute = self.pick(["", "no_inline", "autodiff.recompute"])

        def text(r, operands):
            names = [f"%p{i}" for i in range(len(types))]
            *work, last = body(r, *names)
            declared = ", ".join(map("{}: {}".format, names, types))
            header = f"func.func private @{r[1:]}({declared}) -> {x.type} attributes {{{attribute}}} {{"
            callee = "\n".join([header, *(line for line in work if not is_function(line)), last.replace("scf.yield", "return"), "}"])
            call = f"{r} = func.call @{r[1:]}({', '.join(operands)}) : ({', '.join(types)}) -> {x.type}"
            return [*filter(is_function, work), callee, call]

        return self.node(text, [x, *captured], function, x.type)

    # Upstream's ops

    def add_upstream_math(self, x):
        name = self.pick(["tanh", "sin", "exp", "atan"])
        return self.node(f"{{r}} = math.{name} {{0}} : {{t}}", [x], getattr(np, name), x.type)

    def add_generic(self, x):
        """Adds `sin(x) * y` to something, where `y` and the result each have some axes of `x`."""
        require(x.rank)
        axes = [list(range(x.rank)), *([int(a) for a in self.rng.permutation(x.rank) if self.chance(0.7)] for _ in range(2))]
        kept = np.prod([x.shape[a] for a in axes[2]])
        y = self.input([x.shape[a] for a in axes[1]], (1 + x.value.size / max(kept, 1)) ** -0.5)
        into = self.input([x.shape[a] for a in axes[2]])
        names = [", ".join(f"d{a}" for a in each) for each in axes]
        maps = ", ".join(f"affine_map<({names[0]}) -> ({each})>" for each in names)
        kinds = ", ".join('"parallel"' if a in axes[2] else '"reduction"' for a in axes[0])
        element, curved = self.element, self.chance(0.5)
        lines = [
            f"{{r}} = linalg.generic {{{{indexing_maps = [{maps}], iterator_types = [{kinds}]}}}}",
            "    ins({0}, {1} : {t0}, {t1}) outs({2} : {t2}) {{",
            f"  ^body({{r}}_x: {element}, {{r}}_y: {element}, {{r}}_z: {element}):",
            f"  {{r}}_s = {'math.sin' if curved else 'arith.negf'} {{r}}_x : {element}",
            f"  {{r}}_p = arith.mulf {{r}}_s, {{r}}_y : {element}",
            f"  {{r}}_q = arith.addf {{r}}_z, {{r}}_p : {element}",
            f"  linalg.yield {{r}}_q : {element}",
            "}} -> {t}",
        ]

        def meaning(x, y, into):
            return into + np.einsum(np.sin(x) if curved else -x, axes[0], y, axes[1], axes[2])

        return self.lines(lines, [x, y, into], meaning, into.type)

    def add_convolution(self, x):
        require(x.rank == 3 and x.shape[1])
        width, stride, dilation = self.pick([1, 2, 3]), self.pick([1, 1, 2]), self.pick([1, 1, 2])
        steps = (x.shape[1] - (width - 1) * dilation - 1) // stride + 1
        require(steps > 0)
        filters = self.input([width, x.shape[2], self.pick(SMALL)], (1 + width * x.shape[2]) ** -0.5)
        into = self.input([x.shape[0], steps, filters.shape[2]])
        spacing = f"strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>"
        text = f"{{r}} = linalg.conv_1d_nwc_wcf {{{{{spacing}}}}} ins({{0}}, {{1}} : {{t0}}, {{t1}}) outs({{2}} : {{t2}}) -> {{t}}"

        def convolve(x, filters, into):
            return into + sum(x[:, k * dilation :: stride][:, :steps] @ filters[k] for k in range(width))

        return self.node(text, [x, filters, into], convolve, into.type)

    def add_while(self, x):
        require(self.depth < 2)
        captured, step, body = self.region(x)
        count, types = Node(np.asarray(self.pick([0, 1, 3])), "index"), f"index, {x.type}"

        def text(r, operands):
            *work, last = body(r, f"{r}_x", *operands[2:])
            return [
                f"{r}_c0 = arith.constant 0 : index",
                f"{r}_c1 = arith.constant 1 : index",
                f"{r}_end, {r} = scf.while ({r}_i = {operands[0]}, {r}_y = {operands[1]}) : ({types}) -> ({types}) {{",
                f"  {r}_more = arith.cmpi ne, {r}_i, {r}_c0 : index",
                f"  scf.condition({r}_more) {r}_i, {r}_y : {types}",
                f"}} do {{ ^body({r}_j: index, {r}_x: {x.type}):",
                *work,
                f"  {r}_next = arith.subi {r}_j, {r}_c1 : index",
                f"  scf.yield {r}_next, {last.split()[1]} : {types}",
                "}",
            ]

        return self.node(text, [count, x, *captured], repeated(step), x.type)
