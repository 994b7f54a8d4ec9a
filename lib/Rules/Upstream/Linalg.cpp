//===- Linalg.cpp - Rules for the linalg dialect --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Structured.h"
#include "UpstreamRules.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Indexing.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

static void getDependencies(linalg::LinalgOp op, DependFn depend) {
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    depend(operand->get(), op.getMatchingBlockArgument(operand));
  for (OpResult result : op->getResults()) {
    OpOperand &init = *op.getDpsInitOperand(result.getResultNumber());
    Value yielded = op.getMatchingYieldValue(&init)->get();
    depend(yielded, result);
    if (isBijective(op, init))
      continue;
    depend(init.get(), result);
    depend(yielded, op.getMatchingBlockArgument(&init));
  }
}

/// All operand axes that one loop indexes have the same extent.
static void inferExtents(linalg::LinalgOp op, ExtentAnalysis &extents) {
  if (!op.hasPureTensorSemantics())
    return;
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    SmallVector<std::pair<Value, unsigned>> axes = getAxesOfLoop(op, loop);
    for (auto [operand, axis] : llvm::drop_begin(axes))
      extents.assumeEqual(extents.get(axes[0].first)[axes[0].second],
                          extents.get(operand)[axis]);
  }
  for (auto [result, init] :
       llvm::zip_equal(op->getResults(), op.getDpsInits()))
    extents.set(result, extents.get(init));
}

template <typename... Ops>
static void attachStructuredRules(MLIRContext &context) {
  attachRule<Ops...>(
      context,
      [](linalg::LinalgOp op, Pullback &pullback) {
        return backpropagateStructured(op, pullback);
      },
      [](linalg::LinalgOp op, DependFn depend) {
        getDependencies(op, depend);
      });
  attachDecomposition<Ops...>(context,
                              [](linalg::LinalgOp op, RewriterBase &rewriter) {
                                return decomposeStructured(op, rewriter);
                              });
  attachExtents<Ops...>(context,
                        [](linalg::LinalgOp op, ExtentAnalysis &extents) {
                          inferExtents(op, extents);
                        });
}

/// Packs `plain` with the tiling of `op`, into the shape of `like`.
template <typename Op>
static Val packLike(Op op, Pullback &pullback, Value plain, Value like,
                    Value padding) {
  return pullback(
      linalg::PackOp::create(pullback.getBuilder(), plain,
                             pullback.buildZeros(like), op.getInnerDimsPos(),
                             op.getMixedTiles(), padding, op.getOuterDimsPerm())
          .getResult());
}

static void packRule(linalg::PackOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  Value source = op.getSource(), padding = op.getPaddingValue();
  Val zeros = pullback.buildZeros(source);
  pullback.accumulate(
      source, linalg::UnPackOp::create(pullback.getBuilder(), dout, zeros,
                                       op.getInnerDimsPos(), op.getMixedTiles(),
                                       op.getOuterDimsPerm())
                  .getResult());
  if (!padding || !pullback.isActive(padding))
    return;
  Val isPadding = ne(packLike(op, pullback, zeros, op.getResult(),
                              pullback(padding).constant(1)),
                     0);
  pullback.accumulateSummed(padding, select(isPadding, dout, 0));
}

static void unpackRule(linalg::UnPackOp op, Pullback &pullback) {
  Val dout = pullback.getCotangent();
  Value zero = buildScalarZero(pullback.getBuilder(), op.getLoc(),
                               dout.getElementType());
  pullback.accumulate(op.getSource(),
                      packLike(op, pullback, dout, op.getSource(), zero));
}

void upstream::attachLinalgRules(MLIRContext &context) {
  attachStructuredRules<
#define GET_OP_LIST
#include "mlir/Dialect/Linalg/IR/LinalgStructuredOps.cpp.inc"
      >(context);

  attachRule<linalg::PackOp>(
      context,
      [](linalg::PackOp op, Pullback &pullback) { packRule(op, pullback); },
      [](linalg::PackOp op, DependFn depend) {
        depend(op.getSource(), op.getResult());
        if (Value padding = op.getPaddingValue())
          depend(padding, op.getResult());
      });
  attachRule<linalg::UnPackOp>(
      context,
      [](linalg::UnPackOp op, Pullback &pullback) { unpackRule(op, pullback); },
      onlyOperands<0>);
  attachDecomposition<linalg::SoftmaxOp>(context, [](linalg::SoftmaxOp op,
                                                     RewriterBase &rewriter) {
    if (!op.hasPureTensorSemantics() ||
        !isa<FloatType>(getElementTypeOrSelf(op.getInput())))
      return failure();
    Value result = SoftmaxOp::create(rewriter, op.getLoc(), op.getInput(),
                                     static_cast<int64_t>(op.getDimension()));
    rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                               op.getLoc(), op.getOutput().getType(), result));
    return success();
  });
}
