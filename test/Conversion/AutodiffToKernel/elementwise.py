# RUN: %python %s
"""The values of elementwise ops on real numbers, against NumPy."""

import itertools
import math

import numpy as np
from batch import Batch, element_type, op

np.seterr(all="ignore")
erf, erfc = (np.vectorize(f, otypes=[float]) for f in (math.erf, math.erfc))

# Ops that take integers too.
UNARY = {
    "neg": np.negative,
    "abs": np.abs,
    "sign": np.sign,
    "square": np.square,
    "relu": lambda x: np.maximum(x, 0),
    "zeros_like": np.zeros_like,
    "ones_like": np.ones_like,
    "stop_gradient": lambda x: x,
    "conj": np.conj,
}
COMPARING = {
    "maximum": np.maximum,
    "minimum": np.minimum,
    "fmax": np.fmax,
    "fmin": np.fmin,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}
BINARY = {"add": np.add, "sub": np.subtract, "mul": np.multiply, **COMPARING}
TERNARY = {"clamp": lambda x, low, high: np.where(x < low, low, np.where(x > high, high, x))}

# Ops that take only floats.
SAME_NAME = "reciprocal sqrt exp expm1 log log1p sin cos tan sinh cosh tanh floor ceil round trunc"
FLOAT_UNARY = {
    **{name: getattr(np, name) for name in SAME_NAME.split()},
    **{f"a{f}{h}": getattr(np, f"arc{f}{h}") for f in ("sin", "cos", "tan") for h in ("", "h")},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": erf,
    "erfc": erfc,
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "softplus": lambda x: np.logaddexp(0, x),
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "is_nan": np.isnan,
    "is_finite": np.isfinite,
    "real": np.real,
    "imag": np.imag,
    "angle": lambda x: np.angle(x + 0.0),
}
FLOAT_BINARY = {
    "div": np.divide,
    "pow": np.power,
    "atan2": np.arctan2,
    "hypot": np.hypot,
    "logaddexp": np.logaddexp,
    "mul_no_nan": lambda x, y: np.where(y == 0, 0, x * y),
    "div_no_nan": lambda x, y: np.where(y == 0, 0, x / y),
    "xlogy": lambda x, y: np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y)),
    "scale_gradient": lambda x, scale: np.broadcast_arrays(x, scale)[0],
}

# Every float type holds these exactly.
FLOATS = [0, -0.0, 2**-10, -(2**-10), 0.375, -0.5, 1, -1, 1.5, 2.5, -3, np.inf, -np.inf, np.nan]


def grid(values, count, dtype):
    """Operands that broadcast to every combination of `values`."""
    return [np.array(values, dtype).reshape(-1, *[1] * axis) for axis in range(count)]


def check_together(batch, ops, inputs, element=None, **options):
    """Checks all of `ops` in one function. `element` replaces the inputs' float type."""
    wide = [x.astype(float) if x.dtype.kind == "f" else x for x in inputs]
    expected = [np.asarray(reference(*wide)) for reference in ops.values()]
    element = element or element_type(inputs[0].dtype)

    def tensor(x):
        extents = "".join(f"{n}x" for n in x.shape)
        return f"tensor<{extents}{'i1' if x.dtype == bool else element}>"

    names = [f"%x{i}" for i in range(len(inputs))]
    declared = ", ".join(f"{name}: {tensor(x)}" for name, x in zip(names, inputs, strict=True))
    types, results = ", ".join(map(tensor, inputs)), ", ".join(map(tensor, expected))
    lines = [f"func.func @f({declared}) -> ({results}) {{"]
    lines += [f"  %{name} = autodiff.{name} {', '.join(names)} : {types}" for name in ops]
    lines += [f"  return {', '.join(f'%{name}' for name in ops)} : {results}", "}"]
    batch.expect("\n".join(lines), inputs, expected, **options)


def check_floats(batch):
    formulas = {"lerp": lambda x, y, w: x + w * (y - x), **TERNARY}
    scaled = {"addcmul": lambda x, a, b, v: x + v * a * b}
    scaled["addcdiv"] = lambda x, a, b, v: x + v * a / b
    for dtype, element in [("f8", "f64"), ("f4", "f32"), ("f2", "f16"), ("f4", "bf16")]:
        # The absolute error allowed is one step of the least floats.
        tiny = {"element": element, "atol": float(np.finfo(dtype).smallest_subnormal)}
        check_together(batch, UNARY | FLOAT_UNARY, grid(FLOATS, 1, dtype), **tiny)
        check_together(batch, BINARY | FLOAT_BINARY, grid(FLOATS, 2, dtype), **tiny)
        check_together(batch, formulas, grid([-1, 0.25, 3, np.nan], 3, dtype), element)
        check_together(batch, scaled, grid([-1, 0.25, 3], 4, dtype), element)


def check_extremes(batch):
    saturating = {name: FLOAT_UNARY[name] for name in ["sigmoid", "softplus", "tanh"]}
    for dtype in "f4", "f8":
        info = np.finfo(dtype)
        check_together(batch, saturating, grid([-1000, -80, -20, 20, 80, 1000], 1, dtype), atol=0)
        sizes = [info.smallest_subnormal * 2**20, info.tiny * 3, 2**-50, 1, 2**51, info.max / 2]
        check_together(batch, {"hypot": np.hypot}, grid(sizes, 2, dtype), atol=0)
        check_together(batch, {"logaddexp": np.logaddexp}, grid([-1000, 3, 1000], 2, dtype), atol=0)
    for dtype in "f2", "f4", "f8":
        info, exact = np.finfo(dtype), {"rtol": 0, "dynamic": False}
        x, y = grid([*FLOATS, info.max, -info.smallest_subnormal], 2, dtype)
        batch.expect(op("autodiff.next_after"), [x, y], [np.nextafter(x, y)], **exact)
        batch.expect(op("autodiff.nan_to_num"), [x], [np.nan_to_num(x)], **exact)
    x = np.array(FLOATS)
    replaced = np.nan_to_num(x, nan=np.inf, posinf=np.nan, neginf=2)
    attributes = "nan = 0x7FF0000000000000 : f64, posinf = 0x7FF8000000000000 : f64, neginf = 2.0"
    batch.expect(op("autodiff.nan_to_num", attributes), [x], [replaced])
    for power in 1.0, 2.0, 3.0:
        body = f"""%y = arith.constant {power} : f64
                   %r = autodiff.pow %a, %y : $T0, f64
                   return %r : $R0"""
        batch.expect(body, [x], [x**power], dynamic=False)


def check_integers(batch):
    def divide(x, y):
        quotients = np.frompyfunc(lambda a, b: abs(a) // abs(b) * (-1) ** ((a < 0) != (b < 0)), 2, 1)
        return (quotients(x, y) % 2**64).astype(np.uint64).astype(x.dtype)

    for dtype in "i1", "i2", "i4", "i8":
        info = np.iinfo(dtype)
        values = [info.min, -7, -1, 0, 1, 2, 100, info.max]
        x, y = grid(values, 2, dtype)
        check_together(batch, UNARY, [x])
        check_together(batch, BINARY, [x, y])
        check_together(batch, TERNARY, grid(values, 3, dtype))
        check_together(batch, {"addcmul": lambda x, a, b, v: x + v * a * b}, [x, y, x, y])
        check_together(batch, {"div": divide}, [y, x[x != 0]])
        check_together(batch, {"pow": np.power}, [y, np.array([0, 1, 2, 5, 127], dtype)])

    logical = {"logical_and": np.logical_and, "logical_or": np.logical_or}
    check_together(batch, COMPARING | logical, grid([False, True], 2, bool))
    check_together(batch, {"logical_not": np.logical_not}, grid([False, True], 1, bool))


def check_casts(batch):
    def cast(x, dtype):
        x = x if dtype.kind == "c" else x.real
        if x.dtype.kind != "f" or dtype.kind != "i":
            return x.astype(dtype)
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([int(min(max(v, least), most)) if v == v else 0 for v in x.tolist()], dtype)

    dtypes = list(map(np.dtype, ["?", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "c8", "c16"]))
    integers = np.array([0, 1, -1, 2, 127, -129, 2049, 2**24 + 1, -(2**31), 2**53 + 1, 2**63 - 1])
    floats = np.array([*FLOATS, 0.1, -2.9, 127.5, 128, -128.9, 2.0**31, -(2.0**63), 2.0**63, 1e300])
    for dtype in dtypes:
        x = (floats if dtype.kind in "fc" else integers).astype(dtype)
        if dtype.kind == "c":
            x.imag = 0.5
        types = [f"tensor<{len(x)}x{element_type(to)}>" for to in dtypes]
        lines = [f"%r{i} = autodiff.cast %a : $T0 -> {to}" for i, to in enumerate(types)]
        lines.append(f"return {', '.join(f'%r{i}' for i in range(len(types)))} : {', '.join(types)}")
        batch.expect("\n".join(lines), [x], [cast(x, to) for to in dtypes], rtol=0, dynamic=False)

    # bf16 has 8 bits of precision, and the range of f32.
    body = """%brain = autodiff.cast %a : $T0 to bf16
              %half = autodiff.cast %brain : tensor<4xbf16> to f16
              return %brain, %half : tensor<4xbf16>, tensor<4xf16>"""
    expected = [[256, 260, 1.0, 2.0**100], [256, 260, 1.0, np.inf]]
    batch.expect(body, [np.array([257, 259, 1.001, 2.0**100])], expected, rtol=0, dynamic=False)


def check_broadcasting(batch):
    rng = np.random.default_rng(0)
    shapes = [(), (1,), (19,), (3, 1), (3, 19), (0, 1), (2, 1, 1)]
    for left, right in itertools.combinations_with_replacement(shapes, 2):
        if {left[:1], right[:1]} != {(3,), (0,)}:
            inputs = [rng.normal(size=shape).astype("f4") for shape in (left, right)]
            batch.values(op("autodiff.sub"), inputs, np.subtract)
    for dtype in "?", "i1", "f2", "c8":
        x, y = (rng.integers(0, 2, shape).astype(dtype) for shape in [(2, 1), (1, 1, 3)])
        batch.values(op("autodiff.select"), [np.array([True, False, True]), x, y], np.where)
        batch.values(op("autodiff.assign"), [x + y, x], lambda d, v: np.broadcast_to(v, d.shape))
    batch.values(op("autodiff.sub"), [2.0, rng.normal(size=3)], np.subtract)
    batch.expect("%r = autodiff.hypot %a, %b : f64\nreturn %r : f64", [3.0, 4.0], [5.0])


with Batch() as batch:
    check_floats(batch)
    check_extremes(batch)
    check_integers(batch)
    check_casts(batch)
    check_broadcasting(batch)
