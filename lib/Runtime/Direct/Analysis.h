//===- Analysis.h - The fronts of a sparse factorization --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The multifrontal method (Liu, "The multifrontal method for sparse matrix
// solution") factors a sparse matrix as a tree of small dense matrices, called
// fronts. Each front eliminates some pivots. That updates its other rows and
// columns, called its border, and its parent takes those over.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DIRECT_ANALYSIS_H
#define AUTODIFF_LIB_RUNTIME_DIRECT_ANALYSIS_H

#include "Ordering.h"

namespace autodiff::runtime {

/// All that depends on the pattern alone. Rows and columns are numbered by
/// their *places* in the order of elimination.
class Analysis {
public:
  /// A stored entry, at positions in the `indices` of its front.
  struct Entry {
    int32_t number, row, column;
  };

  /// The most entries and rows, together, that 32-bit positions allow.
  static constexpr int64_t kLargestSize = INT32_MAX / 3;

  /// Rows and columns get the same places if `isSymmetric`. Returns false if
  /// the call has failed.
  bool compute(SquarePattern pattern, bool isSymmetric);

  int32_t getNumFronts() const { return indices.size(); }
  int32_t getBorderSize(int32_t front) const {
    return int32_t(indices[front].size()) - numPivots[front];
  }
  /// Where the border of `front` lies in the indices of its parent.
  const int32_t *getPositions(int32_t front) const {
    return positions.begin() + indices.starts[front] + numPivots[front];
  }

  /// Calls `visit(front, scratch)` in parallel, for each front after all its
  /// children, or else before them.
  template <typename Visit>
  void traverse(bool isUpward, int64_t scratchBytes, Visit visit) const;

  Vector<int32_t> rowPlaces, columnPlaces;
  /// For each front, in postorder: the places of its pivots, which are
  /// consecutive, and then the sorted ones of its border.
  Groups<int32_t> indices;
  Vector<int32_t> numPivots;
  Groups<int32_t> children;
  /// An entry belongs to the front that eliminates its row or its column first.
  Groups<Entry> entries;

private:
  /// Consecutive fronts that one thread takes.
  struct Range {
    int32_t first, last;
  };

  bool findIndices(const Graph &graph);
  bool placeEntries(SquarePattern pattern);
  bool schedule();

  Vector<int32_t> positions;
  /// The ranges of a stage need only those of earlier stages.
  Groups<Range> stages;
};

template <typename Visit>
void Analysis::traverse(bool isUpward, int64_t scratchBytes,
                        Visit visit) const {
  for (int32_t step = 0; step < stages.size(); ++step) {
    int32_t height = isUpward ? step : stages.size() - 1 - step;
    std::span<Range> stage = stages[height];
    auto run = [&](Range range, void *scratch) {
      for (int32_t i = 0; i <= range.last - range.first && !autodiffRtFailed();
           ++i)
        visit(isUpward ? range.first + i : range.last - i, scratch);
    };
    // The few large fronts near the root each use all threads instead.
    if (height == 0 || std::ssize(stage) >= Frame::current().getNumThreads())
      launch(std::ssize(stage), scratchBytes,
             [&](int64_t task, void *scratch) { run(stage[task], scratch); });
    else
      launch(1, scratchBytes, [&](int64_t, void *scratch) {
        for (Range range : stage)
          run(range, scratch);
      });
  }
}

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DIRECT_ANALYSIS_H
