//===- Activity.h - Which values need a gradient ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_ACTIVITY_H
#define AUTODIFF_LIB_DIFFERENTIATION_ACTIVITY_H

#include "autodiff/Analysis/Effects.h"

namespace mlir::autodiff {

/// Finds the values that are *varied*, because they depend on a source, and
/// those that are *active*, because they also bear on a sink.
///
/// Both are reachability in one graph of dependencies. Its nodes are values and
/// the symbols of globals. A value that refers to memory stands for what the
/// memory holds at any time. An op without a rule may pass a gradient from
/// anything that it reads to anything that it defines.
class Activity {
public:
  Activity(ArrayRef<Operation *> ops, ValueRange sources, ValueRange sinks);

  bool isVaried(Value value) const;
  bool isActive(Value value) const;

  /// The op by which the active `value` bears on a sink, or null if it is one.
  Operation *getNextOp(Value value) const;

  /// The source on which the varied `value` depends.
  Value getSource(Value value) const;

  /// The active values that `op` captures and uses on their way to a sink.
  SmallVector<Value> getActiveCaptures(Operation *op) const;

  /// Reports an active value that goes through memory.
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
    /// Set if the node is varied.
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
