//===- LiftConstants.cpp - Weights become arguments -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Dialect.h"
#include "autodiff/Import/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "llvm/ADT/SparseBitVector.h"
#include "llvm/Support/Regex.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_LIFTCONSTANTSPASS
#include "autodiff/Import/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// How one function uses the weights, which are identified by their positions
/// in `Lifter::weights`.
struct WeightUses {
  llvm::SparseBitVector<> weights;
  SmallVector<std::pair<Operation *, unsigned>> reads;
  SmallVector<func::CallOp> calls;
};

class Lifter {
public:
  explicit Lifter(ModuleOp module) : module(module), symbols(module) {}

  void findWeights(function_ref<bool(const Weight &)> isWanted);
  /// Adds the weights of each function's callees to its own.
  void propagate();
  /// Fails if a function whose signature would change has a custom rule, or a
  /// use other than a call.
  LogicalResult verifyUses();
  void rewrite();

  SmallVector<Weight> weights;

private:
  std::optional<Weight> match(Operation *op);
  const WeightUses *getWeightUses(StringRef function);

  ModuleOp module;
  SymbolTable symbols;
  DenseSet<Attribute> stored;
  SetVector<Operation *> globals;
  llvm::MapVector<func::FuncOp, WeightUses> functions;
};
} // namespace

std::optional<Weight> Lifter::match(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (auto data = dyn_cast<DenseResourceElementsAttr>(constant.getValue()))
      return Weight{
          StringAttr::get(op->getContext(), data.getRawHandle().getKey()),
          data.getType(), data, op->getLoc()};
  if (!isa<ml_program::GlobalLoadOp, ml_program::GlobalLoadConstOp>(op))
    return std::nullopt;
  auto name = op->getAttrOfType<FlatSymbolRefAttr>("global");
  if (!name || stored.contains(name))
    return std::nullopt;
  auto global = symbols.lookup<ml_program::GlobalOp>(name.getAttr());
  if (!global)
    return std::nullopt;
  return Weight{name.getAttr(), global.getType(), global.getValueAttr(),
                global.getLoc()};
}

const WeightUses *Lifter::getWeightUses(StringRef function) {
  auto *found = functions.find(symbols.lookup<func::FuncOp>(function));
  return found == functions.end() ? nullptr : &found->second;
}

void Lifter::findWeights(function_ref<bool(const Weight &)> isWanted) {
  module.walk([&](Operation *op) {
    if (isa<ml_program::GlobalStoreOp, ml_program::GlobalStoreGraphOp>(op))
      stored.insert(op->getAttr("global"));
  });
  // A global and a resource may share a name.
  DenseMap<std::pair<Attribute, Attribute>, unsigned> positions;
  for (auto function : module.getOps<func::FuncOp>()) {
    WeightUses &weightUses = functions[function];
    function.walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op))
        weightUses.calls.push_back(call);
      std::optional<Weight> weight = match(op);
      if (!weight || !isWanted(*weight))
        return;
      auto [entry, isNew] =
          positions.try_emplace({weight->name, weight->value}, weights.size());
      if (isNew)
        weights.push_back(*weight);
      if (!isa<arith::ConstantOp>(op))
        globals.insert(symbols.lookup(weight->name));
      weightUses.weights.set(entry->second);
      weightUses.reads.emplace_back(op, entry->second);
    });
  }
}

void Lifter::propagate() {
  // Iterate to a fixed point. Every round but the last adds to one of these
  // finite sets.
  for (bool changed = true; std::exchange(changed, false);)
    for (WeightUses &weightUses : llvm::make_second_range(functions))
      for (func::CallOp call : weightUses.calls)
        if (const WeightUses *callee = getWeightUses(call.getCallee()))
          changed |= weightUses.weights |= callee->weights;
}

LogicalResult Lifter::verifyUses() {
  for (auto &[function, weightUses] : functions) {
    if (weightUses.weights.empty())
      continue;
    Operation *obstacle = hasCustomRule(function) ? function : nullptr;
    if (auto uses = SymbolTable::getSymbolUses(function, module))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (!isa<func::CallOp>(use.getUser()) ||
            !use.getUser()->getParentOfType<func::FuncOp>())
          obstacle = use.getUser();
    if (obstacle)
      return obstacle->emitError("cannot make the weight ")
             << weights[weightUses.weights.find_first()].name
             << " an argument of @" << function.getName()
             << ", since this relies on its signature; leave the weight out "
                "with 'filter', or lift before adding requests and rules";
  }
  return success();
}

void Lifter::rewrite() {
  OpBuilder builder(module);
  for (auto &[function, weightUses] : functions) {
    SmallVector<Type> types;
    SmallVector<DictionaryAttr> names;
    SmallVector<Location> locs;
    for (unsigned position : weightUses.weights) {
      const Weight &weight = weights[position];
      types.push_back(weight.type);
      names.push_back(builder.getDictionaryAttr(
          builder.getNamedAttr(kNameAttrName, weight.name)));
      locs.push_back(weight.loc);
    }
    if (types.empty())
      continue;
    unsigned next = function.getNumArguments();
    std::ignore = function.insertArguments(
        SmallVector<unsigned>(types.size(), next), types, names, locs);
    DenseMap<unsigned, Value> arguments;
    for (unsigned position : weightUses.weights)
      arguments[position] = function.getArgument(next++);

    for (func::CallOp call : weightUses.calls)
      if (const WeightUses *callee = getWeightUses(call.getCallee()))
        for (unsigned position : callee->weights)
          call.getOperandsMutable().append(arguments[position]);
    for (auto [read, position] : weightUses.reads) {
      read->getResult(0).replaceAllUsesWith(arguments[position]);
      read->erase();
    }
  }
  for (Operation *global : globals)
    if (SymbolTable::symbolKnownUseEmpty(global, module))
      global->erase();
}

FailureOr<SmallVector<Weight>> autodiff::liftConstants(ModuleOp module,
                                                       StringRef filter) {
  llvm::Regex pattern(filter);
  if (std::string why; !filter.empty() && !pattern.isValid(why))
    return emitError(module.getLoc())
           << "the filter '" << filter << "' is no regular expression: " << why;
  Lifter lifter(module);
  lifter.findWeights([&](const Weight &weight) {
    return filter.empty() ? isDifferentiable(weight.type)
                          : pattern.match(weight.name);
  });
  if (!filter.empty() && lifter.weights.empty())
    emitWarning(module.getLoc())
        << "no weight's name matches the filter '" << filter << "'";
  lifter.propagate();
  if (failed(lifter.verifyUses()))
    return failure();
  lifter.rewrite();
  return std::move(lifter.weights);
}

namespace {
struct LiftConstantsPass
    : autodiff::impl::LiftConstantsPassBase<LiftConstantsPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(liftConstants(getOperation(), filter)))
      signalPassFailure();
  }
};
} // namespace
