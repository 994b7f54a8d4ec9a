//===- ElideCounts.cpp - Reference counting that cannot matter ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Channels.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Buffers/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_ELIDECOUNTSPASS
#include "autodiff/Kernel/Buffers/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

namespace {
class CountElider {
public:
  explicit CountElider(ModuleOp module) : users(symbols, module) {}

  /// Whether `tensor` holds the only reference to the whole of its buffer.
  bool isUnique(Value tensor);

  /// Lets `function` borrow the arguments that it reads and passes to itself.
  void borrowArguments(func::FuncOp function);

private:
  bool hasOnlyKnownCalls(func::FuncOp function) const {
    return function.isPrivate() && function.getBody().hasOneBlock() &&
           llvm::all_of(users.getUsers(function), llvm::IsaPred<func::CallOp>);
  }

  /// The values that may hand their reference over to `tensor`, or none if they
  /// are unknown.
  SmallVector<Value> getPredecessors(Value tensor);

  SymbolTableCollection symbols;
  SymbolUserMap users;
};
} // namespace

static SmallVector<Value> getReturned(Region &body, Value result) {
  if (!body.hasOneBlock())
    return {};
  return {body.front().getTerminator()->getOperand(
      cast<OpResult>(result).getResultNumber())};
}

SmallVector<Value> CountElider::getPredecessors(Value tensor) {
  if (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    return {cast.getSource()};
  if (auto call = tensor.getDefiningOp<func::CallOp>())
    return getReturned(
        symbols
            .lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr())
            .getBody(),
        tensor);
  if (auto barrier = tensor.getDefiningOp<scf::ExecuteRegionOp>())
    return getReturned(barrier.getRegion(), tensor);
  auto argument = dyn_cast<BlockArgument>(tensor);
  Operation *owner =
      argument ? argument.getOwner()->getParentOp() : tensor.getDefiningOp();
  if (hasChannels(owner))
    for (const Channel &channel : getChannels(owner))
      if (llvm::is_contained(channel.values, tensor))
        return llvm::map_to_vector(channel.inputs,
                                   std::mem_fn(&OpOperand::get));
  auto function = dyn_cast<func::FuncOp>(owner);
  if (!function || !hasOnlyKnownCalls(function))
    return {};
  return llvm::map_to_vector(users.getUsers(function), [&](Operation *call) {
    return call->getOperand(argument.getArgNumber());
  });
}

bool CountElider::isUnique(Value tensor) {
  SetVector<Value> holders;
  holders.insert(tensor);
  for (size_t i = 0; i < holders.size(); ++i) {
    if (llvm::any_of(holders[i].getUsers(),
                     llvm::IsaPred<RetainOp, arith::SelectOp>))
      return false;
    if (givesUniqueTensors(holders[i].getDefiningOp()))
      continue;
    SmallVector<Value> earlier = getPredecessors(holders[i]);
    if (earlier.empty())
      return false;
    holders.insert_range(earlier);
  }
  return true;
}

void CountElider::borrowArguments(func::FuncOp function) {
  if (!hasOnlyKnownCalls(function))
    return;
  ArrayRef<Operation *> calls = users.getUsers(function);
  auto isInner = [&](Operation *call) { return function->isAncestor(call); };
  if (llvm::none_of(calls, isInner))
    return;
  for (BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    auto keepsNothing = [&](OpOperand &use) {
      return !isConsuming(use) || (use.getOperandNumber() == position &&
                                   llvm::is_contained(calls, use.getOwner()));
    };
    auto passesItOn = [&](Operation *call) {
      return !isInner(call) || call->getOperand(position) == argument;
    };
    if (!isa<TensorType>(argument.getType()) ||
        !llvm::all_of(argument.getUses(), keepsNothing) ||
        !llvm::all_of(calls, passesItOn))
      continue;
    for (Operation *user : llvm::make_early_inc_range(argument.getUsers()))
      if (isa<ReleaseOp, RetainOp>(user))
        user->erase();
    for (Operation *call : calls) {
      if (isInner(call))
        continue;
      OpBuilder builder(call->getBlock(), std::next(call->getIterator()));
      ReleaseOp::create(builder, call->getLoc(), call->getOperand(position));
    }
  }
}

namespace {
struct ElideCountsPass : autodiff::impl::ElideCountsPassBase<ElideCountsPass> {
  void runOnOperation() override {
    CountElider elider(getOperation());
    SmallVector<MakeUniqueOp> needless;
    getOperation().walk([&](MakeUniqueOp op) {
      if (elider.isUnique(op.getSource()))
        needless.push_back(op);
    });
    for (MakeUniqueOp op : needless) {
      op.replaceAllUsesWith(op.getSource());
      op.erase();
    }
    for (auto function : getOperation().getOps<func::FuncOp>())
      elider.borrowArguments(function);
  }
};
} // namespace
