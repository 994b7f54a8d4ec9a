//===- FactorizationOps.cpp - Factorizations and solves -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These ops become calls to the runtime. The calls are pure, so CSE shares one
// factorization among ops on the same matrices, such as a solve and its
// gradient. For another back end, `ad-expand-library` then defines the calls in
// plain IR.
//
//===----------------------------------------------------------------------===//

#include "Matrices.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;
using Results = Lowering::Values;

namespace {
struct Lu {
  explicit Lu(const Matrices &a)
      : a(a), numPivots(a.b.index(a.rows).min(a.columns)) {
    Lowering &b = a.b;
    Results both = b.callLibrary(
        "autodiffRtLu",
        {getLibraryType(b, a.type), a.tensor, a.count(), a.rows, a.columns},
        {{a.shape, a.type}, {extend(a.batch, {numPivots}), b.getI32Type()}});
    packed = both[0];
    pivots = both[1];
  }

  /// Reduces `term(pivot)` over the pivots of each matrix. A pivot is negated
  /// if its row was swapped.
  Value reduce(AtomicRMWKind kind, Type type,
               function_ref<Scalar(Scalar)> term) const {
    Lowering &b = a.b;
    Value start = b.splat(a.batch, buildIdentity(b, b.getLoc(), kind, type));
    return b.update(
        start, extend(a.batch, {numPivots}), [&](ValueRange point, Value dest) {
          Scalar pivot = b.read(packed, extend(Indices(point), {point.back()}));
          Scalar stays = b.read(pivots, point) ==
                         Scalar(b, point.back()).to(b.getI32Type());
          b.store(kind, term(select(stays, pivot, -pivot)).to(type), dest,
                  point.drop_back());
        });
  }

  /// The product is in double precision, so that a partial product seldom
  /// overflows.
  Value getDeterminants() const {
    Type wide = a.b.getF64Type();
    return reduce(AtomicRMWKind::mulf,
                  isa<ComplexType>(a.type) ? ComplexType::get(wide) : wide,
                  [](Scalar pivot) { return pivot; });
  }

  const Matrices &a;
  Index numPivots;
  Value packed, pivots;
};
} // namespace

/// Calls the solver `name`. `form` is its last argument: the pivots of an LU
/// factorization, or whether a triangular matrix is lower.
static Value callSolve(StringRef name, const Matrices &a, Value factors,
                       const Matrices &right, bool adjoint, OpFoldResult form) {
  Lowering &b = a.b;
  Extents batch = b.broadcast(a.batch, right.batch);
  return b.callLibrary(name,
                       {getLibraryType(b, a.type), factors, a.getMembers(batch),
                        right.tensor, right.getMembers(batch),
                        product(b, batch), a.rows, right.columns,
                        b.index(adjoint), form},
                       {{extend(batch, {a.rows, right.columns}), a.type}})[0];
}

static Value narrow(Lowering &b, Value tensor) {
  return b.convert(tensor, b.getResultElementType());
}

static Value lowerCholesky(Lowering &b, CholeskyOp op) {
  Matrices a(b, op.getA());
  return narrow(b, b.callLibrary("autodiffRtCholesky",
                                 {getLibraryType(b, a.type), a.tensor,
                                  a.count(), a.rows, b.index(op.getUpper())},
                                 {{a.shape, a.type}})[0]);
}

static Value lowerCholeskyCotangent(Lowering &b, CholeskyCotangentOp op) {
  Matrices a(b, op.getFactor());
  return narrow(b, b.callLibrary("autodiffRtCholeskyCotangent",
                                 {getLibraryType(b, a.type), a.tensor,
                                  b.widen(op.getDfactor()), a.count(), a.rows,
                                  b.index(op.getUpper())},
                                 {{a.shape, a.type}})[0]);
}

static Value lowerTriangularSolve(Lowering &b, TriangularSolveOp op) {
  Matrices a(b, op.getA());
  return narrow(b, callSolve("autodiffRtTriangularSolve", a, a.tensor,
                             {b, op.getB()}, op.getAdjoint(),
                             b.index(op.getLower())));
}

static Value lowerSolve(Lowering &b, SolveOp op) {
  Matrices a(b, op.getA());
  Lu lu(a);
  return narrow(b, callSolve("autodiffRtLuSolve", a, lu.packed, {b, op.getB()},
                             op.getAdjoint(), lu.pivots));
}

static Results lowerLu(Lowering &b, LuOp op) {
  Matrices a(b, op.getA());
  Lu lu(a);
  return {narrow(b, lu.packed), lu.pivots};
}

static Value lowerDet(Lowering &b, DetOp op) {
  return narrow(b, Lu(Matrices(b, op.getA())).getDeterminants());
}

static Results lowerSlogdet(Lowering &b, SlogdetOp op) {
  Matrices a(b, op.getA());
  Lu lu(a);
  Type real = getElementTypeOrSelf(op.getLogarithm());
  Value logarithms = lu.reduce(AtomicRMWKind::addf, getComputeType(real),
                               [](Scalar pivot) { return log(abs(pivot)); });
  return {narrow(b, lu.reduce(AtomicRMWKind::mulf, a.type, sign)),
          b.convert(logarithms, real)};
}

/// The determinant times the inverse is accurate however near to singular the
/// matrix is (Stewart, "On the adjugate matrix"), unless either is out of
/// range.
static Value lowerCofactors(Lowering &b, CofactorsOp op) {
  Matrices a(b, op.getA());
  Lu lu(a);
  Value determinants = lu.getDeterminants();
  Value identity = b.map({a.rows, a.rows}, a.type, [&](ValueRange point) {
    return Scalar(b, b.index(point[0]).eq(point[1]));
  });
  Value inverses = callSolve("autodiffRtLuSolve", a, lu.packed, {b, identity},
                             /*adjoint=*/true, lu.pivots);
  auto getProduct = [&](ValueRange point) {
    Scalar determinant = b.read(determinants, point.drop_back(2));
    return determinant *
           conj(b.read(inverses, point)).to(determinant.getType());
  };
  Scalar isSafe = b.reduceAll(
      AtomicRMWKind::andi, b.getI1Type(), a.shape, [&](ValueRange point) {
        return isFinite(getProduct(point)) &
               (abs(b.read(determinants, point.drop_back(2))) > 0x1p-1000);
      });
  return narrow(b,
                b.branch(
                    isSafe,
                    [&] { return Results{b.map(a.shape, a.type, getProduct)}; },
                    [&] {
                      return b.callLibrary("autodiffRtCofactors",
                                           {getLibraryType(b, a.type), a.tensor,
                                            a.count(), a.rows},
                                           {{a.shape, a.type}});
                    })[0]);
}

/// For each row of `a`, the row that `pivots` have swapped into its place.
static Value buildRowOrder(const Matrices &a, Value pivots) {
  Lowering &b = a.b;
  Extents steps = b.getExtents(pivots);
  Value start =
      b.map(extend(a.batch, {a.rows}), b.getIndexType(),
            [&](ValueRange point) { return Scalar(b, point.back()); });
  return b.update(
      start, steps,
      [&](ValueRange point, Value dest) {
        Index pivot =
            b.index(Value(b.read(pivots, point).to(b.getIndexType())));
        b.check(Scalar(b, pivot.ge(0)) & Scalar(b, pivot.lt(a.rows)), "pivot ",
                pivot, " is out of range for ", a.rows, " rows");
        Indices other = extend(Indices(point.drop_back()), {pivot.getValue()});
        Value own = memref::LoadOp::create(b, dest, point);
        b.store(AtomicRMWKind::assign, memref::LoadOp::create(b, dest, other),
                dest, point);
        b.store(AtomicRMWKind::assign, own, dest, other);
      },
      /*ordered=*/std::ssize(a.batch));
}

static Value lowerLuPermutation(Lowering &b, LuPermutationOp op) {
  Matrices a(b, op.getPacked());
  Value order = buildRowOrder(a, op.getPivots());
  Extents shape = extend(a.batch, {a.rows});
  return b.update(b.empty(shape, b.getI64Type()), shape,
                  [&](ValueRange point, Value dest) {
                    Value origin = b.read(order, point);
                    b.store(AtomicRMWKind::assign,
                            Scalar(b, point.back()).to(b.getI64Type()), dest,
                            extend(Indices(point.drop_back()), {origin}));
                  });
}

static Results lowerLuUnpack(Lowering &b, LuUnpackOp op) {
  Matrices a(b, op.getPacked());
  Value order = buildRowOrder(a, op.getPivots());
  Type type = b.getResultElementType();
  auto getOffset = [&](ValueRange point) {
    return b.index(point.back()) - point.drop_back().back();
  };
  return {
      b.map(b.getResultShape(0), type,
            [&](ValueRange point) {
              Value origin = b.read(
                  order, extend(Indices(point.drop_back(2)), {point.back()}));
              return Scalar(b, b.index(origin).eq(point.drop_back().back()));
            }),
      b.map(b.getResultShape(1), type,
            [&](ValueRange point) {
              return select({b, getOffset(point).lt(0)},
                            b.read(op.getPacked(), point),
                            Scalar(b, getOffset(point).eq(0)).to(type));
            }),
      b.map(b.getResultShape(2), type, [&](ValueRange point) {
        return select({b, getOffset(point).lt(0)}, 0,
                      b.read(op.getPacked(), point));
      })};
}

/// Factors the augmented matrix `[a, b; sqrt(l2) I, 0]`.
static Results lowerQrReduce(Lowering &b, QrReduceOp op) {
  Matrices a(b, op.getA()), right(b, op.getB());
  Extents batch = b.broadcast(a.batch, right.batch);
  Index n = b.index(a.columns), height = n + a.rows, width = n + right.columns;
  auto shift = [](ValueRange point, Index columns) {
    return extend(Indices(point.drop_back()),
                  {(columns + point.back()).getValue()});
  };
  Value joined = b.splat(extend(batch, {height, width}), Scalar(b, a.type, 0));
  for (const Matrices *part : {&a, &right}) {
    Extents shape = extend(batch, {part->rows, part->columns});
    joined = b.update(joined, shape, [&](ValueRange point, Value dest) {
      b.store(AtomicRMWKind::assign,
              b.readBroadcast(part->tensor, point, shape), dest,
              shift(point, part == &a ? b.index(0) : n));
    });
  }
  joined =
      b.update(joined, extend(batch, {n}), [&](ValueRange point, Value dest) {
        b.store(AtomicRMWKind::assign,
                sqrt(b.read(op.getL2(), {}).widen()).to(a.type), dest,
                extend(shift(point, b.index(a.rows)), {point.back()}));
      });
  Value reduced = b.callLibrary(
      "autodiffRtQrReduce",
      {getLibraryType(b, a.type), joined, product(b, batch), height, width, n},
      {{extend(batch, {n, width}), a.type}})[0];
  Type type = b.getResultElementType();
  return {b.map(extend(batch, {n, n}), type,
                [&](ValueRange point) { return b.read(reduced, point); }),
          b.map(extend(batch, {n, right.columns}), type, [&](ValueRange point) {
            return b.read(reduced, shift(point, n));
          })};
}

static Value lowerTridiagonalSolve(Lowering &b, TridiagonalSolveOp op) {
  Matrices right(b, op.getB());
  Extents inputs = {getLibraryType(b, right.type)}, shape = b.getResultShape(),
          batch(shape.begin(), shape.end() - 2);
  for (Value diagonal : op->getOperands().drop_back())
    inputs.push_back(
        b.broadcastTo(b.widen(diagonal), extend(batch, {right.rows})));
  inputs.append({b.broadcastTo(right.tensor, shape), product(b, batch),
                 right.rows, right.columns});
  return narrow(b, b.callLibrary("autodiffRtTridiagonalSolve", inputs,
                                 {{shape, right.type}})[0]);
}

void addFactorizationOps(LoweringTable &table) {
  table.add(lowerCholesky);
  table.add(lowerCholeskyCotangent);
  table.add(lowerTriangularSolve);
  table.add(lowerSolve);
  table.add(lowerLu);
  table.add(lowerDet);
  table.add(lowerSlogdet);
  table.add(lowerCofactors);
  table.add(lowerLuPermutation);
  table.add(lowerLuUnpack);
  table.add(lowerQrReduce);
  table.add(lowerTridiagonalSolve);
}

} // namespace mlir::autodiff::lowering
