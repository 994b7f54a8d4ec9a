//===- StoreGroups.cpp - Strided stores that interleave -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StoreGroups.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// Adds `weight * index` to a sum of multiples of values. The constant term is
/// that of the null value.
static void addTerms(DenseMap<Value, uint64_t> &terms, Value index,
                     uint64_t weight, int depth = 12) {
  Operation *op = depth ? index.getDefiningOp() : nullptr;
  if (std::optional<int64_t> constant = getConstantIntValue(index)) {
    terms[Value()] += weight * *constant;
  } else if (isa_and_present<arith::AddIOp, arith::SubIOp>(op)) {
    addTerms(terms, op->getOperand(0), weight, depth - 1);
    addTerms(terms, op->getOperand(1),
             isa<arith::AddIOp>(op) ? weight : -weight, depth - 1);
  } else if (isa_and_present<arith::MulIOp>(op) &&
             getConstantIntValue(op->getOperand(1))) {
    addTerms(terms, op->getOperand(0),
             weight * *getConstantIntValue(op->getOperand(1)), depth - 1);
  } else {
    terms[index] += weight;
  }
}

static std::optional<int64_t> getDistance(StoreOp from, StoreOp to) {
  DenseMap<Value, uint64_t> terms;
  addTerms(terms, to.getIndices()[0], 1);
  addTerms(terms, from.getIndices()[0], -1);
  if (llvm::any_of(terms, [](auto term) { return term.first && term.second; }))
    return std::nullopt;
  return int64_t(terms.lookup(Value()));
}

/// Makes a group of `accesses`, which are all that a block has of one buffer.
static StoreGroup makeGroup(Block &block, ArrayRef<Operation *> accesses,
                            const Variations &variations) {
  auto first = dyn_cast<StoreOp>(accesses.front());
  if (!first)
    return {};
  Variation variation = variations[first.getIndices()[0]];
  Type type = first.getValue().getType();
  if (variation.step < 0 || !variation.isShuffled() || type.isInteger(1) ||
      type.isBF16())
    return {};
  // The first store goes in the middle, since others may lie before it.
  int64_t step = variation.step;
  StoreGroup group(2 * step - 1);
  for (Operation *access : accesses) {
    auto store = dyn_cast<StoreOp>(access);
    if (!store || store->getBlock() != &block ||
        store.getKind() != first.getKind())
      return {};
    int64_t distance = getDistance(first, store).value_or(step);
    if (distance <= -step || distance >= step ||
        std::exchange(group[step - 1 + distance], store))
      return {};
  }
  auto isPresent = [](StoreOp store) { return bool(store); };
  group.erase(group.begin(), llvm::find_if(group, isPresent));
  if (llvm::any_of(ArrayRef(group).drop_front(step), isPresent))
    return {};
  group.truncate(step);
  return group;
}

StoreGroups kernel::findStoreGroups(Block &block, const Variations &variations,
                                    bool allowsGaps) {
  llvm::MapVector<Value, SmallVector<Operation *, 4>> buffers;
  block.walk([&](Operation *op) {
    if (std::optional<Access> access = Access::get(op))
      buffers[access->getBase()].push_back(op);
  });
  StoreGroups groups;
  for (ArrayRef<Operation *> accesses : llvm::make_second_range(buffers)) {
    StoreGroup group = makeGroup(block, accesses, variations);
    if (group.empty() || (!allowsGaps && accesses.size() < group.size()))
      continue;
    groups.members.insert_range(accesses);
    groups.byLast[accesses.back()] = std::move(group);
  }
  return groups;
}
