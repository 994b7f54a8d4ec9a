//===- Schur.cpp - Eigenvalues that one team computes ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Spectra.h"

#include "Kernel.h"
#include "autodiff/Kernel/Math/Functions.h"
#include "autodiff/Kernel/Math/Rotations.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::functions;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// Replaces `out` by the product of two square matrices, which may read it.
static void multiply(Batch &batch, const Array &out, ElementFn loadLeft,
                     const Array &right) {
  OpFoldResult n = out.shape[0];
  Array product = batch.allocate(out.shape, out.getElementType(),
                                 Scalar(batch.b, out.getElementType(), 0));
  batch.forEach({n, n, n}, [&](ValueRange at) {
    Scalar left = loadLeft({at[1], at[0]});
    batch.store(product, at.drop_front(),
                left * batch.load(right, {at[0], at[2]}), AtomicRMWKind::addf);
  });
  batch.forEach(out.shape, [&](ValueRange at) {
    batch.store(out, at, batch.load(product, at));
  });
  batch.release(product);
}

/// One step of the shifted QR algorithm on `t`, whose unitary factor goes into
/// `basis`.
static void stepSchur(Batch &batch, const Array &t, const Array &basis,
                      Scalar shift) {
  auto addToDiagonal = [&](Scalar term) {
    batch.forEach({t.shape[0]}, [&](ValueRange at) {
      batch.store(t, {at[0], at[0]}, batch.load(t, {at[0], at[0]}) + term);
    });
  };
  Array q = batch.allocate(t.shape, t.getElementType());
  addToDiagonal(-shift);
  factorQr(batch, t, t.shape[0], &q);
  multiply(
      batch, t,
      [&](ValueRange at) {
        return select(batch.isBelow(at[1], at[0]), 0, batch.load(t, at));
      },
      q);
  addToDiagonal(shift);
  multiply(
      batch, basis, [&](ValueRange at) { return batch.load(basis, at); }, q);
  batch.release(q);
}

static void normalizeColumns(Batch &batch, const Array &x) {
  Array squares = sumSquares(batch, x);
  batch.forEach(x.shape, [&](ValueRange at) {
    Scalar length = sqrt(batch.load(squares, at[1]));
    batch.store(x, at, divideByReal(batch.load(x, at), length));
  });
  batch.release(squares);
}

/// The eigenvectors of the upper triangle `t`, by back substitution.
static Array findTriangularVectors(Batch &batch, const Array &t) {
  ScalarBuilder &b = batch.b;
  OpFoldResult n = t.shape[0];
  Type type = t.getElementType();
  Array x = buildUnitMatrix(batch, n, type);
  batch.loop(n, [&](Value done) {
    Value i = (b.index(n) - 1 - done).getValue();
    Array sums = sumColumns(batch, t.shape, type, [&](ValueRange at) {
      Scalar left = batch.load(t, {i, at[0]});
      return select(~batch.isBelow(i, at[0]), 0, left * batch.load(x, at));
    });
    batch.forEach({n}, [&](ValueRange at) {
      when(b, batch.isBelow(i, at[0]), [&] {
        Scalar own = batch.load(t, {at[0], at[0]}),
               gap = own - batch.load(t, {i, i});
        gap =
            select(getPivotSize(gap) < getEpsilon(type), getEpsilon(type), gap);
        batch.store(x, {i, at[0]}, batch.load(sums, at) / gap);
      });
    });
    normalizeColumns(batch, x);
    batch.release(sums);
  });
  return x;
}

/// Makes `t`, whose largest entry is 1, triangular by unitary steps. Returns
/// its eigenvectors, or sets `failure`.
static Array decomposeSchur(Batch &batch, const Array &t,
                            const Array &failure) {
  constexpr int64_t kMostSteps = 100;
  ScalarBuilder &b = batch.b;
  Index n = b.index(t.shape[0]);
  Type type = t.getElementType(), realType = getRealType(batch, t);
  Scalar tolerance = Scalar(b, n.getValue()).to(b.getI64Type()).to(realType) *
                     getEpsilon(type);
  Array basis = buildUnitMatrix(batch, n, type);
  batch.loop(n - 1, [&](Value done) {
    Value last = (n - 1 - done).getValue(), before = (n - 2 - done).getValue();
    // The largest entry that keeps the row `last` from having converged.
    auto findResidue = [&] {
      return batch.reduce(AtomicRMWKind::maximumf, {n}, Scalar(b, realType, 0),
                          [&](ValueRange at) {
                            return select(
                                ~batch.isBelow(at[0], last), 0,
                                getPivotSize(batch.load(t, {last, at[0]})));
                          });
    };
    Array residue = batch.allocate({}, realType, findResidue());
    batch.loop(b.index(kMostSteps), [&](Value step) {
      Scalar size = batch.load(residue, {});
      when(b, size > tolerance, [&] {
        SmallVector<Scalar> block;
        for (Value row : {before, last})
          for (Value column : {before, last})
            block.push_back(batch.load(t, {row, column}));
        stepSchur(batch, t, basis,
                  getSchurShift(block[0], block[1], block[2], block[3], size,
                                {b, step}));
        batch.store(residue, {}, findResidue());
      });
    });
    when(b, ~(batch.load(residue, {}) <= tolerance),
         [&] { batch.store(failure, {}, Scalar(b, b.getI32Type(), 1)); });
    batch.release(residue);
    batch.forEach({n}, [&](ValueRange at) {
      when(b, batch.isBelow(at[0], last),
           [&] { batch.store(t, {last, at[0]}, Scalar(b, type, 0)); });
    });
  });
  Array x = findTriangularVectors(batch, t);
  multiply(
      batch, basis, [&](ValueRange at) { return batch.load(basis, at); }, x);
  batch.release(x);
  return basis;
}

/// The largest part of an entry of `a`, or 1 if all are 0.
static Scalar findScale(Batch &batch, const Array &a) {
  Scalar largest = batch.reduce(
      AtomicRMWKind::maximumf, a.shape,
      Scalar(batch.b, getRealType(batch, a), 0),
      [&](ValueRange at) { return getLargestPart(batch.load(a, at)); });
  return select(largest == 0, 1, largest);
}

/// Balances `t`, and multiplies `weights` by the factors of its columns.
static void balance(Batch &batch, const Array &t, const Array &weights) {
  ScalarBuilder &b = batch.b;
  Type realType = weights.getElementType(), i32 = b.getI32Type();
  Array hasMoved = batch.allocate({}, i32, Scalar(b, i32, 1));
  auto findSizes = [&](unsigned axis) {
    Array sizes =
        batch.allocate(weights.shape, realType, Scalar(b, realType, 0));
    batch.forEach(t.shape, [&](ValueRange at) {
      batch.store(sizes, at[axis], getLargestPart(batch.load(t, at)),
                  AtomicRMWKind::maximumf);
    });
    return sizes;
  };
  batch.loop(b.index(kMostBalancingSweeps), [&](Value) {
    when(b, batch.load(hasMoved, {}) != 0, [&] {
      batch.store(hasMoved, {}, Scalar(b, i32, 0));
      Array factors = findSizes(0), columns = findSizes(1);
      batch.forEach(weights.shape, [&](ValueRange at) {
        Scalar row = batch.load(factors, at),
               factor = getBalancingFactor(row, batch.load(columns, at));
        batch.store(factors, at, factor);
        batch.store(weights, at, factor * batch.load(weights, at));
        batch.store(hasMoved, {}, (factor != 1).to(i32), AtomicRMWKind::ori);
      });
      batch.forEach(t.shape, [&](ValueRange at) {
        Scalar row = batch.load(factors, at[0]),
               ratio = row / batch.load(factors, at[1]);
        batch.store(t, at, divideByReal(batch.load(t, at), ratio));
      });
      batch.release(factors);
      batch.release(columns);
    });
  });
  batch.release(hasMoved);
}

static Scalar areEigenvectors(Batch &batch, const Array &a, const Array &values,
                              const Array &vectors) {
  ScalarBuilder &b = batch.b;
  Scalar scale = findScale(batch, a);
  Array products = batch.allocate(a.shape, a.getElementType());
  multiply(
      batch, products,
      [&](ValueRange at) { return divideByReal(batch.load(a, at), scale); },
      vectors);
  Scalar error = batch.reduce(
      AtomicRMWKind::maximumf, a.shape, scale.constant(0), [&](ValueRange at) {
        Scalar value = divideByReal(batch.load(values, at[1]), scale),
               expected = value * batch.load(vectors, at);
        return getLargestPart(batch.load(products, at) - expected);
      });
  batch.release(products);
  Scalar n = Scalar(b, b.index(a.shape[0]).getValue())
                 .to(b.getI64Type())
                 .to(scale.getType());
  return error <= n * (kMostEigenRoundings * getEpsilon(scale.getType()));
}

/// The first attempt balances the matrix, without which a badly scaled one
/// would lose its eigenvalues.
void kernel::decomposeGeneral(Batch &batch, const Array &a, const Array &values,
                              const Array &vectors, const Array &failure) {
  ScalarBuilder &b = batch.b;
  Type realType = getRealType(batch, a), i32 = b.getI32Type();
  batch.store(failure, {}, Scalar(b, i32, 1));
  batch.loop(b.index(2), [&](Value attempt) {
    when(b, batch.load(failure, {}) != 0, [&] {
      batch.store(failure, {}, Scalar(b, i32, 0));
      Array t = batch.map(a.shape, a.getElementType(),
                          [&](ValueRange at) { return batch.load(a, at); });
      Array weights =
          batch.allocate(values.shape, realType, Scalar(b, realType, 1));
      Value isFirst = b.index(attempt).eq(0);
      when(b, isFirst, [&] { balance(batch, t, weights); });
      Scalar scale = findScale(batch, t), heaviest = findScale(batch, weights);
      batch.forEach(t.shape, [&](ValueRange at) {
        batch.store(t, at, divideByReal(batch.load(t, at), scale));
      });
      Array basis = decomposeSchur(batch, t, failure);
      batch.forEach(values.shape, [&](ValueRange at) {
        Scalar value = batch.load(t, {at[0], at[0]});
        batch.store(values, at, value * scale.to(value.getType()));
      });
      batch.forEach(t.shape, [&](ValueRange at) {
        Scalar weight =
            (batch.load(weights, at[0]) / heaviest).to(t.getElementType());
        batch.store(vectors, at, weight * batch.load(basis, at));
      });
      normalizeColumns(batch, vectors);
      Scalar isRuined = ~areEigenvectors(batch, a, values, vectors);
      when(b, isRuined & Scalar(b, isFirst),
           [&] { batch.store(failure, {}, Scalar(b, i32, 1)); });
      for (const Array &array : {t, weights, basis})
        batch.release(array);
    });
  });
}
