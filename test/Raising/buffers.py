# RUN: %python %s
"""Buffers that alias, through views, loops, branches, calls and globals."""

import numpy as np
from buffer_kernels import check_all, check_kernel

CASES = {}
SMOOTH = """func.func private @smooth(%from: memref<6xf64>, %to: memref<6xf64>) {
  affine.for %i = 1 to 5 {
    %l = affine.load %from[%i - 1] : memref<6xf64>
    %r = affine.load %from[%i + 1] : memref<6xf64>
    %p = arith.mulf %l, %r : f64
    %s = math.sin %p : f64
    affine.store %s, %to[%i] : memref<6xf64>
  }
  return
}
"""


def case(source, *shapes):
    def add(reference):
        CASES[f"{reference.__name__} {shapes}"] = source, shapes, reference
        return reference

    return add


def smooth(source, target):
    for i in range(1, 5):
        target[i] = np.sin(source[i - 1] * source[i + 1])


SWAP = SMOOTH + """func.func private @kernel(%a: memref<6xf64>, %b: memref<6xf64>, %n: index) {
  CONSTANTS
  %r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%x = %a, %y = %b) -> (memref<6xf64>, memref<6xf64>) {
    func.call @smooth(%x, %y) : (memref<6xf64>, memref<6xf64>) -> ()
    scf.yield %y, %x : memref<6xf64>, memref<6xf64>
  }
  func.call @smooth(%r#0, %a) : (memref<6xf64>, memref<6xf64>) -> ()
  %e = memref.load %r#1[%c2] : memref<6xf64>
  memref.store %e, %b[%c0] : memref<6xf64>
  return
}"""


@case(SWAP, (6,), (6,), 0)
@case(SWAP, (6,), (6,), 3)
@case(SWAP, (6,), (6,), 4)
def swapped_by_a_loop(a, b, n):
    x, y = a, b
    for _ in range(n):
        smooth(x, y)
        x, y = y, x
    smooth(x, a)
    b[0] = y[2]


CHOICE = SMOOTH + """func.func private @kernel(%a: memref<6xf64>, %b: memref<6xf64>, %n: index) {
  CONSTANTS
  %first = arith.cmpi eq, %n, %c0 : index
  %x = arith.select %first, %a, %b : memref<6xf64>
  func.call @smooth(%a, %x) : (memref<6xf64>, memref<6xf64>) -> ()
  func.call @smooth(%x, %b) : (memref<6xf64>, memref<6xf64>) -> ()
  return
}"""


@case(CHOICE, (6,), (6,), 0)
@case(CHOICE, (6,), (6,), 1)
def chosen_at_run_time(a, b, n):
    x = b if n else a
    smooth(a, x)
    smooth(x, b)


@case("""!part = memref<?xf64, strided<[?], offset: ?>>
func.func private @kernel(%a: memref<3x4xf64>) {
  CONSTANTS
  %column = memref.subview %a[0, 1] [3, 1] [1, 1] : memref<3x4xf64> to memref<3xf64, strided<[4], offset: 1>>
  %first = memref.cast %column : memref<3xf64, strided<[4], offset: 1>> to !part
  %last = scf.while (%p = %first) : (!part) -> !part {
    %n = memref.dim %p, %c0 : !part
    %more = arith.cmpi sgt, %n, %c1 : index
    scf.condition(%more) %p : !part
  } do {
  ^bb0(%p: !part):
    %n = memref.dim %p, %c0 : !part
    %x = memref.load %p[%c0] : !part
    %y = memref.load %a[%c1, %c1] : memref<3x4xf64>
    %z = arith.mulf %x, %y : f64
    memref.store %z, %p[%c1] : !part
    %m = arith.subi %n, %c1 : index
    %rest = memref.subview %p[1] [%m] [1] : !part to !part
    scf.yield %rest : !part
  }
  %e = memref.load %last[%c0] : !part
  memref.store %e, %a[%c0, %c0] : memref<3x4xf64>
  return
}""", (3, 4))
def a_view_that_moves(a):
    p = a[:, 1]
    while len(p) > 1:
        p[1] = p[0] * a[1, 1]
        p = p[1:]
    a[0, 0] = p[0]


@case("""func.func private @kernel(%a: memref<2x3xf64>, %b: memref<3x2xf64>) {
  CONSTANTS
  %t = memref.transpose %a (i, j) -> (j, i) : memref<2x3xf64> to memref<3x2xf64, strided<[1, 3]>>
  linalg.mul ins(%t, %b : memref<3x2xf64, strided<[1, 3]>>, memref<3x2xf64>) outs(%t : memref<3x2xf64, strided<[1, 3]>>)
  %flat = memref.collapse_shape %b [[0, 1]] : memref<3x2xf64> into memref<6xf64>
  %wide = memref.expand_shape %flat [[0, 1]] output_shape [2, 3] : memref<6xf64> into memref<2x3xf64>
  linalg.add ins(%a, %wide : memref<2x3xf64>, memref<2x3xf64>) outs(%wide : memref<2x3xf64>)
  %odd = memref.reinterpret_cast %a to offset: [1], sizes: [3], strides: [2] : memref<2x3xf64> to memref<3xf64, strided<[2], offset: 1>>
  linalg.exp ins(%odd : memref<3xf64, strided<[2], offset: 1>>) outs(%odd : memref<3xf64, strided<[2], offset: 1>>)
  %x = memref.load %odd[%c2] : memref<3xf64, strided<[2], offset: 1>>
  %y = memref.load %t[%c2, %c0] : memref<3x2xf64, strided<[1, 3]>>
  memref.store %x, %wide[%c1, %c0] : memref<2x3xf64>
  memref.store %y, %flat[%c5] : memref<6xf64>
  return
}""", (2, 3), (3, 2))
def views_of_each_kind(a, b):
    a.T[:] *= b
    b.reshape(2, 3)[:] += a
    odd = a.reshape(6)[1::2]
    odd[:] = np.exp(odd)
    b.reshape(6)[[3, 5]] = odd[2], a[0, 2]


@case("""!part = memref<?xf64, strided<[1], offset: ?>>
func.func private @products(%a: !part) {
  CONSTANTS
  %n = memref.dim %a, %c0 : !part
  %more = arith.cmpi sgt, %n, %c1 : index
  scf.if %more {
    %m = arith.subi %n, %c1 : index
    %rest = memref.subview %a[1] [%m] [1] : !part to !part
    func.call @products(%rest) : (!part) -> ()
    %x = memref.load %a[%c0] : !part
    %y = memref.load %a[%c1] : !part
    %z = arith.mulf %x, %y : f64
    memref.store %z, %a[%c0] : !part
  }
  return
}
func.func private @kernel(%a: memref<?xf64>) {
  %all = memref.cast %a : memref<?xf64> to !part
  func.call @products(%all) : (!part) -> ()
  return
}""", (4,))
def recursion(a):
    a[:] = np.cumprod(a[::-1])[::-1]


@case("""func.func private @kernel(%a: memref<?xf64>, %b: memref<f64>) {
  CONSTANTS
  %n = memref.dim %a, %c0 : memref<?xf64>
  %small = memref.alloc(%c1) : memref<?xf64>
  %x = memref.load %b[] : memref<f64>
  memref.store %x, %small[%c0] : memref<?xf64>
  %large = memref.realloc %small(%n) : memref<?xf64> to memref<?xf64>
  scf.parallel (%i) = (%c0) to (%n) step (%c1) {
    memref.alloca_scope {
      %cell = memref.alloca() : memref<2xf64>
      %y = memref.load %a[%i] : memref<?xf64>
      memref.store %y, %cell[%c1] : memref<2xf64>
      %z = memref.load %cell[%c1] : memref<2xf64>
      %old = memref.atomic_rmw mulf %z, %large[%c0] : (f64, memref<?xf64>) -> f64
      %new = memref.generic_atomic_rmw %b[] : memref<f64> {
      ^bb0(%current: f64):
        %sum = arith.addf %current, %z : f64
        memref.atomic_yield %sum : f64
      }
    }
  }
  %copy = bufferization.clone %large : memref<?xf64> to memref<?xf64>
  memref.dealloc %large : memref<?xf64>
  %p = memref.load %copy[%c0] : memref<?xf64>
  memref.store %p, %a[%c1] : memref<?xf64>
  memref.dealloc %copy : memref<?xf64>
  return
}""", (3,), ())
def atomics_and_allocations(a, b):
    product = b * a.prod()
    b += a.sum()
    a[1] = product


@case("""func.func private @kernel(%a: memref<5xf64>, %n: index) {
  CONSTANTS
  cf.br ^head(%c1 : index)
^head(%i: index):
  %done = arith.cmpi sge, %i, %c5 : index
  cf.cond_br %done, ^exit, ^body
^body:
  %p = arith.subi %i, %c1 : index
  %x = memref.load %a[%p] : memref<5xf64>
  %y = memref.load %a[%i] : memref<5xf64>
  %z = arith.mulf %x, %y : f64
  memref.store %z, %a[%i] : memref<5xf64>
  %stop = arith.cmpi eq, %i, %n : index
  %next = arith.addi %i, %c1 : index
  cf.cond_br %stop, ^early, ^head(%next : index)
^early:
  memref.store %z, %a[%c0] : memref<5xf64>
  return
^exit:
  return
}""", (5,), 3)
def an_early_return(a, n):
    a[: n + 1] = np.cumprod(a[: n + 1])
    a[0] = a[n]


@case(SMOOTH + """func.func private @kernel(%a: memref<6xf64>, %shift: index) {
  CONSTANTS
  %pool = memref.alloc() : memref<96xi8>
  %first = memref.view %pool[%c0][] : memref<96xi8> to memref<6xf64>
  %second = memref.view %pool[%shift][] : memref<96xi8> to memref<6xf64>
  %rows = memref.view %pool[%c0][%c3] : memref<96xi8> to memref<2x?xf64>
  memref.copy %a, %second : memref<6xf64> to memref<6xf64>
  memref.copy %a, %first : memref<6xf64> to memref<6xf64>
  %e = memref.load %rows[%c1, %c1] : memref<2x?xf64>
  func.call @smooth(%second, %a) : (memref<6xf64>, memref<6xf64>) -> ()
  memref.store %e, %a[%c0] : memref<6xf64>
  memref.dealloc %pool : memref<96xi8>
  return
}""", (6,), 24)
def views_of_bytes(a, shift):
    second = np.r_[a[3:], a[3:]]
    a[0] = a[4]
    smooth(second, a)


@case("""!left = memref<3xf64, strided<[1]>>
!right = memref<3xf64, strided<[1], offset: 1>>
func.func private @kernel(%a: memref<4xf64>) {
  CONSTANTS
  %left = memref.subview %a[0] [3] [1] : memref<4xf64> to !left
  %right = memref.subview %a[1] [3] [1] : memref<4xf64> to !right
  linalg.mul ins(%left, %right : !left, !right) outs(%right : !right)
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (3 - i)>], iterator_types = ["reduction"]}
      ins(%a : memref<4xf64>) outs(%a : memref<4xf64>) {
  ^bb0(%in: f64, %out: f64):
    %e = memref.load %a[%c2] : memref<4xf64>
    %0 = math.fma %in, %e, %out : f64
    linalg.yield %0 : f64
  }
  return
}""", (4,))
def structured_ops_that_read_what_they_write(a):
    a[:] = a.cumprod()
    for i in range(4):
        a[3 - i] += a[i] * a[2]


GLOBALS = """memref.global "private" constant @table : memref<3xf64> = dense<[1.0, 2.0, 3.0]>
memref.global "private" @scratch : memref<3xf64> = uninitialized
func.func private @scale(%a: memref<3xf64>) attributes {no_inline} {
  %table = memref.get_global @table : memref<3xf64>
  %scratch = memref.get_global @scratch : memref<3xf64>
  linalg.mul ins(%a, %table : memref<3xf64>, memref<3xf64>) outs(%scratch : memref<3xf64>)
  return
}
func.func private @kernel(%a: memref<3xf64>) {
  func.call @scale(%a) : (memref<3xf64>) -> ()
  %scratch = memref.get_global @scratch : memref<3xf64>
  linalg.mul ins(%a, %scratch : memref<3xf64>, memref<3xf64>) outs(%a : memref<3xf64>)
  return
}"""


def scale_and_square(a):
    a *= a * [1, 2, 3]


# A global stays in the host's memory, which the GPU target cannot mix with tensors.
check_kernel(GLOBALS, [(3,)], scale_and_square, flags=["--target=cpu"])
check_all(CASES)
