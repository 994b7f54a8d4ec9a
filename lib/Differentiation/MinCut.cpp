//===- MinCut.cpp - Minimum cut of a flow network -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MinCut.h"

using namespace mlir;
using namespace mlir::autodiff;

unsigned MinCut::addNode() {
  leaving.emplace_back();
  return leaving.size() - 1;
}

void MinCut::addEdge(unsigned from, unsigned to, int64_t capacity) {
  leaving[from].push_back(edges.size());
  edges.push_back({to, capacity});
  leaving[to].push_back(edges.size());
  edges.push_back({from, 0});
}

/// The Edmonds-Karp algorithm, with the breadth-first search run from the sink.
/// One search thus gives an augmenting path for every edge that leaves the
/// source. It terminates because each round increases a flow that the finite
/// capacities bound.
std::optional<BitVector> MinCut::solve() {
  SmallVector<unsigned> nextEdge(leaving.size());
  while (true) {
    BitVector reachesSink(leaving.size());
    SmallVector<unsigned> queue = {kSink}, firstEdges;
    reachesSink.set(kSink);
    for (size_t i = 0; i < queue.size(); ++i) {
      for (unsigned back : leaving[queue[i]]) {
        unsigned from = edges[back].to, edge = back ^ 1;
        if (edges[edge].residualCapacity == 0 || reachesSink.test(from))
          continue;
        if (from == kSource) {
          firstEdges.push_back(edge);
          continue;
        }
        reachesSink.set(from);
        nextEdge[from] = edge;
        queue.push_back(from);
      }
    }
    if (firstEdges.empty())
      return reachesSink;

    for (unsigned first : firstEdges) {
      SmallVector<unsigned> path = {first};
      int64_t flow = edges[first].residualCapacity;
      while (flow != 0 && edges[path.back()].to != kSink) {
        path.push_back(nextEdge[edges[path.back()].to]);
        flow = std::min(flow, edges[path.back()].residualCapacity);
      }
      if (flow > kInfinite / 2)
        return std::nullopt;
      for (unsigned edge : path) {
        edges[edge].residualCapacity -= flow;
        edges[edge ^ 1].residualCapacity += flow;
      }
    }
  }
}
