//===- Sweep.h - One backward pass over a list of ops -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_SWEEP_H
#define AUTODIFF_LIB_DIFFERENTIATION_SWEEP_H

#include "Activity.h"
#include "Cotangents.h"
#include "autodiff/Differentiation/Pullback.h"

namespace mlir::autodiff {

class Program;

/// What the sweeps for one request have in common.
struct Request {
  Program &program;
  Location loc;
  bool strongZero;
  /// Whether the backward code will be transposed, to give a `jvp`.
  bool isTransposed = false;

  /// An error with a note that points at the request.
  InFlightDiagnostic emitError(Location place) const;
  InFlightDiagnostic emitError(Operation *op) const;
};

/// A temporary op that holds blocks while they are differentiated. They may use
/// the values that are in scope where it stands.
class Scratch {
public:
  explicit Scratch(ImplicitLocOpBuilder &builder);

  Operation *getOp() const { return *holder; }
  Block *addBlock(TypeRange argumentTypes);

private:
  OwningOpRef<Operation *> holder;
};

/// The ops of `block` but its terminator.
SmallVector<Operation *> getBodyOps(Block &block);

/// Readies a function's `block` for a sweep in `sources`: inlines its calls,
/// erases what is dead, and decomposes what depends on a source. It also keeps
/// partial reads cheap in loops, and everywhere if the block itself `repeats`.
void prepareBody(Program &program, Block &block, ValueRange sources,
                 bool repeats = false);

/// Backpropagates through ops that have run, by asking each for its rule.
class Sweep {
public:
  /// The backward code goes where `builder` points, which is after `ops`.
  /// `parent` is the sweep that met the op whose region `ops` are a copy of.
  Sweep(const Request &request, ExtentAnalysis &extents,
        ImplicitLocOpBuilder &builder, ArrayRef<Operation *> ops,
        ValueRange sources, ValueRange sinks, Sweep *parent = nullptr);

  /// Takes the cotangents of the sinks to the sources.
  LogicalResult run();

  /// Makes the changes to the forward code that rules asked for. Of the
  /// backward code, only ops stay valid: hold its values by a use.
  void finish();

  /// Has `finish` replace `op` by `results`, which are defined before it.
  void replaceForward(Operation *op, ValueRange results);

  /// `given`, which comes from outside, checked to have the shape of `like`.
  /// An error begins with `what`. A sparse one is taken at the pattern of
  /// `like`.
  Value expectShape(Value given, Value like, const Twine &what);

  /// Whether `value` is defined anew by each trip of a loop being reversed.
  bool isPerTrip(Value value) const;

  const Request &request;
  ExtentAnalysis &extents;
  ImplicitLocOpBuilder &builder;
  const Activity activity;
  Cotangents cotangents;

  /// The results of the ops whose rules run only under a condition.
  DenseSet<Value> conditionalValues;

  /// Whether the ops are the whole body of a request, and so run once for it.
  bool isOutermost = false;
  /// Whether the ops are the body of a loop.
  bool repeats = false;
  /// Whether the ops end up in the forward half of a recursive function.
  bool hasStacks = false;

private:
  LogicalResult backpropagate(Operation *op);
  LogicalResult reportNoRule(Operation *op);
  void hoistShapeQueries();

  SmallVector<Operation *> ops;
  Sweep *parent;
  SmallVector<std::pair<Operation *, SmallVector<Value>>> replacements;
};

/// Adds to `error` how the gradient gets to the active `op`.
void explainPath(InFlightDiagnostic &error, const Activity &activity,
                 Operation *op);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_SWEEP_H
