"""How each of PyTorch's ops that the dialect shares is written in it.

An entry has the parameters of PyTorch's op, and gives a `Call`.
"""

import struct
from dataclasses import dataclass

import torch


class NoCounterpart(Exception):
    """PyTorch's op takes something here that ours does not."""


def require(condition):
    if not condition:
        raise NoCounterpart


@dataclass
class Call:
    name: str
    operands: tuple
    attributes: str
    # The types of our results after those that PyTorch has.
    more: tuple = ()


@dataclass
class Index:
    value: int


def call(name, *operands, more=(), **attributes):
    def write(key, value):
        if value is None or value is False:
            return ""
        if isinstance(value, float):
            value = f"0x{struct.pack('>d', value).hex()}"
        return f", {key}" if value is True else f", {key} = {list(value) if isinstance(value, tuple) else value}"

    return Call(name, operands, "".join(write(*item) for item in attributes.items()), more)


def listed(value):
    return [value] if isinstance(value, int) else list(value)


def axes(x, dim):
    """PyTorch lets a scalar have an axis, and takes an empty list for all."""
    return listed(dim) or None if dim is not None and x.ndim else None


def along(name, x, dim, *others, **attributes):
    require(x.ndim)
    return call(name, x, *others, axis=dim, **attributes)


def reduction(name):
    return lambda x, dim=None, keepdim=False: call(name, x, axes=axes(x, dim), keep_dims=keepdim)


def shape(*extents):
    return torch.tensor(listed(extents[0]) if len(extents) == 1 else extents, dtype=torch.int64)


def real(value):
    return None if value is None else float(value)


def matrices(name, *operands, **attributes):
    require(all(x.ndim >= 2 for x in operands))
    return call(name, *operands, **attributes)


def scaled(name):
    def write(x, y, alpha=1):
        return call(name, x, y) if alpha == 1 else call("addcmul", x, y, 1, alpha if name == "add" else -alpha)

    return write


def transform(name, count):
    def write(x, n=None, dim=None, norm=None, s=None):
        dims = listed(dim) if dim is not None else range(-(count or (len(s) if s else x.ndim)), 0)
        require(0 < len(dims) <= 3 and [d % x.ndim for d in dims] == list(range(x.ndim))[-len(dims) :])
        extents = list(x.shape[-len(dims) :])
        asked = listed(n or s) if n or s else [*extents[:-1], 2 * extents[-1] - 2] if name == "irfft" else extents
        require(extents == ([*asked[:-1], asked[-1] // 2 + 1] if name == "irfft" else asked))
        return call(name, x, *[Index(asked[-1])] * (name == "irfft"), signal_ndim=len(dims), norm=norm)

    return write


def std_mean(x, dim=None, unbiased=True, keepdim=False, correction=None):
    dim, unbiased = (None, dim) if isinstance(dim, bool) else (dim, unbiased)
    correction = unbiased is not False if correction is None else correction
    require(correction in (0, 1))
    return call("reduce_std", x, axes=axes(x, dim), keep_dims=keepdim, unbiased=bool(correction))


def pad(x, pad, mode="constant", value=None):
    widths = [*pad, *[0] * (2 * x.ndim - len(pad))]
    return call("pad", x, value or 0, low=widths[::2][::-1], high=widths[1::2][::-1])


def triangle(upper):
    def write(x, diagonal=0):
        require(diagonal <= 0 if upper else diagonal >= 0)
        return call("band_part", x, lower=-diagonal if upper else -1, upper=-1 if upper else diagonal)

    return write


def median(x, dim=None, keepdim=False):
    require(x.ndim and x.numel())
    return call("median", x, axis=dim, keep_dims=keepdim, more=("tensor<i64>",) * (dim is None))


def batch_norm(x, mean, variance, weight=None, bias=None, training=False, momentum=0.1, eps=1e-5):
    require(x.ndim >= 2)
    ones = torch.ones(x.shape[1], dtype=x.dtype)
    given = [ones * default if v is None else v for v, default in ((weight, 1), (bias, 0), (mean, 0), (variance, 1))]
    more = (f"tensor<?xf{torch.finfo(x.dtype).bits}>",) * 2
    return call("batch_norm", x, *given, more=more, epsilon=float(eps), momentum=float(momentum), training=None if training else "false")


def clamp(x, min=None, max=None):
    require(all(bound.dtype == x.dtype for bound in (min, max) if torch.is_tensor(bound)))
    return call("clamp", x, -torch.inf if min is None else min, torch.inf if max is None else max)


def cat(tensors, dim=0):
    require(len({x.ndim for x in tensors}) == 1)
    return call("concat", *tensors, axis=dim)


def tile(x, *dims):
    counts = shape(*dims).tolist()
    return call("tile", x, multiples=[1] * (x.ndim - len(counts)) + counts)


def squeeze(x, dim=None):
    require(isinstance(dim, int) and x.ndim and x.shape[dim] == 1)
    return call("squeeze", x, axis=dim)


def unless(is_other, written):
    require(not is_other)
    return written


SAME = """neg abs reciprocal square sqrt rsqrt exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh erf erfc erfinv sigmoid floor ceil round trunc sinc lgamma digamma real imag conj angle complex polar mul pow
    atan2 hypot maximum minimum fmax fmin xlogy logaddexp lerp eq ne lt le gt ge igamma igammac trace matmul matrix_exp"""
RENAMED = """sgn:sign nextafter:next_after isnan:is_nan isfinite:is_finite div.no_rounding_mode:div nn.functional.relu:relu
    i0:bessel_i0 special.i1:bessel_i1 special.i0e:bessel_i0e
    special.i1e:bessel_i1e special.bessel_j0:bessel_j0 special.bessel_j1:bessel_j1 special.bessel_y0:bessel_y0
    special.bessel_y1:bessel_y1 special.modified_bessel_k0:bessel_k0 special.modified_bessel_k1:bessel_k1
    special.scaled_modified_bessel_k0:bessel_k0e special.scaled_modified_bessel_k1:bessel_k1e outer:ger mm:matmul
    bmm:matmul mv:matmul dot:matmul linalg.inv:inverse linalg.det:det linalg.slogdet:slogdet zeros_like:zeros_like
    ones_like:ones_like"""


def scatter_reduce(name):
    def write(x, dim, index, source, reduce, include_self=True):
        require(include_self and index.shape == source.shape)
        return along(name, x, dim, index, source)

    return write


def einsum(operands, equation):
    return call("einsum", *operands, equation=f'"{equation}"')


def per_axis(x, value):
    values = listed(value)
    return values * (x.ndim - 2) if len(values) == 1 else values


def conv(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    require(x.ndim == w.ndim and not isinstance(padding, str))
    both = [n for n in per_axis(x, padding) for _ in range(2)]
    return call("conv", x, w, strides=per_axis(x, stride), padding=both, dilations=per_axis(x, dilation), groups=groups)


def conv_transpose(x, w, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1):
    require(x.ndim == w.ndim)
    both = [n for low, more in zip(per_axis(x, padding), per_axis(x, output_padding), strict=True) for n in (low, low - more)]
    return call("conv_transpose", x, w, strides=per_axis(x, stride), padding=both, dilations=per_axis(x, dilation), groups=groups)


def pool(name, count):
    def write(x, kernel_size, stride=None, padding=0, ceil_mode=False, count_include_pad=True, divisor_override=None, dilation=1, return_indices=False):
        require(x.ndim == count + 2 and count_include_pad and set(listed(dilation)) == {1})
        require(not (ceil_mode or divisor_override or return_indices))
        both = [n for n in per_axis(x, padding) for _ in range(2)]
        return call(name, x, window=per_axis(x, kernel_size), strides=per_axis(x, stride or kernel_size), padding=both)

    return write


def attention(q, k, v, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False):
    require(not enable_gqa)
    return call("attention", q, k, v, *([] if attn_mask is None else [attn_mask]), causal=is_causal, scale=scale)


def plain(name):
    return lambda *operands: call(name, *operands)


OPS = {
    **{name: plain(name) for name in SAME.split()},
    **{pair.split(":")[0]: plain(pair.split(":")[1]) for pair in RENAMED.split()},
    **{theirs: reduction(f"reduce_{theirs.removeprefix('a')}") for theirs in ["sum", "mean", "prod", "amax", "amin"]},
    **{f"fft.{name}{suffix}": transform(name, count) for name in ["fft", "ifft", "rfft", "irfft"] for suffix, count in [("", 1), ("2", 2), ("n", 0)]},
    "nn.functional.gelu": lambda x, approximate="none": unless(approximate != "none", call("gelu", x)),
    "add": scaled("add"),
    "sub": scaled("sub"),
    "addcmul": lambda x, a, b, value=1: call("addcmul", x, a, b, value),
    "addcdiv": lambda x, a, b, value=1: call("addcdiv", x, a, b, value),
    "where": lambda x, condition, y: call("select", condition, x, y),
    "clamp": clamp,
    "nan_to_num": lambda x, nan=None, posinf=None, neginf=None: call("nan_to_num", x, nan=real(nan), posinf=real(posinf), neginf=real(neginf)),
    "logit": lambda x, eps=None: unless((eps or 0) > 0.5, call("logit", x, eps=real(eps))),
    "nn.functional.softplus": plain("softplus"),
    **{f"polygamma.polygamma_n_{n}": lambda x, n: call("polygamma", x, n=n) for n in range(5)},
    "broadcast_to": lambda x, size: call("broadcast_to", x, shape(size)),
    "sum_to_size": lambda x, *size: call("sum_to_shape", x, shape(*size)),
    "reshape": lambda x, *size: call("reshape", x, shape(*size)),
    "permute": lambda x, dims: call("transpose", x, permutation=dims),
    "unsqueeze": lambda x, dim: call("expand_dims", x, axis=dim),
    "squeeze": squeeze,
    "slice": lambda x, dim, start=None, end=None, step=1: along("slice", x, dim, start=start, stop=end, step=step),
    "nn.functional.pad.constant": pad,
    "cat": cat,
    "flip": lambda x, dims: call("reverse", x, axes=dims),
    "roll": lambda x, shifts, dims: call("roll", x, shifts=listed(shifts), axes=listed(dims)),
    "tile": tile,
    "index_select": lambda x, dim, index: along("gather", x, dim, index.reshape(-1)),
    "gather": lambda x, dim, index: unless(index.ndim != x.ndim or index.dtype == torch.uint8, along("take_along_axis", x, dim, index)),
    "index_add": lambda x, dim, index, source: along("index_add", x, dim, index, source),
    "logsumexp": reduction("logsumexp"),
    "argmax": lambda x, dim, keepdim=False: unless(keepdim or dim is None, along("argmax", x, dim)),
    "softmax": lambda x, dim: along("softmax", x, dim),
    "log_softmax": lambda x, dim: along("log_softmax", x, dim),
    "cumsum": lambda x, dim: along("cumsum", x, dim),
    "logcumsumexp": lambda x, dim: along("cumulative_logsumexp", x, dim),
    "linalg.vector_norm": lambda x, ord=2, dim=None, keepdim=False: call("lp_norm", x, p=float(ord), axes=axes(x, dim), keep_dims=keepdim),
    "std_mean": std_mean,
    "renorm": lambda x, p, dim, maxnorm: call("renorm", x, p=float(p), axis=dim, max_norm=float(maxnorm)),
    "cdist": lambda a, b, p=2, compute_mode=None: call("cdist", a, b, p=float(p)),
    "sort": lambda x, dim=-1, descending=False, stable=False: along("sort", x, dim, descending=descending),
    "median": median,
    "linalg.cross": lambda a, b, dim=-1: call("cross", a, b, axis=dim),
    "diagonal": lambda x, offset=0, dim1=0, dim2=1: call("diagonal", x, offset=offset, axis1=dim1, axis2=dim2),
    "diagonal_scatter": lambda x, y, offset=0, dim1=0, dim2=1: unless((dim1, dim2) != (x.ndim - 2, x.ndim - 1), call("set_diagonal", x, y, offset=offset)),
    "tril": triangle(upper=False),
    "triu": triangle(upper=True),
    "linalg.matrix_power": lambda a, n: call("matrix_power", a, n=n),
    "linalg.cholesky": lambda a, upper=False: call("cholesky", a, upper=upper),
    "cholesky_solve": lambda b, factor, upper=False: call("cholesky_solve", b, factor, upper=upper),
    "cholesky_inverse": lambda factor, upper=False: call("cholesky_inverse", factor, upper=upper),
    "linalg.solve": lambda a, b: unless(b.shape == a.shape[:-1], matrices("solve", a, b)),
    "linalg.solve_triangular": lambda a, b, upper, left=True, unitriangular=False: unless(
        unitriangular or not left, call("triangular_solve", a, b, lower="false" if upper else None)
    ),
    "linalg.lstsq.grad_oriented": lambda a, b, driver=None: matrices("lstsq", a, b) and call("lstsq", a, b, torch.zeros((), dtype=a.real.dtype)),
    **{f"linalg.{name}": lambda a, name=name, UPLO="L": call(name, a) for name in ("eig", "eigh")},
    "linalg.svd": lambda a, full_matrices=True: unless(full_matrices and a.shape[-2] != a.shape[-1], call("svd", a)),
    "linalg.qr": lambda a: call("qr", a),
    "linalg.pinv": lambda a, rtol=None: call("pinv", a, rtol=real(rtol)),
    "linalg.lu_factor": lambda a, pivot=True: unless(not pivot, call("lu", a)),
    "lu_unpack": lambda packed, pivots: call("lu_unpack", packed, pivots - 1),
    "nn.functional.batch_norm": batch_norm,
    "argmin": lambda x, dim, keepdim=False: unless(keepdim or dim is None, along("argmin", x, dim)),
    **{name: lambda x, dim, name=name: along(name, x, dim) for name in ("cumprod", "cummax", "cummin")},
    "topk": lambda x, k, dim=-1, largest=True, sorted=True: along("top_k", x, dim, k=k, smallest=not largest),
    "narrow": lambda x, dim, start, length: along("narrow", x, dim, Index(int(start)), Index(length)),
    "searchsorted": lambda rows, values, out_int32=False, right=False, side=None: unless(
        out_int32, call("searchsorted", rows, values, right=right or side == "right")
    ),
    **{f"scatter_reduce.a{name}": scatter_reduce(f"{name}_along_axis") for name in ("max", "min")},
    "einsum": einsum,
    **{f"nn.functional.conv{n}d": conv for n in (1, 2, 3)},
    **{f"nn.functional.conv_transpose{n}d": conv_transpose for n in (1, 2, 3)},
    **{f"nn.functional.{name}{n}d": pool(name, n) for name in ("max_pool", "avg_pool") for n in (1, 2, 3)},
    "nn.functional.scaled_dot_product_attention": attention,
}
