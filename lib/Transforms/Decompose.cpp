//===- Decompose.cpp - Expanding composite ops ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Transforms/Interfaces.h"
#include "autodiff/Transforms/Passes.h"
#include "autodiff/Transforms/SharedPatterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

#include "autodiff/Transforms/Interfaces.cpp.inc"

static bool touchesSparse(Operation *op) {
  auto holds = [](Type type) { return isSparse(type); };
  return op->getName().getDialectNamespace() == "sparse_tensor" ||
         llvm::any_of(op->getOperandTypes(), holds) ||
         llvm::any_of(op->getResultTypes(), holds);
}

/// Decomposes each eligible op under `root` once. Returns whether any changed.
static bool decomposeOnce(Operation *root) {
  IRRewriter rewriter(root->getContext());
  bool changed = false;
  root->walk([&](DecomposableOpInterface op) {
    if (!op->hasTrait<Composite>() && !touchesSparse(op))
      return;
    rewriter.setInsertionPoint(op);
    changed |= succeeded(op.decompose(rewriter));
  });
  return changed;
}

namespace {
struct DecomposePass : autodiff::impl::DecomposePassBase<DecomposePass> {
  void runOnOperation() override {
    if (failed(verifyRanks(getOperation())))
      return signalPassFailure();
    for (unsigned round = 0; decomposeOnce(getOperation()); ++round) {
      if (round < kMostDecompositionRounds)
        continue;
      emitError(getOperation()->getLoc())
          << "ops are still left to decompose after "
          << kMostDecompositionRounds
          << " rounds; does a decomposition give its own op?";
      return signalPassFailure();
    }
    for (Region &region : getOperation()->getRegions())
      for (Block &block : region)
        carryValuesOnly(block);
  }
};
} // namespace
