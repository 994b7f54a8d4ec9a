//===- Factorizations.cpp - Cholesky, LU and their solves -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each routine prepares its matrices, factors or solves them in place, and
// writes its result. For a few large matrices the middle step is a call of
// cuSOLVER or cuBLAS. Otherwise all steps run in one kernel, with a team for
// each matrix.
//
//===----------------------------------------------------------------------===//

#include "Batch.h"
#include "Kernel.h"
#include "Launches.h"
#include "autodiff/Kernel/Math/Rotations.h"
#include "autodiff/Runtime/Device.h"
#include "autodiff/Target/Host/Transfers.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;
using functions::getPivotSize;

static Scalar halve(Scalar x) {
  return x.isComplex() ? makeComplex(real(x) * 0.5, imag(x) * 0.5) : x * 0.5;
}

namespace {
/// The arguments of one routine of Runtime/Library.h, and the algorithms on
/// them.
class Factorizer {
public:
  explicit Factorizer(LibraryOp op)
      : b(op.getLoc(), op), op(op), inputs(getAsOpFoldResult(op.getInputs())),
        type(getElementTypeOrSelf(op.getOutputs()[0])) {}

  void cholesky();
  void choleskyCotangent();
  void lu();
  void solve(bool hasPivots);

private:
  Array view(OpFoldResult buffer, const Extents &shape,
             OpFoldResult members = {});
  void build(OpFoldResult rows, OpFoldResult columns, bool splitsColumns,
             function_ref<void(Batch &, Value column)> buildSteps);
  void call(StringRef name, ArrayRef<OpFoldResult> arguments);
  Scalar zero() { return {b, type, 0}; }

  void factorCholesky(Batch &batch, const Array &u, const Array &failure);
  void factorLu(Batch &batch, const Array &w, const Array &pivots);
  void substitute(Batch &batch, const Array &t, const Array &x, bool adjoint,
                  bool lower, bool isUnit);
  Array findZeroOnDiagonal(Batch &batch, const Array &t);
  Array findRowOrder(Batch &batch, const Array &pivots);

  ScalarBuilder b;
  LibraryOp op;
  Extents inputs;
  Type type;
  OpFoldResult count;
};
} // namespace

//===----------------------------------------------------------------------===//
// Helpers
//===----------------------------------------------------------------------===//

Array Factorizer::view(OpFoldResult buffer, const Extents &shape,
                       OpFoldResult members) {
  Array array = viewBatch(b, cast<Value>(buffer), count, shape);
  if (members)
    array.members = buildView(b, b.getLoc(), cast<Value>(members), count);
  return array;
}

/// Builds the steps in their fused form, and in the form for the libraries too
/// unless the matrices are known to be small. With `splitsColumns`, the fused
/// form runs for each column by itself.
void Factorizer::build(OpFoldResult rows, OpFoldResult columns,
                       bool splitsColumns,
                       function_ref<void(Batch &, Value column)> buildSteps) {
  if (getConstantIntValue(rows).value_or(INT64_MAX) >=
      AUTODIFF_MIN_SOLVER_ROWS) {
    scf::IfOp branch = buildLibraryBranch(b, [&](Value isUsable) {
      callRuntime(b, "autodiffRtDeviceHasSolvers",
                  {b.index(count).getValue(), b.index(rows).getValue(),
                   b.index(columns).getValue(), isUsable});
    });
    b.setInsertionPoint(branch.thenYield());
    {
      Batch batch(b, count);
      buildSteps(batch, /*column=*/nullptr);
    }
    b.setInsertionPoint(branch.elseYield());
  }
  Extents loops = {count};
  if (splitsColumns)
    loops.push_back(columns);
  buildNest(b, b.getLoc(), loops, /*inits=*/{},
            [&](ValueRange point, ValueRange) {
              Batch batch(b, count, point.front());
              buildSteps(batch, splitsColumns ? point.back() : nullptr);
            });
}

void Factorizer::call(StringRef name, ArrayRef<OpFoldResult> arguments) {
  SmallVector<Value> values = {op.getInputs().front()};
  for (OpFoldResult argument : arguments)
    values.push_back(isa<Value>(argument) ? cast<Value>(argument)
                                          : b.index(argument).getValue());
  callRuntime(b, name, values);
}

Array Factorizer::findZeroOnDiagonal(Batch &batch, const Array &t) {
  Type i32 = b.getI32Type();
  Array found = batch.allocate({}, i32, Scalar(b, i32, 0));
  batch.forEach({t.shape[0]}, [&](ValueRange at) {
    batch.store(found, {},
                (getPivotSize(batch.load(t, {at[0], at[0]})) == 0).to(i32),
                AtomicRMWKind::ori);
  });
  return found;
}

/// For each row, the row that the swaps move into its place. Each follows the
/// swaps backwards by itself.
Array Factorizer::findRowOrder(Batch &batch, const Array &pivots) {
  Index n = b.index(pivots.shape[0]);
  return batch.map(pivots.shape, b.getI32Type(), [&](ValueRange at) {
    auto undo = [&](Index step, ValueRange carried) -> SmallVector<Value> {
      Index j = n - 1 - step, row = b.index(carried[0]);
      Index pivot =
          b.index(Value(batch.load(pivots, j.getValue()).to(b.getIndexType())));
      return {pivot.where(row.eq(j), j.where(row.eq(pivot), row)).getValue()};
    };
    return Scalar(b, batch.loop(n, at, undo)[0]).to(b.getI32Type());
  });
}

//===----------------------------------------------------------------------===//
// The steps that a library may take
//===----------------------------------------------------------------------===//

/// A matrix that is not positive definite ends in a NaN, or sets `failure`.
void Factorizer::factorCholesky(Batch &batch, const Array &u,
                                const Array &failure) {
  OpFoldResult n = u.shape[0];
  if (!batch.isFused)
    return call("autodiffRtDeviceCholesky",
                {u.buffer, count, n, failure.buffer});
  batch.loop(n, [&](Value j) {
    Scalar square = real(batch.load(u, {j, j}));
    Scalar root =
        replaceByNaN(~(square > 0), square).apply<math::SqrtOp>().to(type);
    batch.forEach({n}, [&](ValueRange at) {
      when(b, ~batch.isBelow(at[0], j), [&] {
        Scalar entry = batch.load(u, {j, at[0]}) / root;
        batch.store(u, {j, at[0]},
                    select(batch.isBelow(j, at[0]), entry, root));
      });
    });
    batch.forEach(u.shape, [&](ValueRange at) {
      when(b, batch.isBelow(j, at[0]) & ~batch.isBelow(at[1], at[0]), [&] {
        Scalar left = conj(batch.load(u, {j, at[0]}));
        Scalar term = left * batch.load(u, {j, at[1]});
        batch.store(u, at, batch.load(u, at) - term);
      });
    });
  });
}

/// Pivots count from 1, as LAPACK's do.
void Factorizer::factorLu(Batch &batch, const Array &w, const Array &pivots) {
  OpFoldResult m = w.shape[0], n = w.shape[1];
  if (!batch.isFused)
    return call("autodiffRtDeviceLu", {w.buffer, count, m, n, pivots.buffer});
  batch.loop(pivots.shape[0], [&](Value j) {
    auto search = [&](AtomicRMWKind kind, Scalar start,
                      function_ref<Scalar(Scalar size, Value row)> getTerm) {
      return batch.reduce(kind, {m}, start, [&](ValueRange at) {
        Scalar term = getTerm(getPivotSize(batch.load(w, {at[0], j})), at[0]);
        return select(batch.isBelow(at[0], j), start, term);
      });
    };
    Scalar none(b, b.index(m).getValue());
    Scalar largest = search(AtomicRMWKind::maxnumf, real(zero()),
                            [](Scalar size, Value) { return size; });
    Scalar pivot =
        search(AtomicRMWKind::mins, none, [&](Scalar size, Value row) {
          return select(size == largest, Scalar(b, row), none);
        });
    pivot = select(pivot == none, Scalar(b, j), pivot);
    batch.store(pivots, j, pivot.to(b.getI32Type()) + 1);
    batch.forEach({n}, [&](ValueRange at) {
      Scalar top = batch.load(w, {j, at[0]});
      batch.store(w, {j, at[0]}, batch.load(w, {pivot, at[0]}));
      batch.store(w, {pivot, at[0]}, top);
    });
    batch.forEach({m}, [&](ValueRange at) {
      when(b, batch.isBelow(j, at[0]) & (largest != 0), [&] {
        Scalar entry = batch.load(w, {at[0], j});
        batch.store(w, {at[0], j}, entry / batch.load(w, {j, j}));
      });
    });
    batch.forEach(w.shape, [&](ValueRange at) {
      when(b, batch.isBelow(j, at[0]) & batch.isBelow(j, at[1]), [&] {
        Scalar left = batch.load(w, {at[0], j});
        Scalar term = left * batch.load(w, {j, at[1]});
        batch.store(w, at, batch.load(w, at) - term);
      });
    });
  });
}

/// Solves in place with a triangle of `t`, or with the adjoint of one.
void Factorizer::substitute(Batch &batch, const Array &t, const Array &x,
                            bool adjoint, bool lower, bool isUnit) {
  OpFoldResult n = x.shape[0];
  if (!batch.isFused)
    return call("autodiffRtDeviceTriangularSolve",
                {t.buffer, x.buffer, count, n, x.shape[1], b.index(adjoint),
                 b.index(lower), b.index(isUnit)});
  bool goesDown = lower != adjoint;
  auto getEntry = [&](Value i, Value j) {
    return adjoint ? conj(batch.load(t, {j, i})) : batch.load(t, {i, j});
  };
  batch.loop(n, [&](Value step) {
    Value j = goesDown ? step : (b.index(n) - 1 - step).getValue();
    if (!isUnit)
      batch.forEach({x.shape[1]}, [&](ValueRange at) {
        Scalar entry = batch.load(x, {j, at[0]});
        batch.store(x, {j, at[0]}, entry / getEntry(j, j));
      });
    batch.forEach(x.shape, [&](ValueRange at) {
      when(b, goesDown ? batch.isBelow(j, at[0]) : batch.isBelow(at[0], j),
           [&] {
             Scalar left = getEntry(at[0], j);
             Scalar term = left * batch.load(x, {j, at[1]});
             batch.store(x, at, batch.load(x, at) - term);
           });
    });
  });
}

//===----------------------------------------------------------------------===//
// Routines
//===----------------------------------------------------------------------===//

void Factorizer::cholesky() {
  count = inputs[2];
  OpFoldResult n = inputs[3];
  bool upper = isOneInteger(inputs[4]);
  Array a = view(inputs[1], {n, n}), out = view(op.getOutputs()[0], {n, n});
  build(n, n, /*splitsColumns=*/false, [&](Batch &batch, Value) {
    Array u = batch.map(a.shape, type, [&](ValueRange at) {
      Scalar own = halve(batch.load(a, at));
      return own + halve(conj(batch.load(a, {at[1], at[0]})));
    });
    Array failure =
        batch.allocate({}, b.getI32Type(), Scalar(b, b.getI32Type(), 0));
    factorCholesky(batch, u, failure);
    batch.forEach(a.shape, [&](ValueRange at) {
      Value row = at[!upper], column = at[upper],
            last = (b.index(n) - 1).getValue();
      Scalar entry = batch.load(u, {row, column});
      entry =
          select(batch.isBelow(column, row), 0, upper ? entry : conj(entry));
      Scalar hasFailed = ~(real(batch.load(u, {last, last})) > 0);
      hasFailed = hasFailed | (batch.load(failure, {}) != 0);
      batch.store(out, at, replaceByNaN(hasFailed, entry));
    });
  });
}

/// With `p` the Hermitian matrix whose lower triangle is that of `l^H dl / 2`,
/// the result is `l^-H p l^-1` (Murray, "Differentiation of the Cholesky
/// decomposition").
void Factorizer::choleskyCotangent() {
  count = inputs[3];
  OpFoldResult n = inputs[4];
  bool upper = isOneInteger(inputs[5]);
  Extents square = {n, n};
  Array factor = view(inputs[1], square), dfactor = view(inputs[2], square),
        out = view(op.getOutputs()[0], square);
  build(n, n, /*splitsColumns=*/false, [&](Batch &batch, Value) {
    auto loadAdjoint = [&](const Array &x, ValueRange at) {
      return conj(batch.load(x, {at[1], at[0]}));
    };
    auto getLower = [&](const Array &x) {
      return batch.map(square, type, [&](ValueRange at) {
        Scalar entry = upper ? loadAdjoint(x, at) : batch.load(x, at);
        return select(batch.isBelow(at[0], at[1]), 0, entry);
      });
    };
    Array l = getLower(factor), dl = getLower(dfactor);
    Array product = batch.allocate(square, type, zero());
    if (batch.isFused || isa<ComplexType>(type)) {
      batch.forEach({n, n, n}, [&](ValueRange at) {
        Scalar left = conj(batch.load(l, {at[0], at[1]}));
        batch.store(product, at.drop_front(),
                    left * batch.load(dl, {at[0], at[2]}), AtomicRMWKind::addf);
      });
    } else {
      auto select = [&](ArrayRef<unsigned> loops) {
        return AffineMap::getMultiDimMapWithTargets(4, loops, b.getContext());
      };
      linalg::ContractOp::create(
          b, ValueRange{l.buffer, dl.buffer}, product.buffer,
          b.getAffineMapArrayAttr(
              {select({0, 3, 1}), select({0, 3, 2}), select({0, 1, 2})}));
    }
    Array x = batch.map(square, type, [&](ValueRange at) {
      Scalar own = batch.load(product, at);
      own = select(batch.isBelow(at[1], at[0]), own, real(own).to(type));
      return halve(
          select(batch.isBelow(at[0], at[1]), loadAdjoint(product, at), own));
    });
    substitute(batch, l, x, /*adjoint=*/true, /*lower=*/true, /*isUnit=*/false);
    Array y = batch.map(square, type,
                        [&](ValueRange at) { return loadAdjoint(x, at); });
    substitute(batch, l, y, /*adjoint=*/true, /*lower=*/true, /*isUnit=*/false);
    Array isSingular = findZeroOnDiagonal(batch, l);
    batch.forEach(square, [&](ValueRange at) {
      Scalar own = halve(batch.load(y, at));
      own = own + halve(loadAdjoint(y, at));
      batch.store(out, at, replaceByNaN(batch.load(isSingular, {}) != 0, own));
    });
  });
}

void Factorizer::lu() {
  count = inputs[2];
  OpFoldResult m = inputs[3], n = inputs[4];
  Array a = view(inputs[1], {m, n}), packed = view(op.getOutputs()[0], {m, n}),
        pivots = view(op.getOutputs()[1], {b.index(m).min(n)});
  build(m, n, /*splitsColumns=*/false, [&](Batch &batch, Value) {
    // The library's matrices are in column-major order.
    Array w = batch.allocate(batch.isFused ? a.shape : Extents{n, m}, type);
    w.shape = a.shape;
    w.isTransposed = !batch.isFused;
    batch.forEach(
        a.shape, [&](ValueRange at) { batch.store(w, at, batch.load(a, at)); });
    Array chosen = batch.allocate(pivots.shape, b.getI32Type());
    factorLu(batch, w, chosen);
    batch.forEach(a.shape, [&](ValueRange at) {
      batch.store(packed, at, batch.load(w, at));
    });
    batch.forEach(pivots.shape, [&](ValueRange at) {
      batch.store(pivots, at, batch.load(chosen, at) - 1);
    });
  });
}

void Factorizer::solve(bool hasPivots) {
  count = inputs[5];
  OpFoldResult n = inputs[6], k = inputs[7];
  bool adjoint = isOneInteger(inputs[8]);
  Array a = view(inputs[1], {n, n}, inputs[2]),
        right = view(inputs[3], {n, k}, inputs[4]),
        out = view(op.getOutputs()[0], {n, k});
  Array pivots = hasPivots ? view(inputs[9], {n}, inputs[2]) : Array();
  build(n, k, /*splitsColumns=*/true, [&](Batch &batch, Value column) {
    // The library cannot follow `members`.
    Array t = a;
    if (!batch.isFused)
      t = batch.map(a.shape, type,
                    [&](ValueRange at) { return batch.load(a, at); });
    Array order = hasPivots ? findRowOrder(batch, pivots) : Array();
    auto locate = [&](ValueRange at, bool isSwapped) -> SmallVector<Value> {
      Value row = at[0];
      if (isSwapped)
        row = batch.load(order, row).to(b.getIndexType());
      return {row, column ? column : at[1]};
    };
    Array x = batch.map({n, column ? b.index(1) : k}, type, [&](ValueRange at) {
      return batch.load(right, locate(at, hasPivots && !adjoint));
    });
    if (hasPivots)
      for (bool lower : {!adjoint, adjoint})
        substitute(batch, t, x, adjoint, lower, /*isUnit=*/lower);
    else
      substitute(batch, t, x, adjoint, isOneInteger(inputs[9]),
                 /*isUnit=*/false);
    Array isSingular = findZeroOnDiagonal(batch, t);
    batch.forEach(x.shape, [&](ValueRange at) {
      Scalar entry = batch.load(x, at);
      entry = replaceByNaN(batch.load(isSingular, {}) != 0, entry);
      batch.store(out, locate(at, hasPivots && adjoint), entry);
    });
  });
}

LogicalResult kernel::lowerFactorization(LibraryOp op) {
  StringRef name = op.getCallee();
  if (name == "autodiffRtCholesky")
    Factorizer(op).cholesky();
  else if (name == "autodiffRtCholeskyCotangent")
    Factorizer(op).choleskyCotangent();
  else if (name == "autodiffRtLu")
    Factorizer(op).lu();
  else if (name == "autodiffRtLuSolve" || name == "autodiffRtTriangularSolve")
    Factorizer(op).solve(/*hasPivots=*/name == "autodiffRtLuSolve");
  else
    return failure();
  op.erase();
  return success();
}
