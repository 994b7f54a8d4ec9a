"""An example of each op of the reference, for tests that must cover them all."""

import re
from pathlib import Path

from commands import start

REFERENCE = (Path(__file__).parents[2] / "docs" / "ops.md").read_text()

CSR = "#sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed) }>"

# The values that examples use. `E` is the element type under test.
VALUES = {
    "x": "tensor<2x3xE>",
    "row": "tensor<3xE>",
    "column": "tensor<?x1xE>",
    "vector": "tensor<2xE>",
    "matrix": "tensor<3x3xE>",
    "points": "tensor<2x2xi64>",
    "scalar": "E",
    "mask": "tensor<2x1xi1>",
    "pair": "tensor<2xi64>",
    "places": "tensor<2x1xi32>",
    "count": "index",
    "key": "i64",
    "csr": f"tensor<2x3xE, {CSR}>",
    "system": f"tensor<2x2xE, {CSR}>",
    "indptr": "tensor<3xi32>",
    "list": "!autodiff.seq<tensor<3xE>>",
    "boxes": "tensor<2x4xE>",
    "ridge": "REAL",
    "ticket": "tensor<i64>",
    "images": "tensor<2x2x4xE>",
    "filters": "tensor<2x1x2xE>",
}

# Each op outside the tables of elementwise ones: how it is written, and its result's extents.
EXAMPLES = {
    "stop_gradient %x": "2x3x",
    "scale_gradient %x, %scalar": "2x3x",
    "assign %x, %row": "2x3x",
    'expect_shape %column, %pair, message = "the seed"': "?x1x",
    "select %mask, %row, %scalar": "2x3x",
    "shape_of %x": "2x",
    "iota %pair, axis = -1": "?x?x",
    "one_hot %places, %count": "2x1x?x",
    "broadcast_to %row, %pair": "?x?x",
    "sum_to_shape %x, %pair": "?x?x",
    "broadcast_gradient_args %pair, %pair": "?x",
    "reshape %x, %pair": "?x?x",
    "transpose %x, permutation = [-1, 0]": "3x2x",
    "expand_dims %x, axis = -1": "2x3x1x",
    "squeeze %column, axis = 1": "?x",
    "slice %x, axis = 1, start = -1, stop = -9, step = -2": "2x2x",
    "pad %x, %scalar, low = [1, -1], high = [2, 0]": "5x2x",
    "concat %x, %column, %x, axis = 1": "2x7x",
    "reverse %x, axes = [0, -1]": "2x3x",
    "roll %x, shifts = [1, -7], axes = [1, 1]": "2x3x",
    "tile %column, multiples = [2, 3, 4]": "2x?x4x",
    "gather %x, %places, axis = 1": "2x2x1x",
    "take_along_axis %x, %places, axis = 1": "2x1x",
    "gather_nd %x, %places": "2x3x",
    "scatter_nd %x, %places, %x": "2x3x",
    "add_along_axis %x, %places, %column, axis = 1": "2x3x",
    "index_add %x, %pair, %x": "2x3x",
    "invert_permutation %pair": "2x",
    "reduce_sum %x": "",
    "reduce_mean %x, axes = [0]": "3x",
    "reduce_prod %x, axes = [-1], keep_dims": "2x1x",
    "reduce_max %x, keep_dims": "1x1x",
    "reduce_min %x, axes = []": "2x3x",
    "logsumexp %column, axes = [1]": "?x",
    "argmax %x, axis = 0": "3x",
    "softmax %x": "2x3x",
    "log_softmax %x, axis = 0": "2x3x",
    "cumsum %x, axis = 1, exclusive, reverse": "2x3x",
    "ratio %x, %row, %scalar, divisors = 2": "2x3x",
    "matmul %x, %column, adjoint_a": "3x1x",
    "matmul_to_shape %x, %matrix, %pair, adjoint_b": "?x?x2x3x",
    "make_coo %points, %vector, %pair": "2x3x",
    "make_csr %indptr, %pair, %vector, %pair": "2x3x",
    "sparse_pattern %pair, %indptr, %pair": "2x3x",
    "sparse_values %csr": "?x",
    "sparse_indices %csr": "?x",
    "sparse_indptr %csr": "3x",
    "sparse_coordinates %csr": "?x2x",
    "sparse_find %csr, %points": "2x",
    "with_values %csr, %row": "2x3x",
    "csr_to_coo %indptr": "?x",
    "coo_to_csr %pair, %count": "?x",
    "sparse_to_dense %csr, %scalar": "2x3x",
    "dense_to_sparse %x": "2x3x",
    "sparse_sample %csr, %row": "2x3x",
    "sparse_sum_to_shape %csr, %pair": "?x?x",
    "sparse_add %csr, %csr, threshold = 5.000000e-01": "2x3x",
    "sparse_dense_add %csr, %x": "2x3x",
    "sparse_mul %csr, %column": "2x3x",
    "sparse_div %csr, %row": "2x3x",
    "sparse_reduce_sum %csr, axes = [0]": "3x",
    "sparse_matmul %csr, %x, adjoint_a": "3x3x",
    "sddmm %csr, %x, %matrix": "2x3x",
    "sparse_softmax %csr": "2x3x",
    "random_uniform %pair, %key": "?x?x",
    "random_normal %pair, %key": "?x?x",
    "bernoulli %x, %key": "2x3x",
    "polygamma %x, n = 2": "2x3x",
    "lp_norm %x, p = 3.000000e+00, axes = [0]": "3x",
    "euclidean_norm %x, keep_dims": "1x1x",
    "reduce_std %x, axes = [1], unbiased": "2x",
    "renorm %x, p = 1.000000e+00, axis = 0, max_norm = 2.000000e+00": "2x3x",
    "cdist %x, %matrix": "2x3x",
    "argsort %x, descending": "2x3x",
    "sort %x, axis = 0": "2x3x",
    "median %x, axis = 1, keep_dims": "2x1x",
    "cumulative_logsumexp %x, axis = 0, reverse": "2x3x",
    "linear_scan %x, %x, axis = 1": "2x3x",
    "ger %vector, %row": "2x3x",
    "cross %x, %row": "2x3x",
    "trace %x": "",
    "diagonal %x, offset = 2": "1x",
    "set_diagonal %x, %vector": "2x3x",
    "band_part %x, lower = 0, upper = -1": "2x3x",
    "matrix_power %matrix, n = -2": "3x3x",
    "matrix_exp %matrix": "3x3x",
    "tridiagonal_matmul %vector, %vector, %vector, %x": "2x3x",
    "tridiagonal_solve %vector, %vector, %vector, %x": "2x3x",
    "cholesky %matrix, upper": "3x3x",
    "cholesky_solve %matrix, %matrix": "3x3x",
    "cholesky_inverse %matrix": "3x3x",
    "triangular_solve %matrix, %matrix, lower = false": "3x3x",
    "solve %matrix, %matrix, adjoint": "3x3x",
    "inverse %matrix": "3x3x",
    "lstsq %x, %column, %ridge": "3x1x",
    "qr_reduce %x, %column, %ridge": "3x3x",
    "det %matrix": "",
    "cofactors %matrix": "3x3x",
    "cholesky_cotangent %matrix, %matrix, upper": "3x3x",
    "slogdet %matrix": "",
    "lu %x": "2x3x",
    "lu_unpack %x, %pair": "2x2x",
    "lu_permutation %x, %pair": "2x",
    "fft %x, signal_ndim = 2, norm = ortho": "2x3x",
    "ifft %x": "2x3x",
    "rfft %x": "2x2x",
    "irfft %x, %count, onesided = false": "2x?x",
    "seq_make %row, %row": "3x",
    "tensor_to_seq %x": "3x",
    "seq_to_tensor %list": "?x3x",
    "seq_len %list": "",
    "seq_get %list, %count": "3x",
    "seq_set %list, %count, %row": "3x",
    "seq_append %list, %row": "3x",
    "seq_insert %list, %count, %row": "3x",
    "seq_concat %list, %list": "3x",
    "seq_repeat %list, %count": "3x",
    "seq_slice %list, %count, %count, %count": "3x",
    "seq_count %list, %row": "",
    "seq_contains %list, %row": "",
    "seq_index %list, %row, %count, %count": "",
    **{f"seq_{name} %list, %list": "" for name in ["eq", "lt", "le", "gt", "ge"]},
    **{f"seq_{name} %list": "3x" for name in ["min", "max", "prod"]},
    "batch_norm %x, %row, %row, %row, %row, training = false": "2x3x",
    "sync_batch_norm %x, %row, %row, %row, %row, momentum = 5.000000e-01": "2x3x",
    "all_reduce %x, groups = dense<[[0, 1]]> : tensor<1x2xi64>": "2x3x",
    'einsum %x, %matrix, %row, equation = "ij,jk,k->ki"': "3x2x",
    "attention %x, %matrix, %matrix, %row, causal, scale = 5.000000e-01": "2x3x",
    "conv %images, %filters, strides = [2], padding = [1, 0], dilations = [2], groups = 2": "2x2x2x",
    "conv_transpose %images, %filters, strides = [2], padding = [1, -2]": "2x1x9x",
    "max_pool %images, window = [2], strides = [1], padding = [0, 1]": "2x2x4x",
    "avg_pool %images, window = [3]": "2x2x1x",
    "argmin %x, axis = 0": "3x",
    **{f"{name} %x, axis = 1": "2x3x" for name in ("cumprod", "cummax", "cummin")},
    **{f"{name}_along_axis %x, %places, %column, axis = 1": "2x3x" for name in ("max", "min")},
    "top_k %x, k = 2, smallest": "2x2x",
    "searchsorted %row, %x, right": "2x3x",
    "narrow %x, %count, %count, axis = 1": "2x?x",
    "sparse_transpose %csr": "3x2x",
    **{f"{name} %matrix": "3x" for name in ("eig", "eigh")},
    **{f"{name} %x": "2x2x" for name in ("qr", "svd")},
    "pinv %x, rtol = 1.000000e-02": "3x2x",
    "spectral_map %matrix, callee = @scalar": "3x3x",
    **{f"{name} %system, %csr": "2x3x" for name in ("sparse_product", "product_pattern")},
    "sampled_product %system, %csr, %csr, adjoint_b": "2x2x",
    "sparse_solve %system, %x, adjoint": "2x3x",
    "sparse_logdet %system": "",
    "selected_inverse %system": "2x2x",
    "iou %boxes, %boxes, foreground": "2x2x",
    "unite %pair, %pair": "2x",
    "callback %pair, %count, site = 7": "?x",
    'colour_pattern %pair, %pair, %count, site = 7, method = "star"': "",
    "recall_colouring %pair, site = 7": "",
    "read_colouring %ticket": "2x",
}
# What follows the operands' types, for ops that choose their result's.
ENDINGS = {
    **dict.fromkeys(["cast", "iota", "one_hot"], " to i16"),
    **dict.fromkeys(["random_uniform", "random_normal"], " to f32"),
    **dict.fromkeys(["make_coo", "make_csr", "dense_to_sparse"], f" -> {VALUES['csr']}"),
    "sparse_pattern": f" -> {VALUES['csr']}, tensor<?xi64>",
}
CALLEE = "func.func private @scalar(%x: REAL) -> REAL { %y = arith.mulf %x, %x : REAL return %y : REAL }\n"
REQUESTS = {"grad", "vjp", "jvp", "jacobian", "hessian", "vmap", "implicit", "custom_result"}

KINDS = {
    "integer": ["i8", "i16", "i32", "i64"],
    "float": ["f16", "bf16", "f32", "f64"],
    "complex": ["complex<f32>", "complex<f64>"],
}
KINDS["any"] = ["i1", *(element for kind in KINDS.values() for element in kind)]


def read_reference():
    """The element types that the reference allows each op, and an example of each op."""
    listed, examples = {}, {text.split()[0]: (text, shape) for text, shape in EXAMPLES.items()}
    for name, operands, kinds in re.findall(r"^\| `(\w+) (.*?)` \| (.*?) \|", REFERENCE, re.M):
        listed[name] = kinds
        values = ["%x", "%row", "%column", "%scalar"][: operands.count("%")]
        examples.setdefault(name, (f"{name} {', '.join(values)}", "2x3x"))
    for name, text in re.findall(r"^### `(\w+)`(.*?)(?=^#|\Z)", REFERENCE, re.M | re.S):
        kinds = re.search(r"- Elements: (.*)\.", text)
        listed[name] = kinds[1] if kinds else ""
    assert listed.keys() == examples.keys() | REQUESTS, listed.keys() ^ examples.keys()
    words = {name: re.findall(r"\w+", kinds) for name, kinds in listed.items()}
    allowed = {name: [e for w in words[name] for e in KINDS.get(w, [w])] for name in listed}
    return allowed, examples


def spell(text, element):
    return text.replace("REAL", element.removeprefix("complex<").removesuffix(">")).replace("E", element)


def write_op(text, element, values=VALUES):
    types = [spell(values[name], element) for name in re.findall(r"%(\w+)", text)]
    return f"autodiff.{text} : {', '.join(types[:1] if len(set(types)) == 1 else types)}"


def write_function(text, element, values=VALUES):
    name = text.split()[0]
    declared = ", ".join(f"%{v}: {spell(t, element)}" for v, t in values.items())
    op = write_op(text, element, values) + ENDINGS.get(name, "").replace("E,", f"{element},")
    callee = spell(CALLEE, element) if "@scalar" in text else ""
    return f"func.func @{name}({declared}) {{\n  {op}\n  return\n}}\n{callee}"


def optimize(source, *flags):
    process = start("autodiff-opt", *flags, input=source)
    assert process.returncode == 0, process.stderr
    return process.stdout


def write_returning(name, text, element):
    """The example in generic form, with static extents, in a function that returns what it gives."""
    used = {value: VALUES[value].replace("?", "2") for value in re.findall(r"%(\w+)", text)}
    generic = optimize(write_function(text, element, used), "--mlir-print-op-generic", "--mlir-print-local-scope")
    line = re.search(rf'(%\d+)(?::(\d+))? = "autodiff\.{name}".* : \(.*?\) -> (?!\(d0)\(?(.*?)\)?\n', generic)
    values = ", ".join(f"{line[1]}#{i}" for i in range(int(line[2] or 1)))
    generic = generic.replace('"func.return"() : ()', f'"func.return"({values}) : ({line[3]})')
    return generic.replace("-> (), sym_name", f"-> ({line[3]}), sym_name")
