//===- MinCut.h - The cheapest values that separate two sets ----*- C++ -*-===//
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
class MinCut {
public:
  static constexpr unsigned kSource = 0, kSink = 1;
  /// A capacity that the finite ones must stay far below.
  static constexpr int64_t kInfinite = int64_t(1) << 62;

  unsigned addNode();
  void addEdge(unsigned from, unsigned to, int64_t capacity = kInfinite);

  /// The nodes on the sink's side of the minimum cut that lies nearest to it,
  /// or nothing if every cut is infinite.
  std::optional<BitVector> solve();

private:
  /// Edge `i ^ 1` is the reverse of edge `i`.
  struct Edge {
    unsigned to;
    int64_t room;
  };

  SmallVector<Edge, 0> edges;
  SmallVector<SmallVector<unsigned>, 0> leaving = {{}, {}};
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_MINCUT_H
