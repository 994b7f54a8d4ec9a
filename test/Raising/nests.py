# RUN: %python %s
"""Loop nests as a C front end emits them. Each says how many loops must be left after raising."""

import numpy as np
from buffer_kernels import CONSTANTS, check_all, check_kernel
from commands import succeeds

CASES = {}


def case(loops, source, *shapes):
    def add(reference):
        CASES[f"{reference.__name__} {shapes}"] = loops, source, shapes, reference
        return reference

    return add


PRODUCT = """func.func private @kernel(%a: memref<?x5xf64>, %b: memref<?x6xf64>, %c: memref<?x6xf64>, %n: index, %m: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to 5 {
      %0 = affine.load %c[%i, %j] : memref<?x6xf64>
      %1 = math.sin %0 : f64
      affine.store %1, %c[%i, %j] : memref<?x6xf64>
    }
    affine.for %k = 0 to %m {
      %x = affine.load %a[%i, %k] : memref<?x5xf64>
      affine.for %j = 0 to 5 {
        %y = affine.load %b[%k, %j] : memref<?x6xf64>
        %0 = affine.load %c[%i, %j] : memref<?x6xf64>
        %1 = math.fma %x, %y, %0 : f64
        affine.store %1, %c[%i, %j] : memref<?x6xf64>
      }
    }
  }
  return
}"""


@case(0, PRODUCT, (3, 5), (4, 6), (4, 6), 3, 4)
@case(0, PRODUCT, (0, 5), (0, 6), (4, 6), 3, -1)
def product(a, b, c, n, m):
    c[:n, :5] = np.sin(c[:n, :5]) + (a[:n, :m] @ b[:m, :5] if m > 0 else 0)


@case(0, """func.func private @kernel(%x: memref<5xf64>, %f: memref<5xf64>, %e: memref<f64>) {
  CONSTANTS
  %total = affine.for %i = 0 to 5 iter_args(%outer = %zero) -> f64 {
    %own = affine.load %x[%i] : memref<5xf64>
    %r:2 = affine.for %j = 0 to 5 iter_args(%force = %own, %energy = %outer) -> (f64, f64) {
      %other = arith.cmpi ne, %i, %j : index
      %next:2 = scf.if %other -> (f64, f64) {
        %y = affine.load %x[%j] : memref<5xf64>
        %d = arith.subf %y, %own : f64
        %q = arith.divf %y, %d : f64
        %less = arith.subf %force, %q : f64
        %more = math.fma %q, %q, %energy : f64
        scf.yield %less, %more : f64, f64
      } else {
        scf.yield %force, %energy : f64, f64
      }
      affine.yield %next#0, %next#1 : f64, f64
    }
    %scaled = arith.mulf %r#0, %own : f64
    affine.store %scaled, %f[%i] : memref<5xf64>
    affine.yield %r#1 : f64
  }
  affine.store %total, %e[] : memref<f64>
  return
}""", (5,), (5,), ())
def sums_under_a_condition(x, f, e):
    e[()] = 0
    for i in range(5):
        others = np.delete(x, i)
        q = others / (others - x[i])
        f[i] = (x[i] - q.sum()) * x[i]
        e += q @ q


@case(0, """func.func private @kernel(%a: memref<24xf64>, %b: memref<4x4xf64>, %w: memref<3xf64>) {
  affine.parallel (%i, %k) = (0, 0) to (4, 3) {
    affine.if affine_set<(i, k) : (i - k >= 0)>(%i, %k) {
      %0 = affine.load %w[%i - %k] : memref<3xf64>
    }
    %x = affine.load %a[%i * 6 + %k * 2 + 1] : memref<24xf64>
    %y = affine.load %w[2 - %k] : memref<3xf64>
    %p = arith.mulf %x, %y : f64
    affine.store %p, %a[%i * 6 + %k * 2] : memref<24xf64>
  }
  affine.for %i = 0 to 4 {
    affine.if affine_set<(i) : (i - 1 >= 0)>(%i) {
      %x = affine.load %w[%i - 1] : memref<3xf64>
      %l = math.log %x : f64
      affine.store %l, %b[%i, %i] : memref<4x4xf64>
    }
  }
  affine.for %i = 0 to 8 step 2 {
    affine.for %k = 0 to 3 {
      %y = affine.load %w[%k] : memref<3xf64>
      %old = affine.load %a[%i + %k] : memref<24xf64>
      %new = arith.addf %old, %y : f64
      affine.store %new, %a[%i + %k] : memref<24xf64>
    }
  }
  return
}""", (24,), (4, 4), (3,))
def strides_diagonals_and_overlaps(a, b, w):
    rows = a.reshape(4, 3, 2)
    rows[:, :, 0] = rows[:, :, 1] * w[::-1]
    b[[1, 2, 3], [1, 2, 3]] = np.log(w)
    for i in range(0, 8, 2):
        a[i : i + 3] += w


@case(2, """func.func private @kernel(%a: memref<?x?xf64>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to affine_map<(i) -> (i)>(%i) {
      affine.for %k = 0 to affine_map<(j) -> (j)>(%j) {
        %x = affine.load %a[%i, %k] : memref<?x?xf64>
        %y = affine.load %a[%j, %k] : memref<?x?xf64>
        %p = arith.mulf %x, %y : f64
        %old = affine.load %a[%i, %j] : memref<?x?xf64>
        %new = arith.subf %old, %p : f64
        affine.store %new, %a[%i, %j] : memref<?x?xf64>
      }
      %x = affine.load %a[%i, %j] : memref<?x?xf64>
      %pivot = affine.load %a[%j, %j] : memref<?x?xf64>
      %q = arith.divf %x, %pivot : f64
      affine.store %q, %a[%i, %j] : memref<?x?xf64>
    }
    %x = affine.load %a[%i, %i] : memref<?x?xf64>
    %r = math.exp %x : f64
    affine.store %r, %a[%i, %i] : memref<?x?xf64>
  }
  return
}""", (5, 5), 5)
def triangular(a, n):
    for i in range(n):
        for j in range(i):
            a[i, j] = (a[i, j] - a[i, :j] @ a[j, :j]) / a[j, j]
        a[i, i] = np.exp(a[i, i])


@case(3, """func.func private @kernel(%a: memref<?xf64>, %b: memref<?xf64>, %n: index) {
  CONSTANTS
  affine.for %i = 1 to %n {
    %x = affine.load %a[%i - 1] : memref<?xf64>
    %y = affine.load %a[%i] : memref<?xf64>
    %p = arith.mulf %x, %y : f64
    affine.store %p, %a[%i] : memref<?xf64>
  }
  affine.for %i = 1 to %n {
    %x = affine.load %b[%i] : memref<?xf64>
    %s = math.sin %x : f64
    affine.store %s, %b[%i - 1] : memref<?xf64>
  }
  %last = affine.for %i = 0 to %n iter_args(%sum = %zero) -> f64 {
    %x = affine.load %a[%i] : memref<?xf64>
    %more = arith.addf %sum, %x : f64
    affine.store %more, %a[%i] : memref<?xf64>
    affine.yield %more : f64
  }
  return
}""", (5,), (5,), 5)
def recurrences(a, b, n):
    a[:] = np.cumsum(np.cumprod(a))
    b[:-1] = np.sin(b[1:])


@case(0, """func.func private @kernel(%a: memref<?x4xf64>, %mean: memref<4xf64>, %n: index) {
  CONSTANTS
  %first = arith.constant 0 : i32
  %step = arith.constant 1 : i32
  %rows = arith.index_cast %n : index to i32
  %sum = memref.alloca() : memref<1xf64>
  scf.for %j = %c0 to %c4 step %c1 {
    memref.store %zero, %sum[%c0] : memref<1xf64>
    scf.for %row = %first to %rows step %step : i32 {
      %i = arith.index_cast %row : i32 to index
      %x = memref.load %a[%i, %j] : memref<?x4xf64>
      %weight = arith.sitofp %row : i32 to f64
      %s = memref.load %sum[%c0] : memref<1xf64>
      %t = math.fma %weight, %x, %s : f64
      memref.store %t, %sum[%c0] : memref<1xf64>
    }
    %s = memref.load %sum[%c0] : memref<1xf64>
    memref.store %s, %mean[%j] : memref<4xf64>
  }
  return
}""", (3, 4), (4,), 3)
def a_local_variable(a, mean, n):
    mean[:] = np.arange(n) @ a


STENCIL = """func.func private @kernel(%a: memref<?x?xf64>, %b: memref<?x?xf64>, %n: index, %m: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %m {
      %0 = affine.load %a[%i, %j + 3] : memref<?x?xf64>
      %1 = affine.load %a[%i + 2, %j] : memref<?x?xf64>
      %2 = affine.load %a[%i + 1, %j + 1] : memref<?x?xf64>
      %3 = affine.load %a[%i + 1, %j + 2] : memref<?x?xf64>
      %4 = math.fma %0, %1, %2 : f64
      %5 = arith.addf %4, %3 : f64
      affine.store %5, %b[%i, %j] : memref<?x?xf64>
    }
  }
  return
}"""


# The smaller ones are narrower than the stencil's reach.
@case(0, STENCIL, (6, 8), (4, 5), 4, 5)
@case(0, STENCIL, (3, 5), (1, 2), 1, 2)
@case(0, STENCIL, (1, 1), (2, 0), 2, 0)
def stencil(a, b, n, m):
    for i, j in np.ndindex(n, m):
        b[i, j] = a[i, j + 3] * a[i + 2, j] + a[i + 1, j + 1] + a[i + 1, j + 2]


@case(0, """func.func private @kernel(%a: memref<?xf64>, %b: memref<?xf64>, %c: memref<?xf64>, %n: index) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      affine.for %k = 0 to %n {
        %x = affine.load %a[%i * 4 + %k] : memref<?xf64>
        %y = affine.load %b[%k * 4 + %j] : memref<?xf64>
        %0 = affine.load %c[%i * 4 + %j] : memref<?xf64>
        %1 = arith.mulf %x, %y : f64
        %2 = arith.addf %0, %1 : f64
        affine.store %2, %c[%i * 4 + %j] : memref<?xf64>
      }
    }
  }
  return
}""", (12,), (12,), (12,), 3)
def a_product_of_flat_matrices(a, b, c, n):
    a, b, c = (x.reshape(3, 4)[:, :3] for x in (a, b, c))
    c += a @ b


def check(loops, source, shapes, reference):
    check_kernel(source, shapes, reference)
    raised = succeeds("autodiff-opt", "--autodiff-raise", input=source.replace("CONSTANTS", CONSTANTS))
    assert raised.count("scf.for ") == loops and "memref.load" not in raised, raised


check_all(CASES, check)
