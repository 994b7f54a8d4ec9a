//===- Analysis.cpp - The fronts of a sparse factorization ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Analysis.h"

using namespace autodiff::runtime;

namespace {
/// A vertex of the elimination tree, which may have absorbed others.
struct Node {
  /// The entries of its rows of the factor, from the diagonal on.
  int64_t countEntries() const {
    return int64_t(numPivots) * (numPivots + 1) / 2 +
           int64_t(numPivots) * borderSize;
  }

  /// -1 for a root.
  int32_t parent = -1;
  int32_t numPivots = 1, borderSize = 0;
  /// How many of those entries are stored only because of merging.
  int64_t numZeros = 0;
  /// Whether its parent has absorbed it.
  bool isMerged = false;
  /// For one that is not merged: how many fronts its subtree has, and its own
  /// number.
  int32_t numFronts = 1, front = -1;
};
} // namespace

/// Finds the elimination tree, whose nodes are the `places` of the vertices.
/// Column `j` of the factor has an entry in each row on a path from an earlier
/// neighbour up to `j`.
static bool buildTree(const Graph &graph, const Vector<int32_t> &places,
                      Vector<Node> &nodes) {
  struct Link {
    int32_t parent, lastVisit, count;
  };
  int32_t n = graph.size();
  Vector<int32_t> vertices;
  Vector<Link> links;
  if (!vertices.grow(n) || !links.fill(n, {-1, -1, 0}) ||
      !nodes.fill(n, Node()))
    return false;
  for (int32_t vertex = 0; vertex < n; ++vertex)
    vertices[places[vertex]] = vertex;
  for (int32_t j = 0; j < n; ++j) {
    for (int32_t neighbour : graph[vertices[j]]) {
      for (int32_t i = places[neighbour]; i < j && links[i].lastVisit != j;
           i = links[i].parent) {
        links[i] = {links[i].parent < 0 ? j : links[i].parent, j,
                    links[i].count + 1};
      }
    }
    if (autodiffRtFailed())
      return false;
  }
  for (int32_t j = 0; j < n; ++j) {
    nodes[j].parent = links[j].parent;
    nodes[j].borderSize = links[j].count;
  }
  return true;
}

/// Merges each node into its parent if `accepts` the result. Afterwards, no
/// parent is a merged node.
static void merge(Vector<Node> &nodes, auto accepts) {
  for (Node &child : nodes) {
    if (child.isMerged || child.parent < 0)
      continue;
    Node &parent = nodes[child.parent], both = parent;
    both.numPivots += child.numPivots;
    both.numZeros += child.numZeros + both.countEntries() -
                     parent.countEntries() - child.countEntries();
    child.isMerged = accepts(both);
    if (child.isMerged)
      parent = both;
  }
  for (size_t j = nodes.size(); j--;)
    if (int32_t &parent = nodes[j].parent;
        parent >= 0 && nodes[parent].isMerged)
      parent = nodes[parent].parent;
}

/// Numbers the fronts in postorder, and returns how many there are.
static int32_t numberFronts(Vector<Node> &nodes) {
  int32_t count = 0;
  for (Node &node : nodes)
    if (!node.isMerged)
      (node.parent < 0 ? count : nodes[node.parent].numFronts) +=
          node.numFronts;
  // From here on, `numFronts` is the end of the numbers that are still free.
  int32_t end = count;
  for (size_t j = nodes.size(); j--;) {
    Node &node = nodes[j];
    if (node.isMerged) {
      node.front = nodes[node.parent].front;
      continue;
    }
    int32_t &free = node.parent < 0 ? end : nodes[node.parent].numFronts;
    node.front = free - 1;
    free -= std::exchange(node.numFronts, node.front);
  }
  return count;
}

bool Analysis::compute(SquarePattern pattern, bool isSymmetric) {
  int32_t n = pattern.size();
  if (isSymmetric ? !rowPlaces.grow(n) : !matchRows(pattern, rowPlaces))
    return false;
  if (isSymmetric)
    std::iota(rowPlaces.begin(), rowPlaces.end(), 0);
  Graph graph;
  auto visitEdges = [&](auto add) {
    for (int32_t row = 0; row < n; ++row) {
      for (int64_t column : pattern.getRow(row)) {
        if (column == rowPlaces[row])
          continue;
        add(rowPlaces[row], int32_t(column));
        add(column, rowPlaces[row]);
      }
    }
  };
  Vector<Node> nodes;
  if (!graph.build(n, visitEdges) || !orderVertices(graph, columnPlaces) ||
      !buildTree(graph, columnPlaces, nodes))
    return false;

  // Some stored zeros cost less than a front of its own does.
  merge(nodes, [](const Node &both) { return both.numZeros == 0; });
  merge(nodes, [](const Node &both) {
    return both.numZeros <= 32 + both.countEntries() / 8;
  });
  int32_t numFronts = numberFronts(nodes);
  Groups<int32_t> pivots;
  Vector<int32_t> renumbered;
  if (!children.build(numFronts,
                      [&](auto add) {
                        for (const Node &node : nodes)
                          if (!node.isMerged && node.parent >= 0)
                            add(nodes[node.parent].front, node.front);
                      }) ||
      !pivots.build(numFronts,
                    [&](auto add) {
                      for (int32_t j = 0; j < n; ++j)
                        add(nodes[j].front, j);
                    }) ||
      !renumbered.grow(n) || !numPivots.grow(numFronts))
    return false;
  for (int32_t front = 0; front < numFronts; ++front)
    numPivots[front] = int32_t(pivots[front].size());
  for (int32_t j = 0; j < n; ++j)
    renumbered[pivots.items[j]] = j;
  for (int32_t &place : columnPlaces)
    place = renumbered[place];
  for (int32_t &place : rowPlaces)
    place = columnPlaces[place];
  return findIndices(graph) && placeEntries(pattern) && schedule();
}

/// A border has the later neighbours of the pivots, and the borders of the
/// children.
bool Analysis::findIndices(const Graph &graph) {
  int32_t n = graph.size(), first = 0;
  Vector<int32_t> vertices, marks, own;
  if (!vertices.grow(n) || !marks.fill(n, -1) || !own.grow(n) ||
      !indices.starts.push(0))
    return false;
  for (int32_t vertex = 0; vertex < n; ++vertex)
    vertices[columnPlaces[vertex]] = vertex;
  for (int32_t front = 0; front < children.size(); ++front) {
    int32_t end = first + numPivots[front];
    int32_t *border = own.begin() + numPivots[front], *next = border;
    auto add = [&](int32_t place) {
      if (place >= end && std::exchange(marks[place], front) != front)
        *next++ = place;
    };
    std::iota(own.begin(), border, first);
    for (; first < end; ++first)
      for (int32_t neighbour : graph[vertices[first]])
        add(columnPlaces[neighbour]);
    for (int32_t child : children[front])
      std::ranges::for_each(indices[child].subspan(numPivots[child]), add);
    std::sort(border, next);
    if (!indices.items.append({own.begin(), next}) ||
        !indices.starts.push(std::ssize(indices.items)))
      return false;
  }
  return true;
}

bool Analysis::placeEntries(SquarePattern pattern) {
  Vector<int32_t> owners, own;
  for (int32_t front = 0; front < getNumFronts(); ++front)
    if (!owners.fill(numPivots[front], front))
      return false;
  auto visitEntries = [&](auto add) {
    int32_t number = 0;
    for (int32_t row = 0; row < pattern.size(); ++row) {
      for (int64_t column : pattern.getRow(row)) {
        Entry entry{number++, rowPlaces[row], columnPlaces[column]};
        add(owners[std::min(entry.row, entry.column)], entry);
      }
    }
  };
  if (!entries.build(getNumFronts(), visitEntries) ||
      !own.grow(pattern.size()) || !positions.grow(indices.items.size()))
    return false;
  for (int32_t front = 0; front < getNumFronts(); ++front) {
    for (int32_t position = 0; int32_t place : indices[front])
      own[place] = position++;
    for (Entry &entry : entries[front])
      entry = {entry.number, own[entry.row], own[entry.column]};
    for (int32_t child : children[front])
      for (int64_t i = indices.starts[child] + numPivots[child];
           i < indices.starts[child + 1]; ++i)
        positions[i] = own[indices.items[i]];
  }
  return true;
}

/// The first stage has whole subtrees that are a small part of the work. Each
/// other front is a range of its own, in the stage after its children's.
bool Analysis::schedule() {
  constexpr double kNumShares = 64, kFrontWork = 2000, kLeastTaskWork = 1 << 18;
  auto getWork = [&](int32_t front) {
    auto size = double(indices[front].size());
    return kFrontWork + size * size * (numPivots[front] + 8);
  };
  Vector<double> subtrees;
  Vector<int32_t> heights;
  if (!subtrees.grow(getNumFronts()) || !heights.grow(getNumFronts()))
    return false;
  double total = 0;
  for (int32_t front = 0; front < getNumFronts(); ++front)
    total += getWork(front);
  double share = std::max(total / kNumShares, kLeastTaskWork);
  int32_t numStages = 1;
  // Whether a front's parent is in its stage, and so must be in its range.
  Vector<bool> isInner;
  if (!isInner.grow(getNumFronts()))
    return false;
  for (int32_t front = 0; front < getNumFronts(); ++front) {
    subtrees[front] = getWork(front);
    int32_t height = 1;
    for (int32_t child : children[front]) {
      subtrees[front] += subtrees[child];
      height = std::max(height, heights[child] + 1);
    }
    heights[front] = subtrees[front] <= share ? 0 : height;
    numStages = std::max(numStages, heights[front] + 1);
    for (int32_t child : children[front])
      isInner[child] = heights[front] == 0;
  }
  return stages.build(numStages, [&](auto add) {
    double work = 0;
    for (int32_t first = 0, last = 0; last < getNumFronts(); ++last) {
      if (isInner[last])
        continue;
      work += subtrees[last];
      if (work < share / 2 && last + 1 < getNumFronts() &&
          heights[last + 1] == 0)
        continue;
      add(heights[last], Range{std::exchange(first, last + 1), last});
      work = 0;
    }
  });
}
