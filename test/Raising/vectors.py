# RUN: %python %s
"""Each vector op, between a load and a store."""

import numpy as np
from buffer_kernels import check_all

TEMPLATE = """!m = vector<2x4xf64>
!v = vector<4xf64>
!b = memref<3x5xf64>
func.func private @kernel(%a: memref<3x5xf64>, %out: memref<3x5xf64>, %n: index) {
  CONSTANTS
  %poison = ub.poison : f64
  %x = vector.transfer_read %a[%c1, %c1], %poison {in_bounds = [true, true]} : !b, !m
  %v = vector.load %a[%c0, %c0] : !b, !v
  BODY
  %square = arith.mulf %y, %y : !m
  vector.transfer_write %square, %out[%c0, %c1] {in_bounds = [true, true]} : !m, !b
  return
}"""
SPREAD = "%y = vector.broadcast %w : !v to !m"
MASK = "%mask = vector.create_mask %n : vector<4xi1>"
CASES = {}


def case(name, body, compute):
    def reference(a, out, n):
        out[:2, 1:] = compute(a[1:, 1:], a[0, :4], a, out) ** 2

    CASES[name] = TEMPLATE.replace("BODY", body), [(3, 5), (3, 5), 3], reference


def changed(array, place, values):
    array[place] = values
    return array


case("transpose and shape_cast", """%t = vector.transpose %x, [1, 0] : !m to vector<4x2xf64>
  %y = vector.shape_cast %t : vector<4x2xf64> to !m""", lambda x, *_: x.T.reshape(2, 4))
case("extract and insert", """%e = vector.extract %x[1, %n] : f64 from !m
  %w = vector.insert %e, %v[0] : f64 into !v
  %y = vector.insert %w, %x[0] : !v into !m""", lambda x, v, *_: np.stack([[x[1, 3], *v[1:]], x[1]]))
case("strided slices", """%s = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]} : !v to vector<2xf64>
  %y = vector.insert_strided_slice %s, %x {offsets = [1, 2], strides = [1]} : vector<2xf64> into !m""",
     lambda x, v, *_: changed(x.copy(), np.s_[1, 2:], v[1:3]))
case("shuffle", f"""%u = vector.extract %x[1] : !v from !m
  %w = vector.shuffle %v, %u [7, 0, 0, 4] : !v, !v
  {SPREAD}""", lambda x, v, *_: np.append(v, x[1])[[7, 0, 0, 4]])
case("interleaving", """%even, %odd = vector.deinterleave %x : !m -> vector<2x2xf64>
  %y = vector.interleave %odd, %even : vector<2x2xf64> -> !m""", lambda x, *_: x[:, [1, 0, 3, 2]])
case("elements and step", f"""%e:4 = vector.to_elements %v : !v
  %u = vector.from_elements %e#3, %e#3, %zero, %e#0 : !v
  %i = vector.step : vector<4xindex>
  %k = arith.index_cast %i : vector<4xindex> to vector<4xi32>
  %f = arith.sitofp %k : vector<4xi32> to !v
  %w = vector.fma %u, %f, %v : !v
  {SPREAD}""", lambda x, v, *_: np.array([v[3], v[3], 0, v[0]]) * np.arange(4) + v)
case("reductions", f"""{MASK}
  %p = vector.mask %mask {{ vector.reduction <mul>, %v : !v into f64 }} : vector<4xi1> -> f64
  %start = vector.broadcast %p : f64 to !v
  %w = vector.multi_reduction <add>, %x, %start [0] : !m to !v
  {SPREAD}""", lambda x, v, *_: v[:3].prod() + x.sum(0))
case("products", """%none = arith.constant dense<0.5> : vector<2xf64>
  %u = vector.contract {indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
                        iterator_types = ["parallel", "reduction"]} %x, %v, %none : !m, !v into vector<2xf64>
  %y = vector.outerproduct %u, %v, %x : vector<2xf64>, !v""", lambda x, v, *_: np.outer(x @ v + 0.5, v) + x)
case("a read that is permuted and sticks out", """%e = vector.extract %v[0] : f64 from !v
  %y = vector.transfer_read %a[%c0, %n], %e {permutation_map = affine_map<(i, j) -> (j, i)>} : !b, !m""",
     lambda x, v, a, _: np.c_[a[:, 3:].T, [v[0]] * 2])
case("a masked read whose other lanes have no derivative", f"""{MASK}
  %u = vector.mask %mask {{ vector.transfer_read %a[%c0, %c2], %poison : !b, !v }} : vector<4xi1> -> !v
  %l = math.log %u : !v
  %p = arith.mulf %l, %v : !v
  %w = arith.select %mask, %p, %v : vector<4xi1>, !v
  {SPREAD}""", lambda x, v, a, _: np.append(np.log(a[0, 2:]), 1) * v)
case("masked loads and stores", f"""{MASK}
  %w = vector.maskedload %a[%c2, %c2], %mask, %v : !b, vector<4xi1>, !v into !v
  vector.maskedstore %out[%c2, %c2], %mask, %v : !b, vector<4xi1>, !v
  vector.transfer_write %v, %out[%c1, %c0] {{permutation_map = affine_map<(i, j) -> (i)>}} : !v, !b
  {SPREAD}""", lambda x, v, a, out: (changed(out, np.s_[2, 2:], v[:3]), changed(out, np.s_[1:, 0], v[:2]), np.append(a[2, 2:], v[3]))[2])
case("gather and scatter", f"""%mask = vector.constant_mask [3] : vector<4xi1>
  %at = arith.constant dense<[4, 0, 2, 9]> : vector<4xi32>
  %w = vector.gather %a[%c1, %c0][%at], %mask, %v : !b, vector<4xi32>, vector<4xi1>, !v into !v
  vector.scatter %out[%c2, %c0][%at], %mask, %v : !b, vector<4xi32>, vector<4xi1>, !v
  {SPREAD}""", lambda x, v, a, out: (changed(out, (2, [4, 0, 2]), v[:3]), np.append(a[1, [4, 0, 2]], v[3]))[1])
case("a gather that leaves its row", f"""%mask = vector.constant_mask [4] : vector<4xi1>
  %at = arith.constant dense<[13, 0, 7, -1]> : vector<4xindex>
  %w = vector.gather %a[%c0, %c1][%at], %mask, %v : !b, vector<4xindex>, vector<4xi1>, !v into !v
  {SPREAD}""", lambda x, v, a, _: a.ravel()[[14, 1, 8, 0]])
case("expansion and compression", f"""%mask = arith.constant dense<[true, false, true, true]> : vector<4xi1>
  %w = vector.expandload %a[%c2, %c2], %mask, %v : !b, vector<4xi1>, !v into !v
  vector.compressstore %out[%c2, %c1], %mask, %v : !b, vector<4xi1>, !v
  {SPREAD}""", lambda x, v, a, out: (changed(out, np.s_[2, 1:4], v[[0, 2, 3]]), changed(v.copy(), [0, 2, 3], a[2, 2:]))[1])
case("scans", """%ones = arith.constant dense<1.0> : vector<2xf64>
  %p, %last = vector.scan <mul>, %x, %ones {inclusive = true, reduction_dim = 1} : !m, vector<2xf64>
  %y, %w = vector.scan <add>, %p, %v {inclusive = false, reduction_dim = 0} : !m, !v""",
     lambda x, v, *_: np.stack([v, v + x[0].cumprod()]))
case("a loop carries a vector", f"""%w = scf.for %i = %c0 to %n step %c1 iter_args(%u = %v) -> !v {{
    %row = vector.load %a[%i, %c1] : !b, !v
    %next = arith.mulf %u, %row : !v
    vector.store %next, %out[%c2, %c0] : !b, !v
    scf.yield %next : !v
  }}
  {SPREAD}""", lambda x, v, a, out: changed(out, np.s_[2, :4], v * a[:, 1:].prod(0))[2, :4])
case("an op without a form on tensors is inactive", f"""%bits = arith.constant dense<[1, 0, 2, 0, 3, 0, 4, 0]> : vector<8xi32>
  %k = vector.bitcast %bits : vector<8xi32> to vector<4xi64>
  %f = arith.sitofp %k : vector<4xi64> to !v
  %w = arith.mulf %f, %v : !v
  {SPREAD}""", lambda x, v, *_: v * [1, 2, 3, 4])

check_all(CASES)
