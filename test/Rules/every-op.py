# RUN: %python %s | FileCheck %s --match-full-lines
"""Prints the ops that the rule of each op adds to its vjp, but for constants and shapes."""

import re
from collections import Counter

from op_examples import VALUES, optimize, read_reference, write_function

STATIC = {name: text.replace("?", "2") for name, text in VALUES.items()}
BOOKKEEPING = {"constant", "shape_of", "expect_shape", "dim", "index_cast", "from_elements", "yield"}


def list_ops(function):
    names = re.findall(r'"\w+\.([\w.]+)"\(', function)
    return [name for name in names if name not in BOOKKEEPING | {"func", "return", "module"}]


def write_returning(name, text, element):
    """The example, in a function that returns what it gives."""
    used = {value: STATIC[value] for value in re.findall(r"%(\w+)", text)}
    generic = optimize(write_function(text, element, used), "--mlir-print-op-generic", "--mlir-print-local-scope")
    line = re.search(rf'%0(?::(\d+))? = "autodiff\.{name}".* : \(.*?\) -> (?!\(d0)\(?(.*?)\)?\n', generic)
    values = ", ".join(f"%0#{i}" for i in range(int(line[1] or 1)))
    generic = generic.replace('"func.return"() : ()', f'"func.return"({values}) : ({line[2]})')
    return generic.replace("-> (), sym_name", f"-> ({line[2]}), sym_name")


allowed, examples = read_reference()
for name, (text, _) in sorted(examples.items()):
    if "f64" not in allowed[name] or name == "sparse_pattern":
        continue
    source = write_returning(name, text, "f64")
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
# CHECK-NEXT: addcdiv: negf div mul mul div reduce_sum mul div reduce_sum mul reduce_sum extract
# CHECK-NEXT: addcmul: mul mul mul mul reduce_sum mul reduce_sum mul reduce_sum extract
# CHECK-NEXT: angle: broadcast_to
# CHECK-NEXT: argmax: broadcast_to
# CHECK-NEXT: asin: sub add mul rsqrt mul
# CHECK-NEXT: asinh: hypot div
# CHECK-NEXT: assign: reduce_sum broadcast_to
# CHECK-NEXT: atan: square add div
# CHECK-NEXT: atan2: hypot eq select div neg div mul div mul div reduce_sum
# CHECK-NEXT: atanh: sub add mul div
# CHECK-NEXT: bernoulli: random_uniform lt cast broadcast_to
# CHECK-NEXT: broadcast_to: reduce_sum cast
# CHECK-NEXT: cast: broadcast_to
# CHECK-NEXT: ceil: broadcast_to
# CHECK-NEXT: clamp: lt logical_not gt logical_and logical_or select select reduce_sum select reduce_sum
# CHECK-NEXT: complex: real imag reduce_sum
# CHECK-NEXT: concat: slice slice slice add
# CHECK-NEXT: conj:
# CHECK-NEXT: cos: sin neg mul
# CHECK-NEXT: cosh: sinh mul
# CHECK-NEXT: cumsum: cumsum
# CHECK-NEXT: dense_to_sparse: reshape ne cast pad cumsum csr_to_coo div mul sub expand_dims expand_dims concat gather sparse_pattern sparse_values cmpi if index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if gather broadcast_to index_add reshape
# CHECK-NEXT: div: neg div mul div reduce_sum
# CHECK-NEXT: div_no_nan: ne eq select neg div select mul div select reduce_sum
# CHECK-NEXT: eq: broadcast_to broadcast_to
# CHECK-NEXT: erf: square neg exp mul mul
# CHECK-NEXT: erfc: square neg exp mul mul
# CHECK-NEXT: exp: mul
# CHECK-NEXT: expand_dims: squeeze
# CHECK-NEXT: expect_shape:
# CHECK-NEXT: expm1: exp mul
# CHECK-NEXT: floor: broadcast_to
# CHECK-NEXT: fmax: ge is_nan logical_or select select reduce_sum
# CHECK-NEXT: fmin: le is_nan logical_or select select reduce_sum
# CHECK-NEXT: gather: broadcast_to index_add
# CHECK-NEXT: gather_nd: slice squeeze cast lt add select broadcast_to reshape index_add reshape
# CHECK-NEXT: ge: broadcast_to broadcast_to
# CHECK-NEXT: gelu: mul erfc mul mul mul mul mul square neg exp mul mul mul add
# CHECK-NEXT: gt: broadcast_to broadcast_to
# CHECK-NEXT: hypot: eq select ne div div mul select mul select reduce_sum
# CHECK-NEXT: imag: broadcast_to
# CHECK-NEXT: index_add: gather add
# CHECK-NEXT: is_finite: broadcast_to
# CHECK-NEXT: is_nan: broadcast_to
# CHECK-NEXT: le: broadcast_to broadcast_to
# CHECK-NEXT: lerp: sub sub mul mul reduce_sum mul reduce_sum
# CHECK-NEXT: log: div
# CHECK-NEXT: log1p: add div
# CHECK-NEXT: log_softmax: exp reduce_sum mul sub
# CHECK-NEXT: logaddexp: eq is_finite logical_not logical_and sub select ne sigmoid ne neg sigmoid mul select mul select reduce_sum
# CHECK-NEXT: logsumexp: expand_dims expand_dims eq select sub exp reduce_sum stop_gradient eq select div mul
# CHECK-NEXT: lt: broadcast_to broadcast_to
# CHECK-NEXT: make_coo: sparse_pattern sparse_values cmpi if cast index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if cast gather cast
# CHECK-NEXT: make_csr: sparse_pattern sparse_values cmpi if cast index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if cast gather cast
# CHECK-NEXT: matmul: transpose mul matmul
# CHECK-NEXT: maximum: lt lt eq select mul select select reduce_sum
# CHECK-NEXT: minimum: lt lt eq select mul select select reduce_sum
# CHECK-NEXT: mul: mul mul reduce_sum
# CHECK-NEXT: mul_no_nan: ne is_finite logical_or select mul select mul reduce_sum
# CHECK-NEXT: nan_to_num: is_finite select
# CHECK-NEXT: ne: broadcast_to broadcast_to
# CHECK-NEXT: neg: neg
# CHECK-NEXT: next_after: broadcast_to
# CHECK-NEXT: ones_like: broadcast_to
# CHECK-NEXT: pad: pad broadcast_to pad ne select reduce_sum extract
# CHECK-NEXT: polar: cos sin complex imag neg real complex conj mul cast conj mul cast reduce_sum
# CHECK-NEXT: pow: eq div is_finite logical_not logical_and select sub pow mul ne eq select select log mul mul mul select reduce_sum
# CHECK-NEXT: real:
# CHECK-NEXT: reciprocal: square neg mul
# CHECK-NEXT: reduce_max: eq is_nan logical_or cast reduce_sum div select
# CHECK-NEXT: reduce_mean: div broadcast_to
# CHECK-NEXT: reduce_min: eq is_nan logical_or cast reduce_sum div select
# CHECK-NEXT: reduce_prod: reshape ones_like extract for for extract mulf insert extract mulf for for subi extract mulf insert extract mulf reshape mul
# CHECK-NEXT: reduce_sum: broadcast_to
# CHECK-NEXT: relu: ne select
# CHECK-NEXT: reshape: reshape
# CHECK-NEXT: reverse: reverse
# CHECK-NEXT: roll: roll
# CHECK-NEXT: round: broadcast_to
# CHECK-NEXT: rsqrt: mul square mul mul
# CHECK-NEXT: scale_gradient: stop_gradient mul
# CHECK-NEXT: scatter_nd: gather_nd iota reshape empty scatter_nd gather_nd eq expand_dims select broadcast_to scatter_nd add
# CHECK-NEXT: sddmm: sparse_coordinates sparse_values cast pad sparse_find gather with_values sparse_matmul sparse_matmul transpose sparse_values zeros_like with_values
# CHECK-NEXT: select: select reduce_sum select reduce_sum extract
# CHECK-NEXT: shape_of: broadcast_to
# CHECK-NEXT: sigmoid: sub mul mul
# CHECK-NEXT: sign: broadcast_to
# CHECK-NEXT: sin: cos mul
# CHECK-NEXT: sinh: cosh mul
# CHECK-NEXT: slice: reverse broadcast_to extract_slice add insert_slice
# CHECK-NEXT: softmax: mul reduce_sum sub mul
# CHECK-NEXT: softplus: sigmoid mul
# CHECK-NEXT: sparse_add: sparse_coordinates concat sparse_values concat sparse_pattern sparse_values cmpi if index_add with_values abs lt logical_not cast reduce_sum ne cast pad cumsum csr_to_coo sparse_coordinates gather gather sparse_pattern sparse_values cmpi if index_add with_values sparse_coordinates sparse_values cast pad sparse_find gather if gather broadcast_to index_add if gather extract_slice extract_slice add with_values
# CHECK-NEXT: sparse_coordinates: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_dense_add: sparse_values sparse_sample sparse_values add with_values sparse_coordinates sparse_values cast pad sparse_find gather sum_to_shape with_values sparse_sum_to_shape sum_to_shape with_values
# CHECK-NEXT: sparse_div: sparse_values sparse_sample sparse_values div with_values sparse_coordinates sparse_values cast pad sparse_find gather neg div mul div sum_to_shape with_values sparse_sum_to_shape sum_to_shape with_values
# CHECK-NEXT: sparse_find: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_indices: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_indptr: sparse_values zeros_like with_values
# CHECK-NEXT: sparse_matmul: sparse_matmul sddmm
# CHECK-NEXT: sparse_mul: sparse_values sparse_sample sparse_values mul with_values sparse_coordinates sparse_values cast pad sparse_find gather mul mul sum_to_shape with_values sparse_sum_to_shape sum_to_shape with_values
# CHECK-NEXT: sparse_reduce_sum: sparse_sum_to_shape squeeze expand_dims sparse_sample
# CHECK-NEXT: sparse_sample: sparse_coordinates sparse_values cast pad sparse_find gather with_values sparse_sum_to_shape sparse_values zeros_like with_values
# CHECK-NEXT: sparse_softmax: sparse_coordinates sparse_values cast pad sparse_find gather sparse_values mul with_values sparse_sum_to_shape sparse_sample sparse_values sub mul with_values
# CHECK-NEXT: sparse_sum_to_shape: sparse_sample
# CHECK-NEXT: sparse_to_dense: sparse_sum_to_shape sparse_values ones_like cast with_values sparse_sum_to_shape ne broadcast_to select select select reduce_sum extract sparse_sample
# CHECK-NEXT: sparse_values: with_values
# CHECK-NEXT: sqrt: mul div
# CHECK-NEXT: square: mul mul
# CHECK-NEXT: squeeze: expand_dims
# CHECK-NEXT: stop_gradient: broadcast_to
# CHECK-NEXT: sub: neg reduce_sum
# CHECK-NEXT: sum_to_shape: broadcast_to
# CHECK-NEXT: take_along_axis: cast lt add select iota eq select
# CHECK-NEXT: tan: square add mul
# CHECK-NEXT: tanh: square sub mul
# CHECK-NEXT: tile: reshape reduce_sum
# CHECK-NEXT: transpose: transpose
# CHECK-NEXT: trunc: broadcast_to
# CHECK-NEXT: with_values: sparse_coordinates sparse_values cast pad sparse_find gather sparse_values zeros_like with_values cast
# CHECK-NEXT: xlogy: eq le logical_and select log mul mul div select reduce_sum
# CHECK-NEXT: zeros_like: broadcast_to
