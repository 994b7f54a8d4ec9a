//===- Stores.cpp - How threads share the updates of a buffer -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stores.h"

#include "Atomics.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

static constexpr StringLiteral fillAttrName = "ad_kernel.fill";

//===----------------------------------------------------------------------===//
// Roles
//===----------------------------------------------------------------------===//

static bool isInvariant(NestOp nest, Value value) {
  return isDefinedOutside(nest, value) || matchPattern(value, m_Constant());
}

/// Whether `index` is `inductionVar`, shifted by or subtracted from invariants.
static bool isShifted(NestOp nest, Value index, Value inductionVar) {
  Operation *op = index.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    return index == inductionVar;
  return llvm::any_of(llvm::seq(2), [&](int side) {
    return isInvariant(nest, op->getOperand(side)) &&
           isShifted(nest, op->getOperand(1 - side), inductionVar);
  });
}

/// Whether the element of `store` follows from the loops of `nest` alone, so
/// that it is known outside the body.
static bool isStructured(NestOp nest, StoreOp store) {
  return llvm::all_of(store.getIndices(), [&](Value index) {
    if (auto broadcast = index.getDefiningOp<BroadcastIndexOp>();
        broadcast && isDefinedOutside(nest, broadcast.getTo()) &&
        llvm::is_contained(nest.getInductionVars(), broadcast.getIndex()))
      return true;
    return isInvariant(nest, index) ||
           llvm::is_contained(nest.getInductionVars(), index);
  });
}

BroadcastIndexOp kernel::findBroadcast(ValueRange indices, Value inductionVar) {
  for (Value index : indices)
    if (auto op = index.getDefiningOp<BroadcastIndexOp>();
        op && op.getIndex() == inductionVar)
      return op;
  return nullptr;
}

Role kernel::getRole(StoreOp store, BlockArgument inductionVar) {
  auto nest = cast<NestOp>(inductionVar.getOwner()->getParentOp());
  if (llvm::any_of(store.getIndices(), [&](Value index) {
        return isShifted(nest, index, inductionVar);
      }))
    return Role::Kept;
  if (findBroadcast(store.getIndices(), inductionVar))
    return Role::Broadcast;
  return isStructured(nest, store) ? Role::Reduced : Role::Scattered;
}

SmallVector<NestOp> kernel::getSharingNests(StoreOp store) {
  SmallVector<NestOp> nests;
  for (auto nest = store->getParentOfType<NestOp>();
       nest && isDefinedOutside(nest, getViewedBuffer(store.getDest()));
       nest = nest->getParentOfType<NestOp>())
    nests.insert(nests.begin(), nest);
  return nests;
}

//===----------------------------------------------------------------------===//
// Plans
//===----------------------------------------------------------------------===//

void StorePlan::buildUpdate(ImplicitLocOpBuilder &builder, AtomicRMWKind kind,
                            Value value, Value dest, ValueRange indices) const {
  when(builder, buildNot(builder, isExclusive), [&] {
    makeAtomic(StoreOp::create(builder, kind, value, dest, indices));
  });
  when(builder, isExclusive, [&] {
    if (!fill) {
      StoreOp::create(builder, kind, value, dest, indices);
      return;
    }
    auto load = [&]() -> Value {
      return memref::LoadOp::create(builder, dest, indices);
    };
    Value old = when(builder, buildNot(builder, replacesFill), load, fill);
    StoreOp::create(builder, AtomicRMWKind::assign,
                    buildCombine(builder, builder.getLoc(), kind, old, value),
                    dest, indices);
  });
}

/// Whether `nest` does nothing with the buffer of `store` but make updates that
/// commute with it and are for the same element.
static bool isOnlyUpdated(NestOp nest, StoreOp store) {
  return llvm::all_of(store.getDest().getUsers(), [&](Operation *user) {
    auto other = dyn_cast<StoreOp>(user);
    return !nest->isAncestor(user) ||
           (other && other.getKind() == store.getKind() &&
            llvm::equal(other.getIndices(), store.getIndices()));
  });
}

/// The outermost nest that can reduce does so. Any other nest that revisits an
/// element makes the updates atomic.
static StorePlan planStore(ImplicitLocOpBuilder &builder, StoreOp store,
                           ArrayRef<NestOp> nests) {
  StorePlan plan;
  for (NestOp nest : nests) {
    Value isDistinct;
    for (BlockArgument inductionVar : nest.getInductionVars()) {
      if (getRole(store, inductionVar) == Role::Kept)
        continue;
      BroadcastIndexOp broadcast =
          findBroadcast(store.getIndices(), inductionVar);
      bool isKnown =
          broadcast && isDefinedOutside(nests.front(), broadcast.getTo());
      Index size(builder, isKnown ? OpFoldResult(broadcast.getTo())
                                  : builder.getIndexAttr(1));
      isDistinct = buildAnd(builder, isDistinct, size.ne(1));
    }
    if (!isDistinct)
      continue;
    if (isStructured(nest, store) && isOnlyUpdated(nest, store)) {
      plan.reducer = nest;
      break;
    }
    plan.isExclusive = buildAnd(builder, plan.isExclusive, isDistinct);
  }
  return plan;
}

/// Whether another store of `nest` may meet `store` in an element.
static bool hasRival(NestOp nest, StoreOp store) {
  return nest.getNumLoops() &&
         llvm::any_of(store.getDest().getUsers(), [&](Operation *user) {
           auto other = dyn_cast<StoreOp>(user);
           return other && other.getKind() == store.getKind() &&
                  other->getParentOfType<NestOp>() == nest &&
                  !llvm::equal(other.getIndices(), store.getIndices());
         });
}

StorePlans kernel::planStores(NestOp root) {
  StorePlans plans;
  root.walk([&](StoreOp store) {
    SmallVector<NestOp> nests = getSharingNests(store);
    if (store.getKind() == AtomicRMWKind::assign || nests.empty())
      return;
    ImplicitLocOpBuilder builder(store.getLoc(), nests.front());
    StorePlan &plan = plans[store] = planStore(builder, store, nests);
    if (hasRival(nests.back(), store))
      plan.isExclusive = buildNot(builder, nullptr);
  });
  return plans;
}

//===----------------------------------------------------------------------===//
// Fills
//===----------------------------------------------------------------------===//

/// The next op after `start` in its block that uses the elements of `buffer`.
static Operation *findNextUser(Operation *start, Value buffer) {
  Operation *next = nullptr;
  for (Operation *user : buffer.getUsers()) {
    Operation *op = start->getBlock()->findAncestorOpInBlock(*user);
    if (op && !isa<memref::DimOp>(user) && start->isBeforeInBlock(op) &&
        (!next || op->isBeforeInBlock(next)))
      next = op;
  }
  return next;
}

void kernel::buildFillNest(AllocOp alloc) {
  Value fill = alloc.getFill();
  if (!fill)
    return;
  alloc.getFillMutable().clear();
  Operation *user = findNextUser(alloc, alloc);
  ImplicitLocOpBuilder builder(alloc.getLoc(),
                               user ? user : alloc->getNextNode());
  auto assign = [&](ValueRange indices, ValueRange) {
    StoreOp::create(builder, AtomicRMWKind::assign, fill, alloc, indices);
  };
  // A scalar of a row is filled by scalar code, and so may stay in a register.
  if (MemRefType type = alloc.getType();
      alloc->getParentOfType<NestOp>() && getStaticVolume(type.getShape()) == 1)
    return assign(
        SmallVector<Value>(type.getRank(), Index(builder, 0).getValue()), {});
  buildNest(builder, alloc.getLoc(), getExtents(builder, alloc), /*inits=*/{},
            assign)
      ->setAttr(fillAttrName, builder.getUnitAttr());
}

bool kernel::isFillNest(Operation *op) { return op->hasAttr(fillAttrName); }

/// The store of the fill nest of `buffer`, if `user` is the next to use it.
static StoreOp findFill(Value buffer, Operation *user) {
  for (Operation *op : buffer.getUsers()) {
    Operation *nest = op->getParentOp();
    if (isFillNest(nest) && nest->getBlock() == user->getBlock() &&
        findNextUser(nest, buffer) == user)
      return dyn_cast<StoreOp>(op);
  }
  return nullptr;
}

/// Builds the condition under which `nests`, of which each holds the next, lead
/// `store` to every element. Fails if that cannot be shown.
static FailureOr<Value> buildCoverage(ImplicitLocOpBuilder &builder,
                                      StoreOp store, ArrayRef<NestOp> nests) {
  DenseMap<Value, OpFoldResult> loops;
  Value condition;
  for (NestOp nest : nests) {
    for (auto [inductionVar, extent] :
         llvm::zip_equal(nest.getInductionVars(), nest.getExtents())) {
      if (isa<Value>(extent) &&
          !isDefinedOutside(nests.front(), cast<Value>(extent)))
        return failure();
      loops[inductionVar] = extent;
      condition = buildAnd(builder, condition, Index(builder, extent).gt(0));
    }
  }
  for (auto [index, extent] : llvm::zip_equal(
           store.getIndices(), getExtents(builder, store.getDest()))) {
    if (isOneInteger(extent) && isZeroInteger(index))
      continue;
    auto broadcast = index.getDefiningOp<BroadcastIndexOp>();
    auto loop = loops.find(broadcast ? broadcast.getIndex() : index);
    if (loop == loops.end() ||
        (broadcast && !isDefinedOutside(nests.front(), broadcast.getTo())))
      return failure();
    condition = buildAnd(
        builder, condition,
        Index(builder, extent)
            .eq(broadcast ? OpFoldResult(broadcast.getTo()) : loop->second));
    loops.erase(loop);
  }
  return condition;
}

void kernel::takeOverFill(StoreOp store, StorePlan &plan) {
  Value dest = store.getDest();
  SmallVector<NestOp> nests = getSharingNests(store);
  if (plan.reducer)
    nests.erase(llvm::find(nests, plan.reducer) + 1, nests.end());
  const auto *top =
      llvm::find_if(nests, [&](NestOp nest) { return findFill(dest, nest); });
  if (top == nests.end() ||
      llvm::count_if(dest.getUsers(), [&](Operation *user) {
        return (*top)->isAncestor(user);
      }) != 1)
    return;
  ArrayRef<NestOp> path(top, nests.end());
  // No branch or loop may skip or repeat an update.
  for (Operation *op = plan.reducer ? plan.reducer : store.getOperation();
       op != *top; op = op->getParentOp())
    if (!isa<NestOp>(op->getParentOp()))
      return;

  StoreOp fill = findFill(dest, *top);
  ImplicitLocOpBuilder builder(store.getLoc(), *top);
  FailureOr<Value> covers = buildCoverage(builder, store, path);
  if (failed(covers))
    return;
  Value condition = buildAnd(builder, *covers, plan.isExclusive);
  if (condition && matchPattern(condition, m_Zero()))
    return;
  plan.fill = fill.getValue();
  plan.replacesFill = condition;
  Operation *fillNest = fill->getParentOp();
  fillNest->removeAttr(fillAttrName);
  when(builder, buildNot(builder, condition),
       [&] { builder.clone(*fillNest); });
  fillNest->erase();
}
