//===- Activity.h - Activity analysis ---------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_ACTIVITY_H
#define AUTODIFF_LIB_DIFFERENTIATION_ACTIVITY_H

#include "autodiff/Analysis/Effects.h"

namespace mlir::autodiff {

/// Finds the values that are *varied*, because they depend on a source, and
/// those that are *active*, because a sink also depends on them. Sources are
/// the differentiated inputs, and sinks are the differentiated outputs.
///
/// Both properties are reachability in one dependency graph, whose nodes are
/// values and the symbols of globals. A value that refers to memory stands for
/// everything that the memory ever holds. For an op without a rule, everything
/// that it defines is assumed to depend on everything that it reads.
class Activity {
public:
  Activity(ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks);

  bool isVaried(Value value) const;
  bool isActive(Value value) const;

  /// The next op on a path from the active `value` to a sink, or null if
  /// `value` is itself a sink.
  Operation *getNextOp(Value value) const;

  /// The source on which the varied `value` depends.
  Value getSource(Value value) const;

  /// The active values that the regions of `op` capture and use on a path to a
  /// sink.
  SmallVector<Value> getActiveCaptures(Operation *op) const;

  /// Reports an error if an active value passes through memory, where no
  /// gradient can follow it.
  LogicalResult
  checkMemory(function_ref<InFlightDiagnostic(Operation *)> emitError) const;

private:
  using Key = llvm::PointerUnion<Value, Attribute>;

  struct Edge {
    unsigned from, to;
    Operation *op;
  };

  struct Node {
    Key key;
    SmallVector<unsigned, 2> out, in;
    /// A source that the node depends on, or null if the node is not varied.
    Value source;
    bool isActive = false;
    Operation *next = nullptr;
  };

  unsigned getNode(Key key);
  const Node *findNode(Value value) const;
  void addEdge(Key from, Key to, Operation *op);
  void addFlow(Key from, Key to, Operation *op);
  void addOp(Operation *op);
  void addCall(func::CallOp call);
  void addMemoryAccesses(Operation *op, ArrayRef<Value> inputs);
  void propagate(ValueRange sources, ValueRange sinks);

  Effects effects;
  DenseMap<Key, unsigned> numbers;
  SmallVector<Node, 0> nodes;
  SmallVector<Edge, 0> edges;
  SetVector<Operation *> callees;
};

/// The arguments and results of a function's `body` that refer to memory. The
/// caller sees what they hold, so they count as sinks.
SmallVector<Value> getSharedMemory(Block &body);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_ACTIVITY_H
