//===- Contractions.cpp - Nests that the GEMM runs ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/Host/Contractions.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Fills.h"
#include "autodiff/Support/Index.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Builds the value that `value` has when the induction variables of `nest` are
/// replaced as `point` says.
static Value evaluate(OpBuilder &builder, NestOp nest, Value value,
                      IRMapping &point) {
  if (point.contains(value) || isDefinedOutside(nest, value))
    return point.lookupOrDefault(value);
  Operation *op = value.getDefiningOp();
  for (Value operand : op->getOperands())
    evaluate(builder, nest, operand, point);
  Operation *copy = builder.clone(*op, point);
  SmallVector<Value> folded;
  if (succeeded(builder.tryFold(copy, folded)) && !folded.empty()) {
    point.map(op->getResults(), folded);
    copy->erase();
  }
  return point.lookup(value);
}

FailureOr<ContractOp> kernel::lowerContraction(NestOp nest) {
  std::optional<Contraction> contraction = matchContraction(nest);
  if (!contraction)
    return failure();
  const Access operands[] = {contraction->a, contraction->b, contraction->c};
  auto alloc = contraction->c.getBase().getDefiningOp<AllocOp>();
  bool startsAtZero = isFilledFor(alloc, nest) &&
                      matchPattern(alloc.getFill(), m_PosZeroFloat());

  // The indices are linear, so a loop's stride is the change in offset when its
  // induction variable goes from 0 to 1.
  ImplicitLocOpBuilder builder(nest.getLoc(), nest);
  auto getOffsets = [&](Value stepped) {
    IRMapping point;
    for (Value inductionVar : nest.getInductionVars())
      point.map(inductionVar,
                Index(builder, inductionVar == stepped).getValue());
    SmallVector<Index> offsets;
    for (Access access : operands) {
      Index offset(builder, 0);
      for (auto [index, extent] : llvm::zip_equal(
               access.getIndices(), getExtents(builder, access.getBase())))
        offset = offset * extent + evaluate(builder, nest, index, point);
      offsets.push_back(offset);
    }
    return offsets;
  };
  SmallVector<Index> origins = getOffsets(nullptr);
  SmallVector<Value> loops;
  for (auto [inductionVar, extent] :
       llvm::zip_equal(nest.getInductionVars(), nest.getExtents())) {
    loops.push_back(Index(builder, extent).getValue());
    for (auto [offset, origin] : llvm::zip(getOffsets(inductionVar), origins))
      loops.push_back((offset - origin).getValue());
  }

  SmallVector<Value> starts;
  for (auto [access, origin] : llvm::zip(operands, origins))
    starts.push_back(origin.is(0)
                         ? access.getBase()
                         : buildView(builder, nest.getLoc(), access.getBase(),
                                     /*shape=*/{}, Type(), origin.getValue()));
  Index freshCount(builder, -1);
  if (startsAtZero && origins.back().is(0)) {
    freshCount = product(builder, getExtents(builder, alloc));
    alloc.getFillMutable().clear();
  }
  auto op = ContractOp::create(builder, starts[0], starts[1], starts[2],
                               freshCount.getValue(), loops);
  nest.erase();
  return op;
}
