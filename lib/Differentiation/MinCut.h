//===- MinCut.h - Minimum cut of a flow network -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_MINCUT_H
#define AUTODIFF_LIB_DIFFERENTIATION_MINCUT_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SmallVector.h"

#include <optional>

namespace mlir::autodiff {

/// A flow network from `kSource` to `kSink`.
/// `SplitBlock` uses its minimum cut to choose which values to save as
/// residuals, and which to rematerialize.
class MinCut {
public:
  static constexpr unsigned kSource = 0, kSink = 1;
  /// The capacity of an edge that must not be cut. The finite capacities must
  /// stay far below it.
  static constexpr int64_t kInfinite = int64_t(1) << 62;

  unsigned addNode();
  void addEdge(unsigned from, unsigned to, int64_t capacity = kInfinite);

  /// Returns the nodes on the sink's side of the minimum cut that is nearest to
  /// the sink, or nothing if every cut is infinite.
  std::optional<BitVector> solve();

private:
  /// Edge `i ^ 1` is the reverse of edge `i`.
  struct Edge {
    unsigned to;
    int64_t residualCapacity;
  };

  SmallVector<Edge, 0> edges;
  SmallVector<SmallVector<unsigned>, 0> leaving = {{}, {}};
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_MINCUT_H
