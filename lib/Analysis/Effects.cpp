//===- Effects.cpp - Side effects, through calls --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Effects.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;
using namespace mlir::autodiff;

func::FuncOp Effects::getCallee(func::CallOp call) {
  func::FuncOp &callee = callees[call.getCalleeAttr()];
  if (!callee)
    callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
  return callee;
}

/// Whether `op`, which is not a call, declares an effect or has unknown
/// effects.
static bool mayHaveEffect(Operation *op) {
  auto declared = dyn_cast<MemoryEffectOpInterface>(op);
  if (!declared)
    return !op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() &&
           !op->hasTrait<OpTrait::IsTerminator>();
  SmallVector<MemoryEffects::EffectInstance> effects;
  declared.getEffects(effects);
  // Tensors have value semantics, so allocating one is not an effect.
  return llvm::any_of(effects, [](const MemoryEffects::EffectInstance &effect) {
    Value value = effect.getValue();
    return !value || !isa<TensorType>(value.getType()) ||
           !isa<MemoryEffects::Allocate>(effect.getEffect());
  });
}

Effects::Kind Effects::summarize(func::FuncOp function) {
  if (auto known = summaries.find(function); known != summaries.end())
    return known->second;
  Kind kind = Kind::None;
  SetVector<Operation *> reached;
  reached.insert(function);
  for (size_t i = 0; i < reached.size() && kind != Kind::Other; ++i) {
    auto next = cast<func::FuncOp>(reached[i]);
    if (next.isExternal())
      kind = Kind::Other;
    next.getBody().walk([&](Operation *op) {
      if (auto call = dyn_cast<func::CallOp>(op))
        reached.insert(getCallee(call));
      else
        kind = std::max(kind, classify(op));
    });
  }
  return summaries[function] = kind;
}

Effects::Kind Effects::classify(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op))
    return op->hasAttr(kPushesAttrName) ? Kind::Other
                                        : summarize(getCallee(call));
  if (isa<cf::AssertOp>(op))
    return Kind::Assertion;
  return mayHaveEffect(op) ? Kind::Other : Kind::None;
}

bool Effects::hasOwnEffect(Operation *op) { return classify(op) != Kind::None; }

Operation *Effects::collect(llvm::iterator_range<Block::iterator> ops,
                            SetVector<Operation *> &dropped) {
  assert(!ops.empty() && "an empty range has no block");
  Block *block = ops.begin()->getBlock();
  for (Operation &root : ops) {
    Operation *needed = nullptr;
    root.walk([&](Operation *effect) {
      Kind kind = classify(effect);
      if (kind == Kind::None ||
          (kind == Kind::Assertion && effect->getNumResults() != 0))
        return WalkResult::advance();
      size_t next = dropped.size();
      for (dropped.insert(effect); next < dropped.size(); ++next) {
        Operation *op = dropped[next];
        Operation *top = block->findAncestorOpInBlock(*op);
        if (op->hasTrait<OpTrait::IsTerminator>() || !top ||
            (ops.end() != block->end() && !top->isBeforeInBlock(&*ops.end()))) {
          needed = effect;
          return WalkResult::interrupt();
        }
        dropped.insert_range(op->getUsers());
      }
      return WalkResult::advance();
    });
    if (needed)
      return needed;
  }
  return nullptr;
}

static llvm::iterator_range<Block::iterator> only(Operation *op) {
  return {op->getIterator(), std::next(op->getIterator())};
}

bool Effects::isReplayable(Operation *op) {
  // Only ops with regions need the search, which is slower.
  if (op->getNumRegions() == 0)
    return classify(op) != Kind::Other;
  SetVector<Operation *> dropped;
  return !collect(only(op), dropped) && !dropped.contains(op);
}

Operation *Effects::strip(llvm::iterator_range<Block::iterator> ops) {
  SetVector<Operation *> dropped;
  if (ops.empty())
    return nullptr;
  if (Operation *needed = collect(ops, dropped))
    return needed;
  // Unlink all ops first, so that a nested op is not destroyed a second time
  // with its parent.
  for (Operation *op : dropped) {
    op->dropAllReferences();
    op->remove();
  }
  for (Operation *op : dropped)
    op->destroy();
  return nullptr;
}

void Effects::strip(Operation *op) {
  if (op->getNumRegions() != 0)
    strip(only(op));
}
