//===- SpectralOps.cpp - Eigenvalues, SVD and QR as calls -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Matrices.h"
#include "autodiff/IR/Inference.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff::lowering {

/// Calls the routine `name` for the op's results. `sizes` follow the count in
/// its arguments. The results at the positions `vectors` are not computed
/// unless one of them is used.
static Lowering::Values callDecomposition(Lowering &b, StringRef name,
                                          const Extents &sizes,
                                          ArrayRef<unsigned> vectors) {
  Operation *op = b.getOp();
  Matrices a(b, op->getOperand(0));
  bool hasVectors = llvm::any_of(
      vectors, [&](unsigned i) { return !op->getResult(i).use_empty(); });
  auto isSkipped = [&](unsigned i) {
    return !hasVectors && llvm::is_contained(vectors, i);
  };
  Extents inputs = {getLibraryType(b, a.type), a.tensor, a.count()};
  inputs.append(sizes);
  if (!vectors.empty())
    inputs.push_back(b.index(hasVectors));
  SmallVector<std::pair<Extents, Type>> wanted;
  for (auto [i, result] : llvm::enumerate(op->getResults()))
    wanted.push_back({isSkipped(i) ? Extents{b.index(0)} : b.getResultShape(i),
                      getComputeType(getElementTypeOrSelf(result))});
  Lowering::Values results = b.callLibrary(name, inputs, wanted);
  for (auto [i, result] : llvm::enumerate(results)) {
    Type type = getElementTypeOrSelf(op->getResult(i));
    result = isSkipped(i) ? b.empty(b.getResultShape(i), type)
                          : b.convert(result, type);
  }
  return results;
}

/// Turns each complex column of `vectors` so that its anchor is real and
/// positive, and each row of `rows`, if there are any, the other way.
static void anchorPhases(Lowering &b, Value &vectors, Value *rows = nullptr) {
  Type type = getElementTypeOrSelf(vectors), real = getRealType(type);
  if (type == real)
    return;
  Extents shape = b.getExtents(vectors), columns = shape;
  columns.erase(columns.end() - 2);
  auto getColumn = [](ValueRange point) {
    return extend(Indices(point.drop_back(2)), {point.back()});
  };
  auto getSquare = [&](ValueRange point) {
    Scalar z = b.read(vectors, point);
    return autodiff::real(z * conj(z));
  };
  Value largest = b.update(b.splat(columns, Scalar(b, real, 0)), shape,
                           [&](ValueRange point, Value dest) {
                             b.store(arith::AtomicRMWKind::maximumf,
                                     getSquare(point), dest, getColumn(point));
                           });
  Scalar last =
      Scalar(b, (b.index(shape.end()[-2]) - 1).getValue()).to(b.getI64Type());
  Value anchors = b.update(
      b.splat(columns, last), shape, [&](ValueRange point, Value dest) {
        Scalar bar = b.read(largest, getColumn(point)) *
                     (EighOp::kAnchorShare * EighOp::kAnchorShare);
        Scalar row = Scalar(b, point.drop_back().back()).to(b.getI64Type());
        b.store(arith::AtomicRMWKind::mins,
                select(getSquare(point) < bar, last, row), dest,
                getColumn(point));
      });
  auto getAnchor = [&](ValueRange column) -> Value {
    return b.read(anchors, column).to(b.getIndexType());
  };
  Value phases = b.map(columns, type, [&](ValueRange column) {
    return functions::sign(
        b.read(vectors, extend(Indices(column.drop_back()),
                               {getAnchor(column), column.back()})));
  });
  vectors = b.map(shape, type, [&](ValueRange point) {
    Scalar z = b.read(vectors, point);
    z = z * conj(b.read(phases, getColumn(point)));
    return select(
        {b, b.index(getAnchor(getColumn(point))).eq(point.drop_back().back())},
        autodiff::real(z).to(type), z);
  });
  if (rows)
    *rows = b.map(b.getExtents(*rows), type, [&](ValueRange point) {
      Scalar z = b.read(*rows, point);
      return z * b.read(phases, point.drop_back());
    });
}

static Extents getMatrixShape(Lowering &b, Value a) {
  Extents shape = b.getExtents(a);
  return {shape.end() - 2, shape.end()};
}

static Lowering::Values lowerEigh(Lowering &b, EighOp op) {
  Lowering::Values results = callDecomposition(
      b, "autodiffRtEigh", {b.getExtents(op.getA()).back()}, /*vectors=*/{1});
  anchorPhases(b, results[1]);
  return results;
}

/// The vectors are always computed, since the order of the values might
/// otherwise differ between the op and a copy that a gradient runs.
static Lowering::Values lowerEig(Lowering &b, EigOp op) {
  Lowering::Values results = callDecomposition(
      b, "autodiffRtEig", {b.getExtents(op.getA()).back()}, /*vectors=*/{});
  anchorPhases(b, results[1]);
  return results;
}

static Lowering::Values lowerSvd(Lowering &b, SvdOp op) {
  Lowering::Values results = callDecomposition(
      b, "autodiffRtSvd", getMatrixShape(b, op.getA()), /*vectors=*/{0, 2});
  anchorPhases(b, results[0], &results[2]);
  return results;
}

static Lowering::Values lowerQr(Lowering &b, QrOp op) {
  return callDecomposition(b, "autodiffRtQr", getMatrixShape(b, op.getA()),
                           /*vectors=*/{0});
}

void addSpectralOps(LoweringTable &table) {
  table.add(lowerEig);
  table.add(lowerEigh);
  table.add(lowerQr);
  table.add(lowerSvd);
}

} // namespace mlir::autodiff::lowering
