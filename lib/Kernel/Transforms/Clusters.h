//===- Clusters.h - Merging ops without making a cycle ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_TRANSFORMS_CLUSTERS_H
#define AUTODIFF_LIB_KERNEL_TRANSFORMS_CLUSTERS_H

#include "mlir/IR/Block.h"
#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace mlir::autodiff::kernel {

/// Ops of one block that will run as one.
struct Cluster {
  /// In no particular order.
  SmallVector<Operation *, 1> ops;
  /// The clusters that must run before and after this one, each with the most
  /// loops that it could share with this one.
  llvm::SmallDenseMap<Cluster *, unsigned, 4> before, after;
  /// Where the cluster stands in an order that respects those.
  size_t position;
};

/// The dependences among the ops of a block. Each op starts as a cluster.
class ClusterGraph {
public:
  explicit ClusterGraph(Block &block);

  Cluster *getCluster(Operation *op) const { return clusterOf.lookup(op); }

  /// Makes `later`, which follows in the block, wait for `earlier` in all but
  /// the first `depth` loops.
  void addDependence(Operation *earlier, Operation *later, unsigned depth);

  /// The most loops that the dependences between two clusters let them share.
  static unsigned getDepth(Cluster *a, Cluster *b);

  /// Merges two clusters, unless a third has to run between them, or it would
  /// take too long to tell. Returns the merged cluster or null.
  Cluster *merge(Cluster *a, Cluster *b);

  /// The clusters, in an order in which they can run.
  SmallVector<Cluster *> getSchedule();

private:
  std::deque<Cluster> clusters;
  DenseMap<Operation *, Cluster *> clusterOf;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_KERNEL_TRANSFORMS_CLUSTERS_H
