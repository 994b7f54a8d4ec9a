//===- SharedPatterns.cpp - Patterns that control flow keeps --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/SharedPatterns.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"

#include <deque>

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// Traces sparsity patterns back through loops and branches. It optimistically
/// assumes that a cycle of channels preserves the pattern.
struct PatternFinder {
  /// The earliest value with the pattern of `value`, or null if the search only
  /// leads back to a channel that is being visited.
  Value find(Value value);

  /// The channels that are not yet known to change their pattern.
  DenseMap<Value, Channel *> candidates;
  DenseSet<Channel *> open;
};
} // namespace

Value PatternFinder::find(Value value) {
  while (Value earlier = getPatternOperand(value))
    value = earlier;
  Channel *channel = candidates.lookup(value);
  if (!channel)
    return value;
  if (!open.insert(channel).second)
    return nullptr;
  SetVector<Value> found;
  for (OpOperand *input : channel->inputs)
    if (Value pattern = find(input->get()))
      found.insert(pattern);
  open.erase(channel);
  if (found.size() <= 1)
    return found.empty() ? nullptr : found.front();
  for (Value member : channel->values)
    candidates.erase(member);
  return value;
}

static void carryValues(Channel &channel, Value pattern) {
  Type type = channel.values.front().getType();
  Type valuesType = SparseFormat::get(type)->getValuesType(type);
  for (OpOperand *input : channel.inputs) {
    ImplicitLocOpBuilder builder(input->get().getLoc(), input->getOwner());
    input->set(castTo(builder, getPayload(builder, input->get()), valuesType));
  }
  for (Value value : channel.values) {
    ImplicitLocOpBuilder builder(value.getLoc(), value.getContext());
    builder.setInsertionPointAfterValue(value);
    value.setType(valuesType);
    auto whole = WithValuesOp::create(builder, pattern, value);
    whole.getResult().setType(type);
    value.replaceAllUsesExcept(whole, whole);
  }
}

void autodiff::carryValuesOnly(Block &block) {
  PatternFinder finder;
  std::deque<std::pair<Operation *, Channel>> channels;
  block.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!hasChannels(op))
      return;
    for (Channel &channel : getChannels(op)) {
      if (!SparseFormat::get(channel.values.front().getType()))
        continue;
      channels.emplace_back(op, channel);
      for (Value value : channel.values)
        finder.candidates[value] = &channels.back().second;
    }
  });
  for (auto &[op, channel] : channels) {
    Value pattern = finder.find(channel.values.front());
    for (Value value : channel.values)
      finder.candidates.erase(value);
    if (pattern && pattern.getDefiningOp() != op &&
        !op->isAncestor(pattern.getParentRegion()->getParentOp()))
      carryValues(channel, pattern);
  }
}
