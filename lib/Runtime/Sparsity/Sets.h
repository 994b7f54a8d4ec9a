//===- Sets.h - Sets of columns ---------------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_SPARSITY_SETS_H
#define AUTODIFF_LIB_RUNTIME_SPARSITY_SETS_H

#include "../Vector.h"

namespace autodiff::runtime {

/// Immutable sets of columns, each named by a number: 0 is the empty set, `j +
/// 1` has column `j` alone, and a negative number is a node of this store.
///
/// A node is a sorted list, or a pending union of two sets. A union is carried
/// out once listing it would cost about twice its largest list. Adding columns
/// one by one thus takes amortized logarithmic time, and listing a set takes
/// time in proportion to its size.
class SetStore {
public:
  /// Fails the call unless `set` names one.
  bool check(int64_t set) const;
  /// Both must have been checked. If memory runs out, the call fails.
  int64_t unite(int64_t a, int64_t b);
  /// The columns of `set`, in order. They last until the next call of a method.
  std::span<const int32_t> list(int64_t set) { return listUnion(set, 0); }
  void clear();

private:
  struct Node {
    /// The two sets of a union, or the start of a list and 0.
    int64_t first, second;
    /// The steps that listing takes, and the length of the longest list on the
    /// way.
    int64_t cost, longest;
    /// A list that is known to contain this set, or 0.
    int64_t superset = 0;
  };

  Node describe(int64_t set) const {
    return set > 0 ? Node{0, 0, 1, 1} : nodes[~set];
  }
  int64_t add(Node node) { return nodes.push(node) ? -std::ssize(nodes) : 0; }
  std::span<const int32_t> listUnion(int64_t a, int64_t b);
  bool isListWith(int64_t list, int64_t set);

  Vector<Node> nodes;
  Vector<int32_t> lists, listed;
  Vector<int64_t> pending;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_SPARSITY_SETS_H
