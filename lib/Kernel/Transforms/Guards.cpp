//===- Guards.cpp - Checks against undefined behaviour --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Transforms/Guards.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_GUARDVOLUMESPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static void guardDivision(Operation *op) {
  bool isSigned = isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
                      arith::FloorDivSIOp>(op);
  if (!isSigned && !isa<arith::DivUIOp, arith::RemUIOp, arith::CeilDivUIOp>(op))
    return;
  Value dividend = op->getOperand(0), divisor = op->getOperand(1);
  if (APInt known; matchPattern(divisor, m_ConstantInt(&known)) &&
                   known.isStrictlyPositive())
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Type type = divisor.getType(), element = getElementTypeOrSelf(type);
  unsigned bits = element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
  auto differs = [&](Value value, const APInt &from) -> Value {
    TypedAttr constant = builder.getIntegerAttr(element, from);
    if (auto vector = dyn_cast<VectorType>(type))
      constant = DenseElementsAttr::get(vector, constant);
    return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, value,
                                 arith::ConstantOp::create(builder, constant));
  };
  Value isDefined = differs(divisor, APInt::getZero(bits));
  if (isSigned)
    isDefined = arith::AndIOp::create(
        builder, isDefined,
        arith::OrIOp::create(
            builder, differs(divisor, APInt::getAllOnes(bits)),
            differs(dividend, APInt::getSignedMinValue(bits))));
  if (auto vector = dyn_cast<VectorType>(type); vector && vector.getRank() != 1)
    return;
  if (isa<VectorType>(type))
    isDefined = vector::ReductionOp::create(builder, vector::CombiningKind::AND,
                                            isDefined);
  CheckOp::create(builder, isDefined,
                  "an integer division is by zero, or overflows", ValueRange());
}

void kernel::guardDivisions(Operation *root) { root->walk(guardDivision); }

static void guardVolume(NestOp nest) {
  constexpr double mostPoints = 0x1p56;
  // A nest that accesses a different element in every iteration needs no check,
  // since the size of memory bounds its iteration count.
  auto hasAllLoops = [&](Access access) {
    return llvm::all_of(nest.getInductionVars(), [&](Value inductionVar) {
      return llvm::is_contained(access.getIndices(), inductionVar);
    });
  };
  if (nest.getNumLoops() < 2 || llvm::any_of(getAccesses(nest), hasAllLoops))
    return;

  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  auto constant = [&](double value) -> Value {
    return arith::ConstantOp::create(builder, builder.getF64FloatAttr(value));
  };
  Value points = constant(1);
  SmallVector<Value> extents;
  for (OpFoldResult extent : nest.getExtents()) {
    extents.push_back(Index(builder, extent).getValue());
    Value factor = builder.createOrFold<arith::SIToFPOp>(
        builder.getF64Type(), builder.createOrFold<arith::IndexCastOp>(
                                  builder.getI64Type(), extents.back()));
    points = builder.createOrFold<arith::MulFOp>(points, factor);
  }
  // The product is NaN if it overflows and then meets an extent of 0. Such a
  // nest is empty, so the unordered comparison lets it pass.
  Value fits = builder.createOrFold<arith::CmpFOp>(
      arith::CmpFPredicate::ULT, points, constant(mostPoints));
  SmallVector<StringRef> blanks(extents.size(), "{}");
  if (!matchPattern(fits, m_One()))
    CheckOp::create(builder, fits,
                    "a loop nest of shape [" + llvm::join(blanks, ", ") +
                        "] is too large",
                    extents);
}

namespace {
struct GuardVolumesPass
    : autodiff::impl::GuardVolumesPassBase<GuardVolumesPass> {
  void runOnOperation() override {
    llvm::for_each(getOutermostNests(getOperation()), guardVolume);
  }
};
} // namespace
