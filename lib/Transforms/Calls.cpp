//===- Calls.cpp - Calls between functions, and inlining ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Calls.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Transforms/Passes.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_KEEPRECURSIONPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

func::FuncOp Calls::lookup(FlatSymbolRefAttr name) const {
  return symbols.lookup<func::FuncOp>(name.getAttr());
}

ArrayRef<func::FuncOp> Calls::getCallees(func::FuncOp function) {
  auto [entry, isNew] = callees.try_emplace(function);
  if (isNew)
    function.walk([&, &list = entry->second](func::CallOp call) {
      list.push_back(lookup(call.getCalleeAttr()));
    });
  return entry->second;
}

bool Calls::isRecursive(func::FuncOp function) {
  if (auto known = recursive.find(function); known != recursive.end())
    return known->second;
  SetVector<func::FuncOp> reached;
  reached.insert_range(getCallees(function));
  for (size_t i = 0; i < reached.size() && !reached.contains(function); ++i)
    reached.insert_range(getCallees(reached[i]));
  return recursive[function] = reached.contains(function);
}

SmallVector<Operation *> Calls::inlineCall(func::CallOp call,
                                           bool marksCallSite) {
  assert(lookup(call.getCalleeAttr()).getBody().hasOneBlock() &&
         "only a callee with one block can be inlined");
  Block &body = lookup(call.getCalleeAttr()).front();
  OpBuilder builder(call);
  IRMapping mapping;
  mapping.map(body.getArguments(), call.getOperands());
  SmallVector<Operation *> copies;
  for (Operation &op : body.without_terminator())
    copies.push_back(builder.clone(op, mapping));
  if (marksCallSite)
    for (Operation *copy : copies)
      copy->walk([&](Operation *op) {
        op->setLoc(CallSiteLoc::get(op->getLoc(), call.getLoc()));
      });
  for (auto [result, value] :
       llvm::zip(call.getResults(), body.back().getOperands()))
    result.replaceAllUsesWith(mapping.lookup(value));
  call.erase();
  return copies;
}

void Calls::inlineCalls(Block &block, bool evenMarked) {
  SmallVector<func::CallOp> calls;
  auto enqueue = [&](func::CallOp call) { calls.push_back(call); };
  block.walk(enqueue);
  // This terminates: no recursive callee is inlined, so each new call is deeper
  // in a finite call tree.
  while (!calls.empty()) {
    func::CallOp call = calls.pop_back_val();
    func::FuncOp callee = lookup(call.getCalleeAttr());
    bool isMarked = callee.getNoInline() || call.getNoInline() ||
                    hasCustomRule(callee) ||
                    callee->hasAttr(kRecomputeAttrName);
    if (!callee.getBody().hasOneBlock() || (isMarked && !evenMarked) ||
        isRecursive(callee))
      continue;
    for (Operation *copy : inlineCall(call, /*marksCallSite=*/true))
      copy->walk(enqueue);
  }
}

void autodiff::eraseRuleMarkers(Operation *root) {
  SymbolTableCollection symbols;
  root->walk([&](Operation *op) {
    if (!isa<CustomResultOp, ImplicitOp>(op))
      return;
    ValueRange passed = op->getOperands();
    if (auto marker = dyn_cast<CustomResultOp>(op))
      passed =
          passed.drop_front(symbols
                                .lookupNearestSymbolFrom<FunctionOpInterface>(
                                    op, marker.getCalleeAttr())
                                .getNumArguments());
    ImplicitLocOpBuilder builder(op->getLoc(), op);
    for (auto [result, value] : llvm::zip(op->getResults(), passed))
      result.replaceAllUsesWith(castTo(builder, value, result.getType()));
    op->erase();
  });
}

namespace {
struct KeepRecursionPass
    : autodiff::impl::KeepRecursionPassBase<KeepRecursionPass> {
  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    Calls calls(symbols);
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (calls.isRecursive(function))
        function.setNoInline(true);
  }
};
} // namespace
