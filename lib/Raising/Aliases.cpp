//===- Aliases.cpp - Buffers that may be the same memory ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Buffers.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;

/// Whether `a` and `b` get their values at the same moment.
static bool areSimultaneous(Value a, Value b) {
  return a.getDefiningOp() == b.getDefiningOp() &&
         a.getParentBlock() == b.getParentBlock();
}

/// Whether `earlier` is in scope where `later` is defined.
static bool precedes(Value earlier, Value later, DominanceInfo &dominance) {
  return dominance.properlyDominates(
      earlier, isa<OpResult>(later) ? later.getDefiningOp()
                                    : &later.getParentBlock()->front());
}

/// Follows the later of the two bases back to what flows into it, until they
/// are the same. Two results or two carried values of one op are followed
/// together, which shows that buffers that a loop swaps stay distinct.
static bool mayAlias(Value first, Value second, DominanceInfo &dominance) {
  SetVector<std::pair<Value, Value>> pairs;
  pairs.insert({first, second});
  for (size_t i = 0; i < pairs.size(); ++i) {
    auto [a, b] = pairs[i];
    if (a == b)
      return true;
    if (!precedes(b, a, dominance))
      std::swap(a, b);
    std::optional<Channel> later = findChannel(a);
    if (!later)
      continue;
    std::optional<Channel> beside =
        areSimultaneous(a, b) ? findChannel(b) : std::nullopt;
    for (auto [edge, input] : llvm::enumerate(later->inputs))
      pairs.insert({getBase(input->get()),
                    beside ? getBase(beside->inputs[edge]->get()) : b});
  }
  return false;
}

DenseMap<Value, SmallVector<Value>>
raising::findAliases(ArrayRef<Value> bases, DominanceInfo &dominance) {
  DenseMap<Value, SmallVector<Value>> aliases;
  DenseSet<Value> done;
  for (Value chosen : bases) {
    if (!findChannel(chosen))
      continue;
    done.insert(chosen);
    for (Value other : bases) {
      if (done.contains(other) ||
          !(areSimultaneous(chosen, other) ||
            precedes(chosen, other, dominance) ||
            precedes(other, chosen, dominance)) ||
          !mayAlias(chosen, other, dominance))
        continue;
      aliases[chosen].push_back(other);
      aliases[other].push_back(chosen);
    }
  }
  return aliases;
}
