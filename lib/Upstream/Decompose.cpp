//===- Decompose.cpp - Upstream ops in terms of others --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Upstream/Decompose.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

void autodiff::expandForall(RewriterBase &rewriter, scf::ForallOp op) {
  OpBuilder::InsertionGuard guard(rewriter);
  rewriter.setInsertionPoint(op);
  auto buildBody = [&](OpBuilder &builder, Location, ValueRange indices,
                       ValueRange carried) {
    IRMapping mapping;
    mapping.map(op.getInductionVars(), indices);
    mapping.map(op.getRegionIterArgs(), carried);
    for (Operation &inner : op.getBody()->without_terminator())
      builder.clone(inner, mapping);

    scf::ValueVector outputs(carried);
    for (Operation &inner : op.getTerminator().getYieldingOps()) {
      auto insert = cast<tensor::ParallelInsertSliceOp>(inner);
      Value &output =
          outputs[cast<BlockArgument>(insert.getDest()).getArgNumber() -
                  op.getRank()];
      auto map = [&](ValueRange values) {
        return llvm::map_to_vector(values, [&](Value value) {
          return mapping.lookupOrDefault(value);
        });
      };
      output = tensor::InsertSliceOp::create(
          builder, insert.getLoc(), output.getType(),
          mapping.lookupOrDefault(insert.getSource()), output,
          map(insert.getOffsets()), map(insert.getSizes()),
          map(insert.getStrides()), insert.getStaticOffsets(),
          insert.getStaticSizes(), insert.getStaticStrides());
    }
    return outputs;
  };
  SmallVector<Value> starts = op.getLowerBound(rewriter);
  SmallVector<Value> ends = op.getUpperBound(rewriter);
  SmallVector<Value> steps = op.getStep(rewriter);
  rewriter.replaceOp(op, scf::buildLoopNest(rewriter, op.getLoc(), starts, ends,
                                            steps, op.getOutputs(), buildBody)
                             .results);
}
