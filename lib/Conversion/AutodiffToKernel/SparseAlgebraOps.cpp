//===- SparseAlgebraOps.cpp - Sparse solvers and sparse products ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sparse.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff::lowering {

//===----------------------------------------------------------------------===//
// Direct solvers
//===----------------------------------------------------------------------===//

namespace {
/// A square matrix as the runtime's solvers take it: CSR, in double precision.
/// The arrays of a matrix that is stored by columns give its adjoint.
struct SolverMatrix {
  SolverMatrix(Lowering &b, Value matrix)
      : a(b, matrix), isAdjoint(a.format.axes.front() != 0),
        type(b.getF64Type()) {
    if (isa<ComplexType>(getElementTypeOrSelf(matrix)))
      type = ComplexType::get(type);
  }

  /// Converts values between the two forms, in either direction.
  Value convert(Value values, Type to) const {
    values = a.b.convert(values, to);
    if (!isAdjoint || !isa<ComplexType>(to))
      return values;
    return a.b.elementwise(values, to,
                           [](ArrayRef<Scalar> z) { return conj(z[0]); });
  }

  Value call(StringRef name, const Extents &more, const Extents &shape,
             Type resultType) const {
    Extents inputs = {getLibraryType(a.b, type), a.getIndptr(), a.stored.back(),
                      convert(a.values, type), a.shape[0]};
    inputs.append(more);
    return a.b.callLibrary(name, inputs, {{shape, resultType}})[0];
  }

  Sparse a;
  bool isAdjoint;
  Type type;
};
} // namespace

static Value lowerSparseSolve(Lowering &b, SparseSolveOp op) {
  SolverMatrix a(b, op.getA());
  Extents shape = b.getResultShape();
  return b.convert(
      a.call("autodiffRtSparseSolve",
             {b.convert(op.getB(), a.type),
              product(b, ArrayRef(shape).drop_front()),
              b.index(!op.getDefinite() && op.getAdjoint() != a.isAdjoint),
              b.index(op.getDefinite())},
             shape, a.type),
      b.getResultElementType());
}

static Value lowerSparseLogdet(Lowering &b, SparseLogdetOp op) {
  return b.convert(SolverMatrix(b, op.getA())
                       .call("autodiffRtSparseLogdet", {}, {}, b.getF64Type()),
                   b.getResultElementType());
}

static Value lowerSelectedInverse(Lowering &b, SelectedInverseOp op) {
  SolverMatrix matrix(b, op.getA());
  Sparse result = matrix.a;
  result.values =
      matrix.convert(matrix.call("autodiffRtSelectedInverse", {},
                                 result.getValuesShape(), matrix.type),
                     b.getResultElementType());
  return result.pack(op.getType());
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static Value lowerProductPattern(Lowering &b, ProductPatternOp op) {
  Sparse left(b, op.getA()), right(b, op.getB()),
      result(b, op.getType(), b.getResultShape());
  Extents inputs = {left.stored[0], left.stored[1], right.stored[0],
                    right.stored[1]};
  inputs.append(result.shape);
  Index numRows = b.index(result.shape[0]);
  Value indptr = b.callLibrary("autodiffRtProductIndptr", inputs,
                               {{{numRows + 1}, b.getI64Type()}})[0];
  inputs.push_back(indptr);
  Index count = readIndex(b, indptr, numRows);
  result.stored = {indptr, b.callLibrary("autodiffRtProductColumns", inputs,
                                         {{{count}, b.getI64Type()}})[0]};
  result.values = b.splat({count}, Scalar(b, b.getResultElementType(), 0));
  return result.pack(op.getType());
}

/// A product and its two gradients have the same terms, which join entries at
/// `(i, j)`, `(j, k)` and `(i, k)`. They differ only in which of the three they
/// add to. The first two are enumerated, and the third is searched for.
static Value lowerSampledProduct(Lowering &b, SampledProductOp op) {
  Sparse like(b, op.getLike()), first(b, op.getA()), second(b, op.getB());
  bool adjointA = op.getAdjointA(), adjointB = op.getAdjointB();
  const Sparse &left = adjointB ? like : first,
               &right = adjointA ? like : second,
               &whole = adjointA   ? second
                        : adjointB ? first
                                   : like;
  Type type = getComputeType(b.getResultElementType());
  auto getColumn = [&](const Sparse &matrix, Index entry) {
    return readIndex(b, matrix.getCoordinates(1), entry);
  };
  auto addTerm = [&](Value dest, Value ij, Value jk, Value ik) {
    Scalar x = b.read(first.values, adjointB ? ik : ij).widen(),
           y = b.read(second.values, adjointA ? ik : jk).widen();
    auto store = kernel::StoreOp::create(
        b, getAddKind(type),
        adjointA ? conj(x) * y : x * (adjointB ? conj(y) : y), dest,
        adjointA   ? jk
        : adjointB ? ij
                   : ik);
    if (!adjointA)
      store->setDiscardableAttr(kernel::kExclusiveAttrName, b.getUnitAttr());
  };
  auto addRow = [&](ValueRange i, Value dest) {
    Index begin = readIndex(b, whole.getIndptr(), b.index(i[0])),
          end = readIndex(b, whole.getIndptr(), b.index(i[0]) + 1);
    forEachInRow(b, left.getIndptr(), i[0], {}, [&](Value ij, ValueRange) {
      Value j = getColumn(left, b.index(ij)).getValue();
      forEachInRow(b, right.getIndptr(), j, {}, [&](Value jk, ValueRange) {
        Index k = getColumn(right, b.index(jk));
        Index ik = findFirst(b, begin, end, [&](Index entry) {
          return getColumn(whole, entry).lt(k);
        });
        Scalar isStored =
            Scalar(b, ik.lt(end)) &
            Scalar(b, getColumn(whole, ik.min(end - 1).max(0)).eq(k));
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToStart(
            scf::IfOp::create(b, isStored, /*withElseRegion=*/false)
                .thenBlock());
        addTerm(dest, ij, jk, ik.getValue());
      });
    });
  };
  Index numRows =
      b.index(left.shape[0]).where(b.index(whole.getNumEntries()).gt(0), 0);
  Value sums = b.update(b.splat(like.getValuesShape(), Scalar(b, type, 0)),
                        {numRows}, addRow);
  like.values = b.convert(sums, b.getResultElementType());
  return like.pack(op.getType());
}

void addSparseAlgebraOps(LoweringTable &table) {
  table.add(lowerProductPattern);
  table.add(lowerSampledProduct);
  table.add(lowerSelectedInverse);
  table.add(lowerSparseLogdet);
  table.add(lowerSparseSolve);
}

} // namespace mlir::autodiff::lowering
