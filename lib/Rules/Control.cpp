//===- Control.cpp - Rules of scf and func --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Rules/Rules.h"

#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Support/Index.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Makes each loop of `op` count from 0 in steps of 1, as its tape does. A step
/// that is not constant stays, so that it is still checked.
static void normalize(scf::ForallOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op), inside(op.getLoc(), op.getContext());
  inside.setInsertionPointToStart(op.getBody());
  SmallVector<OpFoldResult> starts = op.getMixedLowerBound(),
                            ends = op.getMixedUpperBound(),
                            steps = op.getMixedStep();
  for (auto [trip, start, end, step] :
       llvm::zip_equal(op.getInductionVars(), starts, ends, steps)) {
    if (getConstantIntValue(step).value_or(0) <= 0)
      continue;
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(trip.getUses()));
    Value index = (Index(inside, trip) * step + start).getValue();
    for (OpOperand *use : uses)
      use->set(index);
    end = (Index(b, end).max(start) - start).ceilDiv(step);
    start = b.getIndexAttr(0);
    step = b.getIndexAttr(1);
  }
  auto [staticStarts, dynamicStarts] = decomposeMixedValues(starts);
  op.setStaticLowerBound(staticStarts);
  op.getDynamicLowerBoundMutable().assign(dynamicStarts);
  auto [staticEnds, dynamicEnds] = decomposeMixedValues(ends);
  op.setStaticUpperBound(staticEnds);
  op.getDynamicUpperBoundMutable().assign(dynamicEnds);
  auto [staticSteps, dynamicSteps] = decomposeMixedValues(steps);
  op.setStaticStep(staticSteps);
  op.getDynamicStepMutable().assign(dynamicSteps);
}

void autodiff::registerControlRules(DialectRegistry &registry) {
  registerControlFlowRules(registry);
  registry.addExtension(+[](MLIRContext *context, scf::SCFDialect *) {
    attachDecomposition<scf::ExecuteRegionOp>(
        *context, [](scf::ExecuteRegionOp op, RewriterBase &rewriter) {
          if (!op.getRegion().hasOneBlock())
            return failure();
          inlineOnlyBlock(rewriter, op);
          return success();
        });
    attachDecomposition<scf::ForallOp>(
        *context, [](scf::ForallOp op, RewriterBase &rewriter) {
          normalize(op);
          expandForall(rewriter, op, kParallelAttrName);
          return success();
        });
    attachDecomposition<scf::ParallelOp>(
        *context, [](scf::ParallelOp op, RewriterBase &rewriter) {
          expandParallel(rewriter, op);
          return success();
        });
  });
}
