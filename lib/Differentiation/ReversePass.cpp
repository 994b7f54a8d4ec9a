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
static SmallVector<func::FuncOp> getReferences(Program &program,
                                               Operation *op) {
  SmallVector<func::FuncOp> functions;
  op->walk([&](Operation *user) {
    user->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
      if (func::FuncOp function = program.lookup(name))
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
  LogicalResult expandReached(func::FuncOp function, Location loc);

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
    func::FuncOp callee = program.lookup(request.getCalleeAttr());
    if (!callee)
      return request.emitOpError("can differentiate only a 'func.func'");
    if (failed(expandReached(callee, request.getLoc())) ||
        failed(expandRequest(program, request)))
      return failure();
  }
  if (!requests.empty() && requests.front() != op)
    simplify(op);
  finished[op] = true;
  return success();
}

LogicalResult Expander::expandReached(func::FuncOp function, Location loc) {
  SetVector<func::FuncOp> reached;
  reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i) {
    func::FuncOp next = reached[i];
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
    reached.insert_range(getReferences(program, next));
  }
  requestFree.insert_range(reached);
  return success();
}

/// The ops reachable from `alsoRoots`, or from any op of `module` other than a
/// private function.
static DenseSet<Operation *> findReachable(Program &program, ModuleOp module,
                                           ArrayRef<func::FuncOp> alsoRoots) {
  SetVector<Operation *> reached(llvm::from_range, alsoRoots);
  for (Operation &op : module.getOps())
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

  void runOnOperation() override {
    if (failed(verifyLimits(getOperation())))
      return signalPassFailure();
    WalkResult outcome = getOperation()->walk(
        [&](ModuleOp module) { return WalkResult(runOn(module)); });
    if (outcome.wasInterrupted())
      signalPassFailure();
  }

private:
  LogicalResult runOn(ModuleOp module);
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
  auto function = program.getSymbols().lookup<func::FuncOp>(entry);
  if (!function)
    return emitError(getOperation().getLoc())
           << "there is no function @" << entry << " to differentiate";
  SmallVector<int64_t> positions(wrt.begin(), wrt.end());
  if (positions.empty())
    for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isDifferentiable(type))
        positions.push_back(static_cast<int64_t>(i));
  if (positions.empty())
    return emitError(function.getLoc())
           << "@" << entry << " has no argument to differentiate in";

  bool splits = mode == DerivativeMode::Split;
  StringRef suffix = mode == DerivativeMode::Grad  ? "_grad"
                     : mode == DerivativeMode::Jvp ? "_jvp"
                                                   : "_vjp";
  for (StringRef name : splits ? SmallVector<StringRef>{"_forward", "_backward"}
                               : SmallVector<StringRef>{suffix})
    if (Operation *taken = program.getSymbols().lookup(entry + name.str()))
      return emitError(taken->getLoc())
             << "@" << entry << name << " exists already";

  SmallVector<Type> inputs(function.getArgumentTypes());
  if (mode == DerivativeMode::Jvp) {
    for (int64_t position : positions)
      if (position >= 0 && position < function.getNumArguments())
        inputs.push_back(function.getArgumentTypes()[position]);
  } else if (mode != DerivativeMode::Grad) {
    llvm::copy_if(function.getResultTypes(), std::back_inserter(inputs),
                  isDifferentiable);
  }

  // In split mode, the request is built only to run its verifier.
  func::FuncOp wrapper = program.declare(function, suffix, inputs, {});
  Operation *request = nullptr;
  define(wrapper, [&](ImplicitLocOpBuilder &builder, ValueRange arguments) {
    if (mode == DerivativeMode::Grad)
      request =
          GradOp::create(builder, function, arguments, positions, strongZero);
    else if (mode == DerivativeMode::Jvp)
      request =
          JvpOp::create(builder, function, arguments, positions, strongZero);
    else
      request =
          VjpOp::create(builder, function, arguments, positions, strongZero);
    return SmallVector<Value>(request->getResults());
  });
  wrapper.setFunctionType(
      FunctionType::get(&getContext(), inputs, request->getResultTypes()));
  SymbolTableCollection symbols;
  if (failed(cast<SymbolUserOpInterface>(request).verifySymbolUses(symbols)))
    return failure();
  if (!splits) {
    wrapper.setPublic();
    copySignatureAttributes(function, wrapper);
    return success();
  }
  wrapper.eraseBody();
  return success(
      succeeded(expander.expandReached(function, function.getLoc())) &&
      succeeded(addSplit(program, function, positions, strongZero)));
}

LogicalResult ReversePass::runOn(ModuleOp module) {
  if (failed(refineAllRanks ? refineRanks(module)
                            : refineDifferentiated(module)))
    return failure();
  Program program(module);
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
  if (module == getOperation() && !entry.empty() &&
      failed(addEntry(program, expander)))
    return failure();
  if (!expand)
    return success();
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(module.getOps())))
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
