# RUN: %python %s | FileCheck %s --match-full-lines
"""Prints the ops that the rule of each op adds to its vjp, but for constants and shapes."""

import re
from collections import Counter

from op_examples import optimize, read_reference, write_returning

BOOKKEEPING = {"constant", "shape_of", "expect_shape", "dim", "index_cast", "from_elements", "yield"}


def list_ops(function):
    names = re.findall(r'"\w+\.([\w.]+)"\(', function)
    return [name for name in names if name not in BOOKKEEPING | {"func", "return", "module"}]


allowed, examples = read_reference()
for name, (text, _) in sorted(examples.items()):
    element = next((e for e in ("f64", "complex<f64>") if e in allowed[name]), None)
    if not element or name == "sparse_pattern" or name.endswith("_slope"):
        continue
    source = write_returning(name, text, element)
    printed = optimize(source, f"--autodiff-reverse=entry={name} mode=vjp", "--mlir-print-op-generic")
    _, forward, both = printed.split('"func.func"')[:3]
    left, added = Counter(list_ops(forward)), []
    for op in list_ops(both):
        left[op] -= 1
        added += [op] * (left[op] < 0)
    print(f"{name}:", *added)

# CHECK: abs: sign mul
# CHECK-NEXT: acos: sub add mul rsqrt neg mul
# CHECK-NEXT: acosh: sub rsqrt add rsqrt mul mul
# CHECK-NEXT: add: reduce_sum
# CHECK-NEXT: add_along_axis: take_along_axis
# CHECK-NEXT: addcdiv: ratio reduce_sum neg ratio reduce_sum ratio reduce_sum extract
# CHECK-NEXT: addcmul: ratio reduce_sum ratio reduce_sum ratio reduce_sum extract
# CHECK-NEXT: all_reduce: all_reduce
# CHECK-NEXT: angle: broadcast_to
# CHECK-NEXT: argmax: broadcast_to
# CHECK-NEXT: argmin: broadcast_to
# CHECK-NEXT: argsort: broadcast_to
# CHECK-NEXT: asin: sub add mul rsqrt mul
# CHECK-NEXT: asinh: hypot div
# CHECK-NEXT: assign: reduce_sum broadcast_to
# CHECK-NEXT: atan: abs gt select select square add mul div div
# CHECK-NEXT: atan2: ne ne logical_or abs abs maximum stop_gradient is_finite logical_and select div square div square add select ratio neg ratio reduce_sum
# CHECK-NEXT: atanh: sub add mul div
# CHECK-NEXT: attention: expand_dims iota expand_dims add le extract_slice extract_slice matmul mul extract_slice extract_slice select ne cast reduce_sum eq select add select softmax matmul select select matmul matmul broadcast_to insert_slice mul reduce_sum sub mul gt select reduce_sum neg select select select reduce_sum broadcast_to insert_slice insert_slice mul matmul matmul extract_slice addf insert_slice broadcast_to insert_slice squeeze
# CHECK-NEXT: avg_pool: broadcast_to empty pooling_ncw_sum addf div div broadcast_to empty generic addf
# CHECK-NEXT: band_part: band_part
# CHECK-NEXT: batch_norm: stop_gradient add rsqrt mul sub mul add reduce_sum mul mul reduce_sum neg reduce_sum add mul mul add mul mul mul mul add
# CHECK-NEXT: bernoulli: random_uniform lt cast broadcast_to
# CHECK-NEXT: bessel_i0: bessel_i1 mul
# CHECK-NEXT: bessel_i0e: bessel_i1e sign mul sub abs gt select div mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul sqrt mul mul mul select mul
# CHECK-NEXT: bessel_i1: bessel_i0 is_finite abs lt select square mul add mul add mul add mul add mul add mul add mul add mul select div select select sub mul
# CHECK-NEXT: bessel_i1e: abs lt select square mul add mul add mul add mul add mul add mul add mul add mul abs neg exp mul select div select bessel_i0e sub sign mul sub gt select div mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul sqrt mul mul select mul
# CHECK-NEXT: bessel_j0: bessel_j1 neg mul
# CHECK-NEXT: bessel_j1: bessel_j0 abs lt select square mul add mul add mul add mul add mul add mul add mul add mul select div select sub mul
# CHECK-NEXT: bessel_k0: bessel_k1 neg mul
# CHECK-NEXT: bessel_k0e: eq bessel_k1e sub select gt abs select div mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul sqrt mul mul select mul
# CHECK-NEXT: bessel_k1: bessel_k0 div add neg mul
# CHECK-NEXT: bessel_k1e: eq div sub mul select bessel_k0e sub gt abs select div mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add mul sqrt mul mul select mul
# CHECK-NEXT: bessel_y0: bessel_y1 neg mul
# CHECK-NEXT: bessel_y1: eq bessel_y0 div sub select mul
# CHECK-NEXT: betainc: betainc_slope betainc_slope eq sub select neg log1p mul add lgamma add lgamma sub lgamma sub sub select pow eq select sub pow select log mul add exp mul mul mul mul reduce_sum mul reduce_sum
# CHECK-NEXT: broadcast_to: reduce_sum cast
# CHECK-NEXT: cast: broadcast_to
# CHECK-NEXT: cdist: expand_dims expand_dims sub lp_norm expand_dims expand_dims eq select div select mul reduce_sum neg reduce_sum squeeze squeeze
# CHECK-NEXT: ceil: broadcast_to
# CHECK-NEXT: cholesky: cholesky_cotangent
# CHECK-NEXT: cholesky_cotangent: transpose band_part matmul band_part diagonal mul set_diagonal triangular_solve transpose triangular_solve transpose add mul mul transpose add triangular_solve neg matmul band_part transpose triangular_solve neg matmul band_part add diagonal zeros_like set_diagonal mul broadcast_to diagonal add set_diagonal band_part add matmul add matmul band_part transpose band_part transpose add
# CHECK-NEXT: cholesky_inverse: iota iota eq cast triangular_solve triangular_solve triangular_solve neg matmul band_part triangular_solve neg matmul band_part add
# CHECK-NEXT: cholesky_solve: triangular_solve triangular_solve triangular_solve neg matmul band_part triangular_solve add neg matmul band_part add
# CHECK-NEXT: clamp: lt logical_not gt logical_and logical_or select select reduce_sum select reduce_sum
# CHECK-NEXT: cofactors: iota iota eq expand_dims expand_dims expand_dims select cofactors select reduce_sum
# CHECK-NEXT: complex: real imag reduce_sum
# CHECK-NEXT: concat: slice slice slice add
# CHECK-NEXT: conj:
# CHECK-NEXT: conv: pad broadcast_to reshape reshape reshape generic mulf addf reshape reshape broadcast_to generic mulf addf broadcast_to generic mulf addf reshape reshape pad
# CHECK-NEXT: conv_transpose: broadcast_to generic mulf addf pad pad broadcast_to generic mulf addf broadcast_to generic mulf addf
# CHECK-NEXT: cos: sin neg mul
# CHECK-NEXT: cosh: abs gt mul select sinh abs mul select mul mul
# CHECK-NEXT: cross: add zeros_like broadcast_to roll broadcast_to roll mul roll roll mul sub neg mul mul roll reduce_sum roll mul mul roll reduce_sum add roll add
# CHECK-NEXT: cummax: broadcast_to add_along_axis
# CHECK-NEXT: cummin: broadcast_to add_along_axis
# CHECK-NEXT: cumprod: pad pad linear_scan mul
# CHECK-NEXT: cumsum: cumsum
# CHECK-NEXT: cumulative_logsumexp: stop_gradient eq select sub exp pad sub exp linear_scan pad eq select div linear_scan mul
# CHECK-NEXT: dense_to_sparse: reshape ne cast pad cumsum csr_to_coo div mul sub expand_dims expand_dims concat gather sparse_pattern sparse_values cmpi if index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if gather broadcast_to index_add reshape
# CHECK-NEXT: det: expand_dims expand_dims cofactors mul
# CHECK-NEXT: diagonal: broadcast_to diagonal add set_diagonal
# CHECK-NEXT: digamma: polygamma mul
# CHECK-NEXT: div: div neg ratio reduce_sum
# CHECK-NEXT: div_no_nan: ne eq select select div select neg ratio select reduce_sum
# CHECK-NEXT: eig: conj mul reduce_sum stop_gradient abs broadcast_to concat reduce_max expand_dims mul iota ge argmax expand_dims eq imag expand_dims real select div select complex sub real cast expand_dims mul sub matmul expand_dims expand_dims sub conj iota iota eq eq select select div select set_diagonal matmul solve cast
# CHECK-NEXT: eigh: matmul transpose sub mul expand_dims expand_dims sub iota iota eq eq select select div select set_diagonal matmul matmul
# CHECK-NEXT: einsum: matmul transpose reshape reshape mul reshape reshape mul mul reduce_sum reshape reshape transpose matmul matmul
# CHECK-NEXT: eq: broadcast_to broadcast_to
# CHECK-NEXT: erf: square mul exp mul mul mul
# CHECK-NEXT: erfc: square mul exp mul mul mul
# CHECK-NEXT: erfinv: square exp mul mul
# CHECK-NEXT: euclidean_norm: lp_norm eq select div select mul
# CHECK-NEXT: exp: mul exp mul mul
# CHECK-NEXT: expand_dims: squeeze
# CHECK-NEXT: expect_shape:
# CHECK-NEXT: expm1: mul exp mul mul
# CHECK-NEXT: fft: ifft
# CHECK-NEXT: floor: broadcast_to
# CHECK-NEXT: fmax: ge is_nan logical_or select select reduce_sum
# CHECK-NEXT: fmin: le is_nan logical_or select select reduce_sum
# CHECK-NEXT: gather: broadcast_to index_add
# CHECK-NEXT: gather_nd: slice squeeze cast lt add select broadcast_to reshape index_add reshape
# CHECK-NEXT: ge: broadcast_to broadcast_to
# CHECK-NEXT: gelu: mul erfc mul square mul exp mul mul add mul
# CHECK-NEXT: ger: expand_dims expand_dims mul mul reduce_sum mul reduce_sum squeeze squeeze
# CHECK-NEXT: gt: broadcast_to broadcast_to
# CHECK-NEXT: half_sech: abs gt mul select half_sech abs select tanh mul mul mul mul
# CHECK-NEXT: hypot: ne ne logical_or abs abs maximum stop_gradient is_finite logical_and select div square div square add select sqrt ratio select ratio select reduce_sum
# CHECK-NEXT: ifft: fft
# CHECK-NEXT: igamma: igamma_slope eq select neg lgamma sub eq select sub pow select log mul add exp mul select mul mul reduce_sum
# CHECK-NEXT: igammac: igamma_slope neg eq select neg lgamma sub eq select sub pow select log mul add exp mul select neg mul mul reduce_sum
# CHECK-NEXT: imag: broadcast_to
# CHECK-NEXT: index_add: gather add
# CHECK-NEXT: inverse: iota iota eq cast solve solve neg matmul
# CHECK-NEXT: iou: expand_dims expand_dims slice squeeze slice squeeze minimum slice squeeze slice squeeze maximum sub relu slice squeeze slice squeeze minimum slice squeeze slice squeeze maximum sub relu mul sub sub mul div_no_nan ne eq select select div select neg ratio select reduce_sum mul mul neg expand_dims pad expand_dims pad add neg expand_dims pad add expand_dims pad add mul mul ne select neg lt lt eq select mul select reduce_sum select reduce_sum expand_dims pad add expand_dims pad lt lt eq select mul select reduce_sum select reduce_sum expand_dims pad add expand_dims pad add ne select neg lt lt eq select mul select reduce_sum select reduce_sum expand_dims pad add expand_dims pad add lt lt eq select mul select reduce_sum select reduce_sum expand_dims pad add expand_dims pad add squeeze squeeze add
# CHECK-NEXT: irfft: rfft cast
# CHECK-NEXT: is_finite: broadcast_to
# CHECK-NEXT: is_nan: broadcast_to
# CHECK-NEXT: le: broadcast_to broadcast_to
# CHECK-NEXT: lerp: sub sub mul mul reduce_sum mul reduce_sum
# CHECK-NEXT: lgamma: digamma mul
# CHECK-NEXT: linear_scan: pad linear_scan pad mul add
# CHECK-NEXT: log: div
# CHECK-NEXT: log1p: add div
# CHECK-NEXT: log_softmax: exp reduce_sum mul sub gt select reduce_sum neg select
# CHECK-NEXT: logaddexp: eq is_finite logical_not logical_and sub select ne lt mul select sigmoid abs select ne neg lt mul select sigmoid abs select mul mul select mul mul select reduce_sum
# CHECK-NEXT: logit: sub mul div
# CHECK-NEXT: logsumexp: expand_dims expand_dims eq select sub exp reduce_sum stop_gradient eq select div mul
# CHECK-NEXT: lp_norm: expand_dims expand_dims eq select sign abs div eq select pow mul select mul
# CHECK-NEXT: lstsq: broadcast_to transpose qr_reduce triangular_solve triangular_solve matmul transpose mul matmul triangular_solve neg matmul band_part triangular_solve neg matmul band_part add broadcast_to triangular_solve matmul sub band_part cholesky_cotangent matmul matmul mul add diagonal reduce_sum extract transpose add
# CHECK-NEXT: lt: broadcast_to broadcast_to
# CHECK-NEXT: lu: extract_slice extract_slice extract_slice broadcast_to extract_slice extract_slice extract_slice band_part diagonal ones_like set_diagonal band_part band_part diagonal zeros_like set_diagonal matmul matmul sub band_part diagonal zeros_like set_diagonal band_part matmul matmul sub band_part add triangular_solve transpose triangular_solve transpose triangular_solve transpose triangular_solve transpose broadcast_to concat concat concat lu_permutation expand_dims broadcast_to take_along_axis
# CHECK-NEXT: lu_permutation: broadcast_to
# CHECK-NEXT: lu_unpack: extract_slice extract_slice broadcast_to extract_slice extract_slice extract_slice band_part diagonal zeros_like set_diagonal band_part add broadcast_to concat concat concat
# CHECK-NEXT: make_coo: sparse_pattern sparse_values cmpi if cast index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if cast gather cast
# CHECK-NEXT: make_csr: sparse_pattern sparse_values cmpi if cast index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if cast gather cast
# CHECK-NEXT: matmul: transpose mul matmul
# CHECK-NEXT: matmul_to_shape: matmul_to_shape matmul_to_shape
# CHECK-NEXT: matrix_exp: stop_gradient lp_norm gt is_finite logical_and log mul ceil select pow mul iota iota eq cast matmul matmul matmul mul mul add mul add mul add mul matmul add mul add mul add mul add mul matmul add mul add mul add mul add mul matmul add mul add mul add mul add mul matmul add mul add add add lp_norm cast expand_dims extract maxsi empty for cast lt matmul select insert_slice subi for subi extract_slice cast lt select select matmul add matmul add mul matmul matmul mul mul add mul add matmul matmul add mul add mul add mul add matmul matmul add mul add mul add mul add matmul matmul add mul add mul add mul add mul add matmul add matmul add matmul add matmul add matmul add matmul add mul
# CHECK-NEXT: matrix_power: iota iota eq cast solve matmul matmul matmul add solve neg matmul
# CHECK-NEXT: max_along_axis: eq is_nan is_nan logical_and logical_or take_along_axis eq is_nan is_nan logical_and logical_or cast cast add_along_axis cast div take_along_axis select select
# CHECK-NEXT: max_pool: pad broadcast_to empty pooling_ncw_max maximumf eq is_nan is_nan logical_and logical_or select empty generic cmpf cmpf cmpf andi ori index select minsi broadcast_to generic index eq select addf pad
# CHECK-NEXT: maximum: lt lt eq select mul select select reduce_sum
# CHECK-NEXT: median: argsort sub div expand_dims gather take_along_axis lt add select iota eq select
# CHECK-NEXT: min_along_axis: eq is_nan is_nan logical_and logical_or take_along_axis eq is_nan is_nan logical_and logical_or cast cast add_along_axis cast div take_along_axis select select
# CHECK-NEXT: minimum: lt lt eq select mul select select reduce_sum
# CHECK-NEXT: mul: mul mul reduce_sum
# CHECK-NEXT: mul_no_nan: ne is_finite logical_or select mul select mul reduce_sum
# CHECK-NEXT: nan_to_num: is_finite select
# CHECK-NEXT: narrow: cmpi addi select extract_slice broadcast_to insert_slice
# CHECK-NEXT: ne: broadcast_to broadcast_to
# CHECK-NEXT: neg: neg
# CHECK-NEXT: next_after: broadcast_to
# CHECK-NEXT: ones_like: broadcast_to
# CHECK-NEXT: pad: pad broadcast_to pad ne select reduce_sum extract
# CHECK-NEXT: pinv: transpose transpose transpose matmul matmul matmul matmul matmul sub matmul matmul sub transpose sub matmul add transpose svd slice mul gt expand_dims expand_dims logical_not logical_and logical_not logical_and logical_or expand_dims expand_dims select select select select div matmul matmul transpose mul add div mul square sub mul div matmul matmul add
# CHECK-NEXT: polar: cos sin complex imag neg real complex conj mul cast conj mul cast reduce_sum
# CHECK-NEXT: polygamma: polygamma mul
# CHECK-NEXT: pow: eq select mul pow ne is_finite logical_and eq logical_not logical_and select sub add ne sub ne logical_or logical_and select div select abs gt lt logical_or logical_and lt div lt logical_or abs select mul select pow is_finite logical_not logical_and select neg select select select select log ratio ratio select reduce_sum
# CHECK-NEXT: product_pattern: sparse_values zeros_like with_values sparse_values zeros_like with_values
# CHECK-NEXT: qr: band_part extract_slice extract_slice matmul matmul add extract_slice extract_slice matmul matmul sub band_part diagonal zeros_like set_diagonal transpose add set_diagonal matmul add transpose triangular_solve transpose matmul concat
# CHECK-NEXT: qr_reduce: triangular_solve matmul sub band_part cholesky_cotangent matmul matmul matmul mul add diagonal reduce_sum extract
# CHECK-NEXT: ratio: ratio neg ratio reduce_sum ratio reduce_sum extract
# CHECK-NEXT: real:
# CHECK-NEXT: reciprocal: neg mul mul
# CHECK-NEXT: reduce_max: eq is_nan logical_or cast reduce_sum div select
# CHECK-NEXT: reduce_mean: div broadcast_to
# CHECK-NEXT: reduce_min: eq is_nan logical_or cast reduce_sum div select
# CHECK-NEXT: reduce_prod: reshape ones_like extract for for extract mulf insert extract mulf for for subi extract mulf insert extract mulf reshape mul
# CHECK-NEXT: reduce_std: reduce_mean sub lp_norm cast sub squeeze sqrt div div expand_dims expand_dims expand_dims eq select div select mul neg reduce_sum add div add
# CHECK-NEXT: reduce_sum: broadcast_to
# CHECK-NEXT: relu: ne select
# CHECK-NEXT: renorm: lp_norm gt select add div select mul mul mul reduce_sum select neg ratio select sign eq select mul add
# CHECK-NEXT: reshape: reshape
# CHECK-NEXT: reverse: reverse
# CHECK-NEXT: rfft: iota real eq add eq logical_or select mul imag mul complex irfft
# CHECK-NEXT: roll: roll
# CHECK-NEXT: round: broadcast_to
# CHECK-NEXT: rsqrt: mul mul mul mul
# CHECK-NEXT: sampled_product: sparse_coordinates sparse_values cast pad sparse_find gather with_values sampled_product sampled_product sparse_values sparse_values add with_values sparse_values zeros_like with_values
# CHECK-NEXT: scale_gradient: stop_gradient mul
# CHECK-NEXT: scatter_nd: gather_nd iota reshape empty scatter_nd gather_nd eq expand_dims select broadcast_to scatter_nd add
# CHECK-NEXT: sddmm: sparse_coordinates sparse_values cast pad sparse_find gather with_values sparse_matmul sparse_matmul transpose sparse_values zeros_like with_values
# CHECK-NEXT: searchsorted: broadcast_to broadcast_to
# CHECK-NEXT: sech: abs gt mul select sech abs mul select tanh neg mul mul mul
# CHECK-NEXT: select: select reduce_sum select reduce_sum extract
# CHECK-NEXT: selected_inverse: sparse_coordinates sparse_values cast pad sparse_find gather with_values sparse_values zeros_like for iota iota muli add eq cast sparse_solve sparse_matmul sparse_solve sddmm sparse_values mul sddmm sparse_values mul add sub with_values
# CHECK-NEXT: seq_append: seq_to_tensor seq_to_tensor tensor_to_seq seq_get seq_slice
# CHECK-NEXT: seq_concat: seq_len seq_to_tensor seq_to_tensor tensor_to_seq seq_slice seq_slice seq_to_tensor seq_to_tensor reshape add tensor_to_seq
# CHECK-NEXT: seq_contains: seq_to_tensor zeros_like tensor_to_seq broadcast_to
# CHECK-NEXT: seq_count: seq_to_tensor zeros_like tensor_to_seq broadcast_to
# CHECK-NEXT: seq_eq: seq_to_tensor zeros_like tensor_to_seq
# CHECK-NEXT: seq_ge: seq_to_tensor zeros_like tensor_to_seq
# CHECK-NEXT: seq_get: seq_to_tensor zeros_like tensor_to_seq seq_get add seq_set
# CHECK-NEXT: seq_gt: seq_to_tensor zeros_like tensor_to_seq
# CHECK-NEXT: seq_index: seq_to_tensor zeros_like tensor_to_seq broadcast_to
# CHECK-NEXT: seq_insert: seq_to_tensor seq_to_tensor tensor_to_seq seq_len subi addi cmpi select maxsi minsi maxsi seq_get seq_slice addi seq_slice seq_concat
# CHECK-NEXT: seq_le: seq_to_tensor zeros_like tensor_to_seq
# CHECK-NEXT: seq_len: seq_to_tensor zeros_like tensor_to_seq
# CHECK-NEXT: seq_lt: seq_to_tensor zeros_like tensor_to_seq
# CHECK-NEXT: seq_make: seq_to_tensor seq_to_tensor tensor_to_seq seq_get seq_get add
# CHECK-NEXT: seq_max: seq_to_tensor reduce_max eq ne logical_or argmax expand_dims take_along_axis squeeze expand_dims lt add select iota eq select tensor_to_seq
# CHECK-NEXT: seq_min: seq_to_tensor reduce_min eq ne logical_or argmax expand_dims take_along_axis squeeze expand_dims lt add select iota eq select tensor_to_seq
# CHECK-NEXT: seq_prod: seq_to_tensor reduce_prod transpose reshape ones_like extract for for extract mulf insert extract mulf for for subi subi extract mulf insert extract mulf reshape transpose mul tensor_to_seq
# CHECK-NEXT: seq_repeat: seq_to_tensor maxsi broadcast_to muli reshape tensor_to_seq seq_to_tensor seq_to_tensor tensor_to_seq seq_to_tensor reshape reshape reduce_sum tensor_to_seq
# CHECK-NEXT: seq_set: seq_to_tensor seq_to_tensor tensor_to_seq seq_get zeros_like seq_set
# CHECK-NEXT: seq_slice: seq_len seq_to_tensor seq_to_tensor tensor_to_seq maxsi cmpi select addi cmpi select maxsi addi minsi subi select subi maxsi maxsi subi divsi addi cmpi select broadcast_to tensor_to_seq for muli addi seq_get seq_get add seq_set
# CHECK-NEXT: seq_to_tensor: tensor_to_seq
# CHECK-NEXT: set_diagonal: diagonal zeros_like set_diagonal
# CHECK-NEXT: shape_of: broadcast_to
# CHECK-NEXT: sigmoid: half_sech mul mul
# CHECK-NEXT: sign: broadcast_to
# CHECK-NEXT: sin: cos mul
# CHECK-NEXT: sinc: abs lt select select mul square mul add mul add mul add mul add mul add mul add mul add mul add mul add mul add round sub mul sin mul trunc eq neg select mul div select select select div neg ratio mul select select sub cos mul mul add mul mul mul mul add mul mul add mul mul add mul mul add mul mul add mul mul add mul mul add mul mul add mul add mul mul mul select select add
# CHECK-NEXT: sinh: abs gt mul select cosh abs mul select mul mul
# CHECK-NEXT: slice: reverse broadcast_to extract_slice add insert_slice
# CHECK-NEXT: slogdet: expand_dims expand_dims iota iota eq cast solve mul
# CHECK-NEXT: softmax: mul reduce_sum sub mul gt select reduce_sum neg select
# CHECK-NEXT: softplus: lt mul select sigmoid abs select mul mul
# CHECK-NEXT: solve: solve neg matmul add
# CHECK-NEXT: sort: argsort take_along_axis broadcast_to add_along_axis
# CHECK-NEXT: sparse_add: sparse_coordinates concat sparse_values concat sparse_pattern sparse_values cmpi if index_add with_values abs lt logical_not cast reduce_sum ne cast pad cumsum csr_to_coo sparse_coordinates gather gather sparse_pattern sparse_values cmpi if index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if gather broadcast_to index_add if gather extract_slice extract_slice add with_values
# CHECK-NEXT: sparse_coordinates: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_dense_add: sparse_values sparse_sample sparse_values add with_values sparse_coordinates sparse_values cast pad sparse_find gather sum_to_shape with_values sparse_sum_to_shape sum_to_shape with_values
# CHECK-NEXT: sparse_div: sparse_values sparse_sample sparse_values div with_values sparse_coordinates sparse_values cast pad sparse_find gather div neg ratio sum_to_shape with_values sparse_sum_to_shape sum_to_shape with_values
# CHECK-NEXT: sparse_find: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_indices: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_indptr: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_logdet: selected_inverse sparse_values mul with_values
# CHECK-NEXT: sparse_matmul: sparse_matmul sddmm
# CHECK-NEXT: sparse_mul: sparse_values sparse_sample sparse_values mul with_values sparse_coordinates sparse_values cast pad sparse_find gather mul mul sum_to_shape with_values sparse_sum_to_shape sum_to_shape with_values
# CHECK-NEXT: sparse_product: product_pattern sampled_product sparse_coordinates sparse_values cast pad sparse_find gather with_values sampled_product sampled_product
# CHECK-NEXT: sparse_reduce_sum: sparse_sum_to_shape squeeze expand_dims sparse_sample
# CHECK-NEXT: sparse_sample: sparse_coordinates sparse_values cast pad sparse_find gather with_values sparse_sum_to_shape sparse_values zeros_like with_values
# CHECK-NEXT: sparse_softmax: sparse_coordinates sparse_values cast pad sparse_find gather sparse_values mul with_values sparse_sum_to_shape sparse_sample sparse_values sub mul gt select with_values sparse_sum_to_shape sparse_sample sparse_values neg select with_values
# CHECK-NEXT: sparse_solve: sparse_solve neg sddmm sparse_values with_values
# CHECK-NEXT: sparse_sum_to_shape: sparse_sample
# CHECK-NEXT: sparse_to_dense: sparse_sum_to_shape sparse_values ones_like with_values sparse_sum_to_shape ne broadcast_to select select select reduce_sum extract sparse_sample
# CHECK-NEXT: sparse_transpose: sparse_coordinates reverse sparse_values sparse_pattern sparse_values cmpi if index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if gather with_values
# CHECK-NEXT: sparse_values: with_values
# CHECK-NEXT: spectral_map: spectral_map
# CHECK-NEXT: sqrt: mul div
# CHECK-NEXT: square: mul mul
# CHECK-NEXT: squeeze: expand_dims
# CHECK-NEXT: stop_gradient: broadcast_to
# CHECK-NEXT: sub: neg reduce_sum
# CHECK-NEXT: sum_to_shape: broadcast_to
# CHECK-NEXT: svd: transpose transpose matmul matmul add transpose sub mul expand_dims expand_dims sub iota iota eq eq select select div select sub transpose sub mul add eq select select div select add diagonal add set_diagonal matmul matmul sub eq select div transpose add matmul
# CHECK-NEXT: sync_batch_norm: stop_gradient all_reduce cast stop_gradient reduce_sum all_reduce div sub reduce_sum square reduce_sum expand_dims expand_dims concat all_reduce div slice squeeze slice squeeze square sub lt select add stop_gradient sub mul add mul sub div stop_gradient sub mul add add rsqrt mul sub mul add reduce_sum mul mul reduce_sum neg reduce_sum mul mul add mul mul mul mul select neg mul mul add expand_dims pad expand_dims pad add div all_reduce slice slice squeeze squeeze mul mul add add
# CHECK-NEXT: take_along_axis: cast lt add select iota eq select
# CHECK-NEXT: tan: square add mul
# CHECK-NEXT: tanh: sech mul mul
# CHECK-NEXT: tensor_to_seq: seq_to_tensor seq_to_tensor tensor_to_seq seq_to_tensor reshape
# CHECK-NEXT: tile: reshape reduce_sum
# CHECK-NEXT: top_k: broadcast_to add_along_axis
# CHECK-NEXT: trace: diagonal reduce_sum broadcast_to broadcast_to diagonal add set_diagonal
# CHECK-NEXT: transpose: transpose
# CHECK-NEXT: triangular_solve: triangular_solve neg matmul band_part add
# CHECK-NEXT: tridiagonal_matmul: expand_dims pad mul pad pad mul pad mul add add mul reduce_sum mul squeeze pad mul reduce_sum mul add pad squeeze add pad mul reduce_sum mul add pad squeeze add
# CHECK-NEXT: tridiagonal_solve: pad pad tridiagonal_solve mul reduce_sum neg pad mul reduce_sum sub pad mul reduce_sum sub
# CHECK-NEXT: trunc: broadcast_to
# CHECK-NEXT: with_values: sparse_coordinates sparse_values cast pad sparse_find gather sparse_values zeros_like with_values cast
# CHECK-NEXT: xlogy: eq le logical_and select log mul ratio select reduce_sum
# CHECK-NEXT: zeros_like: broadcast_to
