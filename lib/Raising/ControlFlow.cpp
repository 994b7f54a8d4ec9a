//===- ControlFlow.cpp - Branches and affine loops as scf -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "autodiff/IR/Dialect.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Transforms/Canonicalize.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

static bool isAffine(Operation *op) {
  return isa_and_present<affine::AffineDialect>(op->getDialect());
}

void raising::lowerAffine(func::FuncOp function) {
  WalkResult search = function.walk(
      [](Operation *op) { return WalkResult(failure(isAffine(op))); });
  if (!search.wasInterrupted())
    return;
  MLIRContext *context = function.getContext();
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  populateAffineToVectorConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal(
      [](Operation *op) { return !isAffine(op); });
  // An op that stays is reported if a gradient reaches it.
  ScopedDiagnosticHandler silence(context, [](Diagnostic &) {});
  std::ignore = applyPartialConversion(function, target, std::move(patterns));
}

/// Lifting gives do-while loops that pass flags. This turns those that count
/// into `scf.for`. Arithmetic on floats is left alone, since a fold may keep a
/// value and change its derivative.
static void recoverLoops(func::FuncOp function) {
  RewritePatternSet patterns = getSoundCanonicalizations(function.getContext());
  scf::populateUpliftWhileToForPatterns(patterns);
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    auto isInteger = [](Type type) { return type.isIntOrIndex(); };
    if (isa<scf::IfOp, scf::IndexSwitchOp, scf::WhileOp>(op) ||
        (isa_and_present<arith::ArithDialect>(op->getDialect()) &&
         llvm::all_of(op->getOperandTypes(), isInteger) &&
         llvm::all_of(op->getResultTypes(), isInteger)))
      ops.push_back(op);
  });
  constexpr int64_t kMostRewrites = 1 << 20;
  std::ignore = applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingAndNewOps)
          .setScope(&function.getBody())
          .setMaxNumRewrites(kMostRewrites));
}

void raising::structureControlFlow(func::FuncOp function,
                                   Obstacles &obstacles) {
  IRRewriter rewriter(function.getContext());
  std::ignore = eraseUnreachableBlocks(rewriter, function.getBody());
  SmallVector<Region *> graphs;
  function.walk([&](Operation *op) {
    for (Region &region : op->getRegions())
      if (llvm::hasNItemsOrMore(region, 2))
        graphs.push_back(&region);
  });
  for (Region *region : graphs) {
    ScopedDiagnosticHandler record(function.getContext(), [&](Diagnostic &why) {
      obstacles.push_back(
          {why.getLocation(),
           "these branches cannot become 'scf' ops: " + why.str()});
    });
    ControlFlowToSCFTransformation lifting;
    DominanceInfo dominance;
    std::ignore = transformCFGToSCF(*region, lifting, dominance);
  }
  if (!graphs.empty())
    recoverLoops(function);
  lowerAffine(function);
}

void raising::serializeLoops(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  function.walk([&](Operation *op) {
    if (!isa<memref::AllocaScopeOp, scf::ExecuteRegionOp, scf::ForallOp,
             scf::ParallelOp>(op) ||
        !op->getRegion(0).hasOneBlock() ||
        !hasType(op, llvm::IsaPred<BaseMemRefType>))
      return;
    rewriter.setInsertionPoint(op);
    if (auto forall = dyn_cast<scf::ForallOp>(op))
      return expandForall(rewriter, forall);
    if (auto parallel = dyn_cast<scf::ParallelOp>(op))
      return expandParallel(rewriter, parallel);
    inlineOnlyBlock(rewriter, op);
  });
}
