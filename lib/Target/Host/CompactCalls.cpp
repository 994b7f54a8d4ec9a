//===- CompactCalls.cpp - Fewer words across a call -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Origins.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_COMPACTCALLSPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff::kernel;

/// Whether `function` always returns `argument` as the result at `position`.
static bool passesThrough(func::FuncOp function, BlockArgument argument,
                          unsigned position) {
  auto assumeOfCalls = [&](OpResult result) {
    auto call = dyn_cast<func::CallOp>(result.getOwner());
    return call && call.getCallee() == function.getName() &&
                   result.getResultNumber() == position
               ? call.getOperand(argument.getArgNumber())
               : Value();
  };
  Value returned = function.front().getTerminator()->getOperand(position);
  return returned.getType() == argument.getType() &&
         llvm::equal(findOrigins(returned, assumeOfCalls),
                     ValueRange(argument));
}

/// Returns `type` if it is a buffer whose strides follow from its extents.
static MemRefType getIfContiguous(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.getLayout().isIdentity() && !buffer.getMemorySpace()
             ? buffer
             : nullptr;
}

/// The extent that `call` passes for `axis` of `argument`, in a form that can
/// be compared. It is null if a recursive call passes the argument itself on.
static OpFoldResult getPassedExtent(Operation *call, BlockArgument argument,
                                    unsigned axis) {
  Value given = call->getOperand(argument.getArgNumber());
  if (SmallVector<Value> origins = findOrigins(given); origins.size() == 1)
    given = origins.front();
  if (given == argument)
    return nullptr;
  OpBuilder builder(call);
  OpFoldResult extent = getExtent(builder, given, axis);
  auto dim = isa<Value>(extent)
                 ? cast<Value>(extent).getDefiningOp<memref::DimOp>()
                 : nullptr;
  return dim && dim.getConstantIndex()
             ? getExtent(builder, dim.getSource(), *dim.getConstantIndex())
             : extent;
}

/// Takes each dynamic extent of an argument from the first one that equals it
/// in all `calls`. A cotangent then shares the extents, and so the checks of
/// indices, of its value. LLVM drops the words that are left unused.
static void shareExtents(func::FuncOp function, ArrayRef<Operation *> calls) {
  SmallVector<std::pair<SmallVector<OpFoldResult>, Value>> known;
  SmallVector<std::pair<Value, SmallVector<Value>>> changed;
  auto builder = OpBuilder::atBlockBegin(&function.front());
  for (BlockArgument buffer : function.getArguments()) {
    MemRefType type = getIfContiguous(buffer.getType());
    if (!type)
      continue;
    SmallVector<Value> sizes;
    size_t numKnown = known.size();
    for (int64_t axis : llvm::seq(type.getRank())) {
      if (!type.isDynamicDim(axis))
        continue;
      auto passed = llvm::map_to_vector(calls, [&](Operation *call) {
        return getPassedExtent(call, buffer, axis);
      });
      auto *same = llvm::find_if(
          known, [&](const auto &other) { return other.first == passed; });
      if (same == known.end())
        same = &known.emplace_back(
            passed,
            memref::DimOp::create(builder, buffer.getLoc(), buffer, axis));
      sizes.push_back(same->second);
    }
    if (known.size() < numKnown + sizes.size())
      changed.emplace_back(buffer, sizes);
  }
  for (auto &[buffer, sizes] : changed) {
    auto view = ViewOp::create(builder, buffer.getLoc(), buffer.getType(),
                               buffer, /*offset=*/Value(), sizes);
    buffer.replaceUsesWithIf(view, [&](OpOperand &use) {
      Operation *user = use.getOwner();
      return user->getBlock() != view->getBlock() ||
             view->isBeforeInBlock(user);
    });
  }
}

/// Replaces each contiguous buffer by a view of rank 0 and its dynamic extents.
static SmallVector<Value> pack(OpBuilder &builder, Location loc,
                               ValueRange values) {
  SmallVector<Value> packed;
  for (Value value : values) {
    MemRefType type = getIfContiguous(value.getType());
    if (!type) {
      packed.push_back(value);
      continue;
    }
    packed.push_back(ViewOp::create(builder, loc,
                                    MemRefType::get({}, type.getElementType()),
                                    value, /*offset=*/Value(), ValueRange()));
    for (int64_t axis : llvm::seq(type.getRank()))
      if (type.isDynamicDim(axis))
        packed.push_back(memref::DimOp::create(builder, loc, value, axis));
  }
  return packed;
}

/// Replaces the uses of `values` by views of what `pack` has made of them.
static void unpack(OpBuilder &builder, ValueRange values, ValueRange packed) {
  for (Value value : values) {
    Value first = packed.front();
    packed = packed.drop_front();
    if (MemRefType type = getIfContiguous(value.getType())) {
      first = ViewOp::create(builder, value.getLoc(), type, first,
                             /*offset=*/Value(),
                             packed.take_front(type.getNumDynamicDims()));
      packed = packed.drop_front(type.getNumDynamicDims());
    }
    value.replaceAllUsesWith(first);
  }
}

static void compact(func::FuncOp function, ArrayRef<Operation *> calls) {
  Block &body = function.front();
  Operation *exit = body.getTerminator();
  SmallVector<unsigned> kept;
  for (unsigned position : llvm::seq(function.getNumResults())) {
    auto *same = llvm::find_if(body.getArguments(), [&](BlockArgument given) {
      return passesThrough(function, given, position);
    });
    if (same == body.args_end())
      kept.push_back(position);
    else
      for (Operation *call : calls)
        call->getResult(position).replaceAllUsesWith(
            call->getOperand(same->getArgNumber()));
  }
  shareExtents(function, calls);
  auto getKept = [&](ValueRange values) {
    return llvm::map_to_vector(kept, [&](unsigned i) { return values[i]; });
  };

  OpBuilder builder(exit);
  exit->setOperands(
      pack(builder, exit->getLoc(), getKept(exit->getOperands())));
  FunctionType type;
  for (Operation *call : calls) {
    builder.setInsertionPoint(call);
    auto packed = func::CallOp::create(
        builder, call->getLoc(), function.getName(), exit->getOperandTypes(),
        pack(builder, call->getLoc(), call->getOperands()));
    type = packed.getCalleeType();
    unpack(builder, getKept(call->getResults()), packed.getResults());
    call->erase();
  }

  unsigned count = body.getNumArguments();
  for (Type input : type.getInputs())
    body.addArgument(input, function.getLoc());
  builder.setInsertionPointToStart(&body);
  unpack(builder, body.getArguments().take_front(count),
         body.getArguments().drop_front(count));
  body.eraseArguments(0, count);
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setType(type);
}

namespace {
struct CompactCallsPass
    : autodiff::impl::CompactCallsPassBase<CompactCallsPass> {
  void runOnOperation() override {
    SymbolTableCollection symbols;
    SymbolUserMap users(symbols, getOperation());
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      ArrayRef<Operation *> calls = users.getUsers(function);
      if (function.isPrivate() && function.getNoInline() &&
          function.getBody().hasOneBlock() && !calls.empty() &&
          llvm::all_of(calls, llvm::IsaPred<func::CallOp>))
        compact(function, calls);
    }
  }
};
} // namespace
