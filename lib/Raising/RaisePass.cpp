//===- RaisePass.cpp - The pass that raises to tensors --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/Raising/Passes.h"
#include "autodiff/Transforms/Calls.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_RAISEPASS
#include "autodiff/Raising/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

/// The back ends compile code on buffers and vectors as it is, unless it is
/// mixed with tensors, or has a vector op without a counterpart in LLVM.
static bool stopsBackEnd(Operation *op) {
  if (auto print = dyn_cast<vector::PrintOp>(op))
    return llvm::any_of(print->getOperandTypes(), llvm::IsaPred<VectorType>);
  if (isa<vector::ConstantMaskOp, vector::ContractionOp, vector::CreateMaskOp,
          vector::ExtractStridedSliceOp, vector::InsertStridedSliceOp,
          vector::MaskOp, vector::MultiDimReductionOp, vector::OuterProductOp,
          vector::ScanOp, vector::ShapeCastOp, vector::TransposeOp,
          VectorTransferOpInterface>(op))
    return true;
  auto isTensor = llvm::IsaPred<TensorType>;
  return isRaised(op) && op->getNumSuccessors() == 0 &&
         (llvm::any_of(op->getOperandTypes(), isTensor) ||
          llvm::any_of(op->getResultTypes(), isTensor));
}

/// Gives `function` the body of `raised`, behind its own signature.
static void adopt(SymbolTable &symbols, func::FuncOp function,
                  const RaisedFunction &raised) {
  SmallVector<Location> locs = llvm::map_to_vector(
      function.getArguments(), std::mem_fn(&BlockArgument::getLoc));
  function.eraseBody();
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  b.createBlock(&function.getBody(), {}, function.getArgumentTypes(), locs);
  Border border(b, raised, function.getArguments());
  func::FuncOp callee = raised.function;
  auto call = func::CallOp::create(b, callee, border.getArguments());
  func::ReturnOp::create(
      b, border.finish(call.getResults(), function.getResultTypes()));
  Calls calls(symbols);
  if (callee.getBody().hasOneBlock() && !calls.isRecursive(callee)) {
    calls.inlineCall(call, /*marksCallSite=*/false);
    if (SymbolTable::symbolKnownUseEmpty(callee, symbols.getOp()))
      symbols.erase(callee);
  }
  eraseDeadOps(function);
}

namespace {
struct RaisePass : autodiff::impl::RaisePassBase<RaisePass> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    addRaisingDialects(registry);
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTableCollection tables;
    SymbolTable &symbols = tables.getSymbolTable(module);
    SymbolUserMap users(tables, module);
    // A private function that is only called is raised as part of its callers.
    SmallVector<func::FuncOp> roots, callees;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal() ||
          !reachesOp(symbols, function, forBackEnd ? stopsBackEnd : isRaised))
        continue;
      bool isCallee =
          function.isPrivate() && !users.useEmpty(function) &&
          llvm::all_of(users.getUsers(function), llvm::IsaPred<func::CallOp>);
      (isCallee ? callees : roots).push_back(function);
    }
    for (func::FuncOp function : roots) {
      RaisedFunction raised = raiseFunction(symbols, function);
      adopt(symbols, function, raised);
      for (const Obstacle &obstacle : raised.obstacles)
        if (!forBackEnd)
          emitRemark(obstacle.loc) << "not raised: " << obstacle.message;
    }
    DenseSet<Operation *> unused(llvm::from_range, callees);
    SmallVector<Operation *> others(llvm::make_pointer_range(module.getOps()));
    llvm::erase_if(others, [&](Operation *op) { return unused.contains(op); });
    for (Operation *reached : findReached(symbols, others))
      unused.erase(reached);
    for (Operation *function : unused)
      symbols.erase(function);
  }
};
} // namespace
