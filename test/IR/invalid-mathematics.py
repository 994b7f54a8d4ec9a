# RUN: %python %s
"""What the verifier says of the mathematical, sequence and network ops."""

from op_examples import VALUES, optimize, write_function

OTHERS = {
    "cube": "tensor<2x3x3xE>",
    "cubes": "tensor<3x3x3xE>",
    "empty": "tensor<0xE>",
    "spectrum": "tensor<3xcomplex<E>>",
    "rows": "!autodiff.seq<tensor<2xE>>",
}
REFUSALS = {
    "polygamma %x, n = -1": "takes n from 0 to 150",
    "lp_norm %x, p = 0x7FF8000000000000": "takes a p that is a number",
    "lp_norm %x, p = 2.0, axes = [2]": "axis 2 is out of range",
    "reduce_std %x, axes = [0, 0]": "axis",
    "renorm %x, p = 0.0, axis = 0, max_norm = 1.0": "takes a p above 0",
    "cdist %x, %column": "expects b of shape [?, 3]",
    "argsort %x, axis = 2": "out of range",
    "sort %x, axis = -3": "out of range",
    "median %empty": "which is empty",
    "cumulative_logsumexp %x, axis = 2": "out of range",
    "linear_scan %x, %row, axis = 0": "expects b of shape [2, 3]",
    "ger %x, %row": "expects x of shape [?]",
    "cross %vector, %vector": "expects 3 entries",
    "diagonal %x, axis1 = 1": "axis",
    "set_diagonal %x, %row": "expects values of shape [2]",
    **{f"{name} %row": "expects matrices" for name in ("trace", "lu")},
    "band_part %row, lower = 0, upper = 0": "expects matrices",
    **{f"{name} %x": "expects square matrices" for name in ["cholesky", "cholesky_inverse", "inverse", "det", "slogdet", "cofactors", "matrix_exp"]},
    "matrix_power %x, n = 2": "expects square matrices",
    **{f"{name} %matrix, %x": "their rows differ" for name in ("solve", "triangular_solve")},
    "cholesky_solve %cube, %cubes": "cannot broadcast",
    **{f"{name} %x, %x, %row": "expects an l2 that is one" for name in ("lstsq", "qr_reduce")},
    **{f"tridiagonal_{name} %row, %row, %row, %x": "an entry for each row" for name in ("matmul", "solve")},
    **{f"lu_{name} %matrix, %pair": "expects pivots of shape [3]" for name in ("unpack", "permutation")},
    "matmul_to_shape %row, %matrix, %pair": "expects matrices",
    "matmul_to_shape %x, %x, %pair": "inner extents 3 and 2 differ",
    **{f"ratio %x, %x, divisors = {count}": "expects a factor before its divisors" for count in (2, -1)},
    "fft %spectrum, signal_ndim = 2": "takes a signal_ndim from 1 to 3 and at most the rank",
    "ifft %spectrum, norm = both": "expected one of",
    "rfft %empty": "at least one point",
    "irfft %spectrum, %key": "expects a length of type index",
    "seq_len %x": "expects a sequence",
    "seq_make %row, %vector": "expects items of type",
    "seq_append %list, %vector": "expects items of type",
    "seq_concat %list, %rows": "expects items of type",
    "seq_get %list, %key": "expects a position of type index",
    "batch_norm %row, %row, %row, %row, %row": "expects axes of the batch and the channels",
    "sync_batch_norm %x, %row, %vector, %row, %row": "expects a bias of shape [3]",
    "all_reduce %x, groups = dense<[[0, 2]]> : tensor<1x2xi64>": "each rank, from 0 on, once",
    "iou %x, %x": "expects boxes of shape [?, 4]",
}

functions = [
    write_function(text, "f32", VALUES | OTHERS).replace("\n", f"\n  // expected-error @below {{{{{why}}}}}\n", 1)
    for text, why in REFUSALS.items()
]
optimize("// -----\n".join(functions), "--split-input-file", "--verify-diagnostics=only-expected")
