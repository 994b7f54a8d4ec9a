//===- ReversePass.cpp - Expanding every request of a module --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Passes.h"

#include "CustomRules.h"
#include "Limits.h"
#include "Requests.h"
#include "SpectralMaps.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Transforms/Ranks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_REVERSEPASS
#include "autodiff/Differentiation/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

/// The ops reachable from `alsoRoots`, or from any op of `module` other than a
/// private function.
static DenseSet<Operation *> findReachable(Program &program, Block &module,
                                           ArrayRef<func::FuncOp> alsoRoots) {
  SetVector<Operation *> reached(llvm::from_range, alsoRoots);
  for (Operation &op : module)
    if (auto function = dyn_cast<func::FuncOp>(op);
        !function || !function.isPrivate())
      reached.insert(&op);
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(program.getReferences(reached[i]));
  return {reached.begin(), reached.end()};
}

/// Removes what matters only to a derivative.
static void forgetRules(Block &module) {
  eraseRuleMarkers(module.getParentOp());
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function->removeAttr(kRecomputeAttrName) && hasCustomRule(function))
      function.setNoInline(false);
    for (StringRef name :
         llvm::concat<const StringLiteral>(kRuleAttrNames, kRuleOptionNames))
      function->removeAttr(name);
  }
}

namespace {
class ReversePass : public autodiff::impl::ReversePassBase<ReversePass> {
public:
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    addRaisingDialects(registry);
    if (sparse)
      registry.insert<sparse_tensor::SparseTensorDialect>();
  }

  void runOnOperation() override {
    if (failed(verifyLimits(getOperation())))
      return signalPassFailure();
    WalkResult outcome = getOperation()->walk([&](Operation *op) {
      return op->hasTrait<OpTrait::SymbolTable>() ? WalkResult(runOn(op))
                                                  : WalkResult::advance();
    });
    if (outcome.wasInterrupted())
      signalPassFailure();
  }

private:
  LogicalResult runOn(Operation *table);
  LogicalResult refineDifferentiated(ModuleOp module);
  LogicalResult addEntry(Program &program);
};
} // namespace

/// Refines ranks in the functions that the entry or a request reaches, and in
/// those that contain a request with unranked operands or results.
LogicalResult ReversePass::refineDifferentiated(ModuleOp module) {
  Program program(module);
  SetVector<func::FuncOp> reached;
  func::FuncOp function;
  if (module == getOperation() && !entry.empty())
    function = program.getSymbols().lookup<func::FuncOp>(entry);
  if (function)
    reached.insert(function);
  for (auto host : module.getOps<func::FuncOp>())
    host.walk([&](RequestOpInterface request) {
      if (lacksRank(request))
        reached.insert(host);
      reached.insert_range(program.getReferences(request));
    });
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(program.getReferences(reached[i]));
  // Keep the module's order, because it decides the names of specialized
  // copies.
  return refineRanks(module,
                     llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                            [&](func::FuncOp each) {
                                              return reached.contains(each);
                                            }),
                     function);
}

LogicalResult ReversePass::addEntry(Program &program) {
  SymbolTable &symbols = program.getSymbols();
  auto function = symbols.lookup<FunctionOpInterface>(entry);
  if (!function)
    return emitError(getOperation().getLoc())
           << "there is no function @" << entry << " to differentiate";
  EntryRequest request{mode, llvm::to_vector(wrt), strongZero, sparse};
  if (failed(chooseWrt(function, request)))
    return failure();
  FailureOr<func::FuncOp> wrapper = addRequest(program, function, request);
  if (failed(wrapper) || mode != DerivativeMode::Split)
    return wrapper;

  // In split mode, the request was built only to run its verifier.
  wrapper->eraseBody();
  wrapper->setPrivate();
  return success(
      succeeded(verifyNameIsFree(symbols, function, "_forward")) &&
      succeeded(verifyNameIsFree(symbols, function, "_backward")) &&
      succeeded(program.expandReached(function, function.getLoc())) &&
      succeeded(addSplit(program, function, request.wrt, strongZero, lean)));
}

LogicalResult ReversePass::runOn(Operation *table) {
  if (auto builtin = dyn_cast<ModuleOp>(table);
      builtin && failed(refineAllRanks ? refineRanks(builtin)
                                       : refineDifferentiated(builtin)))
    return failure();
  if (table->getRegion(0).empty())
    return success();
  Program program(table);
  Block &module = table->getRegion(0).front();

  // A private function that was already unreachable before this pass is kept.
  // The pass erases only those that it makes unreachable.
  SmallVector<func::FuncOp> kept;
  DenseSet<Operation *> needed = findReachable(program, module, {});
  for (auto function : module.getOps<func::FuncOp>()) {
    if (failed(verifyCustomRule(program, function)))
      return failure();
    if (!needed.contains(function))
      kept.push_back(function);
  }

  if (table == getOperation() && !entry.empty() && failed(addEntry(program)))
    return failure();
  if (!expand)
    return success();
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(module)))
    if (failed(program.expandWithin(op)))
      return failure();
  if (expandSpectralMaps &&
      failed(autodiff::expandSpectralMaps(program, module)))
    return failure();
  for (func::FuncOp function : program.getDeclared())
    simplify(function);

  if (dropRules)
    forgetRules(module);
  needed = findReachable(program, module, kept);
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!needed.contains(function))
      function.erase();
  return success();
}
