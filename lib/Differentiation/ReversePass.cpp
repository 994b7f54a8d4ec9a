//===- ReversePass.cpp - Expanding every request of a module --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Passes.h"

#include "Limits.h"
#include "Requests.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Transforms/DeadCode.h"
#include "autodiff/Transforms/Ranks.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_REVERSEPASS
#include "autodiff/Differentiation/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

static void simplify(Operation *op) {
  IRRewriter rewriter(op->getContext());
  DominanceInfo dominance;
  for (Region &region : op->getRegions())
    eraseDeadCode(region);
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

/// The functions that `op` calls, differentiates or names as a rule.
template <typename Function = func::FuncOp>
static SmallVector<Function> getReferences(Program &program, Operation *op) {
  SmallVector<Function> functions;
  op->walk([&](Operation *user) {
    user->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
      if (auto function = program.getSymbols().lookup<Function>(name.getAttr()))
        functions.push_back(function);
    });
  });
  return functions;
}

namespace {
/// Expands the requests of one module, innermost first.
class Expander {
public:
  explicit Expander(Program &program) : program(program) {}

  /// Expands the requests within `op`, which is a direct child of the module.
  LogicalResult expandWithin(Operation *op);

  /// Expands the requests in `function` and in every function that it reaches.
  /// `loc` is the location of the request that needs this.
  LogicalResult expandReached(FunctionOpInterface function, Location loc);

private:
  Program &program;
  /// Maps each op whose expansion has begun to whether it has finished.
  /// Reaching an unfinished op means that a request depends on itself.
  DenseMap<Operation *, bool> finished;
  /// The functions that reach no request.
  DenseSet<Operation *> requestFree;
};
} // namespace

LogicalResult Expander::expandWithin(Operation *op) {
  if (!finished.try_emplace(op, false).second)
    return success();
  SmallVector<RequestOpInterface> requests;
  op->walk([&](RequestOpInterface request) { requests.push_back(request); });
  for (RequestOpInterface request : requests) {
    auto callee = program.getSymbols().lookup<FunctionOpInterface>(
        request.getCalleeAttr().getAttr());
    if (failed(expandReached(callee, request.getLoc())) ||
        failed(expandRequest(program, request, callee)))
      return failure();
  }
  if (!requests.empty() && requests.front() != op)
    simplify(op);
  finished[op] = true;
  return success();
}

LogicalResult Expander::expandReached(FunctionOpInterface function,
                                      Location loc) {
  SetVector<FunctionOpInterface> reached;
  reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i) {
    FunctionOpInterface next = reached[i];
    if (requestFree.contains(next))
      continue;
    if (failed(verifyRanks(next)) || failed(expandWithin(next)) ||
        failed(verifySize(next, loc)))
      return failure();
    if (!finished.lookup(next))
      return emitError(loc)
             << "this request reaches itself: the derivative of @"
             << function.getName() << " needs @" << next.getName()
             << ", which needs that derivative";
    reached.insert_range(getReferences<FunctionOpInterface>(program, next));
  }
  requestFree.insert_range(reached);
  return success();
}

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
    reached.insert_range(getReferences(program, reached[i]));
  return {reached.begin(), reached.end()};
}

namespace {
class ReversePass : public autodiff::impl::ReversePassBase<ReversePass> {
public:
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    addRaisingDialects(registry);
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
  LogicalResult addEntry(Program &program, Expander &expander);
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
      reached.insert_range(getReferences(program, request));
    });
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(getReferences(program, reached[i]));
  // Keep the module's order, because it decides the names of specialized
  // copies.
  return refineRanks(module,
                     llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                            [&](func::FuncOp each) {
                                              return reached.contains(each);
                                            }),
                     function);
}

LogicalResult ReversePass::addEntry(Program &program, Expander &expander) {
  SymbolTable &symbols = program.getSymbols();
  auto function = symbols.lookup<FunctionOpInterface>(entry);
  if (!function)
    return emitError(getOperation().getLoc())
           << "there is no function @" << entry << " to differentiate";
  FailureOr<SmallVector<int64_t>> positions =
      chooseWrt(function, llvm::to_vector(wrt));
  if (failed(positions))
    return failure();
  FailureOr<func::FuncOp> wrapper =
      addRequest(program, function, mode, *positions, strongZero);
  if (failed(wrapper) || mode != DerivativeMode::Split)
    return wrapper;

  // In split mode, the request was built only to run its verifier.
  wrapper->eraseBody();
  wrapper->setPrivate();
  return success(
      succeeded(verifyNameIsFree(symbols, function, "_forward")) &&
      succeeded(verifyNameIsFree(symbols, function, "_backward")) &&
      succeeded(expander.expandReached(function, function.getLoc())) &&
      succeeded(addSplit(program, function, *positions, strongZero)));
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

  Expander expander(program);
  if (table == getOperation() && !entry.empty() &&
      failed(addEntry(program, expander)))
    return failure();
  if (!expand)
    return success();
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(module)))
    if (failed(expander.expandWithin(op)))
      return failure();
  for (func::FuncOp function : program.getDeclared())
    simplify(function);

  if (dropRules)
    for (auto function : module.getOps<func::FuncOp>()) {
      bool recomputes = function->removeAttr(kRecomputeAttrName) != nullptr;
      if (function->removeAttr(kBpropAttrName) && !recomputes)
        function.setNoInline(false);
    }
  needed = findReachable(program, module, kept);
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!needed.contains(function))
      function.erase();
  return success();
}
