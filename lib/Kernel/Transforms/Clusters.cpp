//===- Clusters.cpp - Merging ops without making a cycle ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The graph keeps a topological order, and a merge looks at and reorders only
// the clusters between the two, as in Pearce and Kelly's dynamic topological
// sort.
//
//===----------------------------------------------------------------------===//

#include "Clusters.h"

#include "mlir/IR/Operation.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::autodiff::kernel;

/// Bounds each search, so that all merges together take time linear in the size
/// of the block.
static constexpr size_t maxVisited = 1000;

using Edges = decltype(Cluster::before);

ClusterGraph::ClusterGraph(Block &block) {
  for (Operation &op : block) {
    clusters.push_back({{&op}, Edges(), Edges(), clusters.size()});
    clusterOf[&op] = &clusters.back();
  }
}

static void link(Cluster *earlier, Cluster *later, unsigned depth) {
  if (earlier == later)
    return;
  unsigned &known = earlier->after.try_emplace(later, depth).first->second;
  later->before[earlier] = known = std::min(known, depth);
}

void ClusterGraph::addDependence(Operation *earlier, Operation *later,
                                 unsigned depth) {
  link(getCluster(earlier), getCluster(later), depth);
}

unsigned ClusterGraph::getDepth(Cluster *a, Cluster *b) {
  if (a->position > b->position)
    std::swap(a, b);
  auto edge = a->after.find(b);
  return edge == a->after.end() ? UINT_MAX : edge->second;
}

static void sortByPosition(MutableArrayRef<Cluster *> clusters) {
  llvm::sort(clusters,
             [](Cluster *a, Cluster *b) { return a->position < b->position; });
}

/// Returns the clusters between `start` and `end` that are reachable from
/// `start` along `edges`, in order. Fails if one of them has an edge to `end`,
/// since the merge would make a cycle, or if there are too many.
static FailureOr<SmallVector<Cluster *>>
findBetween(Cluster *start, Cluster *end, Edges Cluster::*edges) {
  auto [low, high] = std::minmax(start->position, end->position);
  SetVector<Cluster *> found;
  found.insert(start);
  for (size_t next = 0; next < found.size(); ++next) {
    for (Cluster *neighbor : llvm::make_first_range(found[next]->*edges)) {
      if ((neighbor == end && next) || found.size() > maxVisited)
        return failure();
      if (low < neighbor->position && neighbor->position < high)
        found.insert(neighbor);
    }
  }
  SmallVector<Cluster *> between(llvm::drop_begin(found));
  sortByPosition(between);
  return between;
}

Cluster *ClusterGraph::merge(Cluster *a, Cluster *b) {
  if (a->position > b->position)
    std::swap(a, b);
  assert(!a->ops.empty() && !b->ops.empty() &&
         "a cluster that was merged away must not be used");
  auto late = findBetween(a, b, &Cluster::after);
  if (failed(late))
    return nullptr;
  auto early = findBetween(b, a, &Cluster::before);
  if (failed(early))
    return nullptr;

  // The predecessors of `b` move before the merged cluster, and the successors
  // of `a` move after it.
  SmallVector<size_t> positions = {a->position, b->position};
  for (Cluster *cluster : llvm::concat<Cluster *>(*early, *late))
    positions.push_back(cluster->position);
  llvm::sort(positions);
  if (a->ops.size() < b->ops.size())
    std::swap(a, b);
  early->append({b, a});
  for (auto [cluster, position] :
       llvm::zip_equal(llvm::concat<Cluster *>(*early, *late), positions))
    cluster->position = position;

  for (auto [neighbor, depth] : std::exchange(b->before, Edges())) {
    neighbor->after.erase(b);
    link(neighbor, a, depth);
  }
  for (auto [neighbor, depth] : std::exchange(b->after, Edges())) {
    neighbor->before.erase(b);
    link(a, neighbor, depth);
  }
  for (Operation *op : std::exchange(b->ops, {})) {
    a->ops.push_back(op);
    clusterOf[op] = a;
  }
  return a;
}

SmallVector<Cluster *> ClusterGraph::getSchedule() {
  SmallVector<Cluster *> schedule;
  for (Cluster &cluster : clusters)
    if (!cluster.ops.empty())
      schedule.push_back(&cluster);
  sortByPosition(schedule);
  return schedule;
}
