//===- Sets.cpp - Sets of columns -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sets.h"

#include <algorithm>

using namespace autodiff::runtime;

/// A union that takes at most this many steps is always carried out.
static constexpr int64_t kCheapCost = 32;

bool SetStore::check(int64_t set) const {
  if (set <= INT32_MAX && set >= -std::ssize(nodes))
    return true;
  Frame::current().fail(AutodiffCheckFailed, nullptr,
                        Message() << set << " names no set of columns");
  return false;
}

std::span<const int32_t> SetStore::listUnion(int64_t a, int64_t b) {
  listed.truncate(0);
  pending.truncate(0);
  for (bool ok = pending.push(a) && pending.push(b);
       ok && pending.size() != 0;) {
    int64_t set = pending.end()[-1];
    pending.truncate(pending.size() - 1);
    if (set >= 0) {
      ok = set == 0 || listed.push(static_cast<int32_t>(set - 1));
    } else if (Node node = describe(set); node.second != 0) {
      ok = pending.push(node.first) && pending.push(node.second);
    } else {
      ok = listed.append(
          {&lists[node.first], static_cast<size_t>(node.longest)});
    }
  }
  std::sort(listed.begin(), listed.end());
  return {listed.begin(), std::unique(listed.begin(), listed.end())};
}

/// Whether `list` names a list that contains `set`. The parts of `set` remember
/// that, so the many sets that share a large part, as the results of a softmax
/// do, pay for it once.
bool SetStore::isListWith(int64_t list, int64_t set) {
  Node whole = describe(list);
  if (list > 0 || whole.second != 0)
    return false;
  auto has = [&](int32_t column) {
    const int32_t *begin = &lists[whole.first];
    return std::binary_search(begin, begin + whole.longest, column);
  };
  pending.truncate(0);
  bool holds = pending.push(set);
  for (size_t i = 0; holds && i < pending.size(); ++i) {
    int64_t part = pending[i];
    Node node = describe(part);
    if (part > 0)
      holds = has(static_cast<int32_t>(part - 1));
    else if (part == list || node.superset == list)
      continue;
    else if (node.second != 0)
      holds = pending.push(node.first) && pending.push(node.second);
    else
      holds = node.longest <= whole.longest &&
              std::all_of(&lists[node.first], &lists[node.first] + node.longest,
                          has);
  }
  for (int64_t part : pending)
    if (holds && part < 0)
      nodes[~part].superset = list;
  return holds;
}

int64_t SetStore::unite(int64_t a, int64_t b) {
  if (a == b || a == 0 || b == 0)
    return a == 0 ? b : a;
  Node left = describe(a), right = describe(b);
  Node both{a, b, left.cost + right.cost + 1,
            std::max(left.longest, right.longest)};
  if (both.cost > kCheapCost && both.cost <= 2 * both.longest)
    return add(both);
  if (both.cost > kCheapCost && isListWith(a, b))
    return a;
  if (both.cost > kCheapCost && isListWith(b, a))
    return b;
  std::span<const int32_t> columns = listUnion(a, b);
  int64_t size = std::ssize(columns), start = std::ssize(lists);
  // Reusing a list keeps a loop whose sets have stopped growing from taking
  // memory.
  if (left.second == 0 && left.longest == size)
    return a;
  if (right.second == 0 && right.longest == size)
    return b;
  return lists.append(columns) ? add({start, 0, size, size}) : 0;
}

void SetStore::clear() {
  nodes.release();
  lists.release();
  listed.release();
}
