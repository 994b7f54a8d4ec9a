//===- ExpandLibrary.cpp - Defines the runtime's routines in IR -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Expansion.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/StringSwitch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_EXPANDLIBRARYPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;

Value Expansion::updateBox(Value tensor, const Extents &offsets,
                           const Extents &sizes, ElementFn element,
                           arith::AtomicRMWKind kind) {
  // Some back ends refuse even an empty slice that starts out of range.
  Extents starts = offsets;
  for (auto [start, size] : llvm::zip_equal(starts, sizes))
    start = index(0).where(index(size).eq(0), start);
  return update(tensor, sizes, [&](ValueRange point, Value dest) {
    Indices place;
    for (auto [position, offset] : llvm::zip_equal(point, starts))
      place.push_back((index(position) + offset).getValue());
    store(kind, element(place), dest, place);
  });
}

Value Expansion::reduceMembers(arith::AtomicRMWKind kind, Type type,
                               const Extents &loops, ElementFn element) {
  Value start = splat({loops[0]}, buildIdentity(*this, getLoc(), kind, type));
  return update(start, loops, [&](ValueRange point, Value dest) {
    store(kind, Scalar(*this, element(point)).to(type), dest, point[0]);
  });
}

Value Expansion::poison(Value matrices, const Extents &shape,
                        function_ref<Scalar(Value)> hasFailed) {
  return map(shape, getElementTypeOrSelf(matrices), [&](ValueRange point) {
    Scalar x = read(matrices, point), nan = real(x).constant(NAN);
    return select(hasFailed(point[0]),
                  x.isComplex() ? makeComplex(nan, nan) : nan, x);
  });
}

Value Expansion::findScales(Value matrices, const Extents &shape) {
  Type type = real(Scalar(*this, getElementTypeOrSelf(matrices), 0)).getType();
  Value largest = reduceMembers(
      arith::AtomicRMWKind::maximumf, type, shape,
      [&](ValueRange point) { return getLargestPart(read(matrices, point)); });
  return elementwise(largest, type, [](ArrayRef<Scalar> x) {
    return select(x[0] <= 0, 1, x[0]);
  });
}

Value Expansion::poisonUnlessFinite(Value matrices, const Extents &shape,
                                    Value scales) {
  return poison(matrices, shape,
                [&](Value member) { return ~isFinite(read(scales, member)); });
}

using DefineFn = Expansion::Values (*)(Expansion &);

static DefineFn findSparseSolver(StringRef callee) {
  return llvm::StringSwitch<DefineFn>(callee)
      .Case("autodiffRtSelectedInverse", expandSelectedInverse)
      .Case("autodiffRtSparseLogdet", expandSparseLogdet)
      .Case("autodiffRtSparseSolve", expandSparseSolve)
      .Default(nullptr);
}

static DefineFn findDefinition(StringRef callee) {
  return llvm::StringSwitch<DefineFn>(callee)
      .Case("autodiffRtCholesky", expandCholesky)
      .Case("autodiffRtCholeskyCotangent", expandCholeskyCotangent)
      .Case("autodiffRtCofactors", expandCofactors)
      .Case("autodiffRtEig", expandEig)
      .Case("autodiffRtEigh", expandEigh)
      .Case("autodiffRtFourier", expandFourier)
      .Case("autodiffRtLu", expandLu)
      .Case("autodiffRtLuSolve", expandLuSolve)
      .Case("autodiffRtProductColumns", expandProductColumns)
      .Case("autodiffRtProductIndptr", expandProductIndptr)
      .Case("autodiffRtQr", expandQr)
      .Case("autodiffRtQrReduce", expandQrReduce)
      .Case("autodiffRtRankPlaces", expandRankPlaces)
      .Case("autodiffRtSortRows", expandSortRows)
      .Case("autodiffRtSvd", expandSvd)
      .Case("autodiffRtTriangularSolve", expandTriangularSolve)
      .Case("autodiffRtTridiagonalSolve", expandTridiagonalSolve)
      .Default(nullptr);
}

static void expand(kernel::LibraryOp op, DefineFn define,
                   ConversionState &state) {
  if (!define || op.getNumResults() == 0)
    return;
  KnownExtents::Scope scope(state.known);
  Expansion b(op, state);
  for (auto [old, result] : llvm::zip_equal(op.getResults(), define(b))) {
    // The routine does not write this result.
    if (!result)
      result = b.empty(b.getExtents(old), getElementTypeOrSelf(old));
    Value shaped = b.reshape(result, b.getExtents(old));
    old.replaceAllUsesWith(
        b.createOrFold<tensor::CastOp>(old.getType(), shaped));
  }
  op.erase();
}

namespace {
struct ExpandLibrary : autodiff::impl::ExpandLibraryPassBase<ExpandLibrary> {
  using Base::Base;

  void runOnOperation() override {
    ConversionState state(getOperation(), KeptContractions::All);
    getOperation()->walk([&](kernel::LibraryOp op) {
      DefineFn define =
          keepSparseSolvers ? nullptr : findSparseSolver(op.getCallee());
      if (define)
        emitRemark(op.getLoc())
            << "this factors a dense copy of the sparse matrix; the option "
               "runtime-calls avoids that";
      expand(op, define, state);
    });
    getOperation()->walk([&](kernel::LibraryOp op) {
      expand(op, findDefinition(op.getCallee()), state);
    });
  }
};
} // namespace
