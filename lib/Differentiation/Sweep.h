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
#include "autodiff/Raising/Raising.h"
#include "autodiff/Utils/Regions.h"

namespace mlir::autodiff {

class Program;

/// What the sweeps for one request have in common.
struct Request {
  Program &program;
  Location loc;
  bool strongZero;
  /// Whether the backward code will be transposed, to give a forward rule.
  bool isTransposed = false;
  /// What could not be raised, which may be the cause of an error.
  ArrayRef<Obstacle> obstacles = {};

  /// An error with a note that points at the request.
  InFlightDiagnostic emitError(Location place) const;
  InFlightDiagnostic emitError(Operation *op) const;
};

/// Prepares a function's `block` for differentiation with respect to `sources`.
/// It inlines calls, erases dead code, and decomposes the ops that depend on a
/// source. It also rewrites partial reads so that they stay cheap: in loops, or
/// everywhere if the block itself `repeats`.
void prepareBody(Program &program, Block &block, ValueRange sources,
                 bool repeats = false);

/// One reverse sweep: visits a list of forward ops from last to first, and runs
/// the rule of each op whose results have a cotangent.
class Sweep {
public:
  /// The backward code goes at the insertion point of `builder`, which is after
  /// `ops`. If `ops` are a copy of an op's region, `parent` is the sweep that
  /// contains that op.
  Sweep(const Request &request, ExtentAnalysis &extents,
        ImplicitLocOpBuilder &builder, ArrayRef<Operation *> ops,
        ValueRange sources, ValueRange sinks, Sweep *parent = nullptr);

  /// Propagates the cotangents of the sinks back to the sources.
  LogicalResult run();

  /// Applies the changes to the forward code that rules have asked for. This
  /// replaces values, so a `Value` that the caller has kept may dangle
  /// afterwards. To keep one, make it an operand of some op and read it back.
  void finish();

  /// Has `finish` replace `op` by `results`, which are defined before it.
  void replaceForward(Operation *op, ValueRange results);

  /// Has `finish` replace `op` by the leading results of `joint`, which is part
  /// of the backward code, provided that it can run in the place of `op`.
  void mergeForward(Operation *op, Operation *joint);

  /// Whether `op` is or contains a call of `jointOf`.
  bool mustJoin(Operation *op) const;

  /// Whether `value` is defined inside a loop that is being reversed, and so
  /// changes in every iteration.
  bool isPerTrip(Value value) const;

  const Sweep *getParent() const { return parent; }

  const Request &request;
  ExtentAnalysis &extents;
  ImplicitLocOpBuilder &builder;
  const Activity activity;
  Cotangents cotangents;

  /// The results of the ops whose rules run only under a condition.
  DenseSet<Value> conditionalValues;

  /// The tensors that the marks of `StableReads` stand for.
  DenseMap<Attribute, Value> stableValues;
  /// Whether the ops are the whole body of a request, and so run once for it.
  bool isOutermost = false;
  /// Whether the ops are the body of a loop.
  bool repeats = false;
  /// Whether the ops end up in the forward half of a recursive function.
  bool hasStacks = false;
  /// The recursive function in whose joint derivative the ops end up, if any.
  func::FuncOp jointOf;

private:
  LogicalResult backpropagate(Operation *op);
  void hoistShapeQueries();
  LogicalResult merge(Operation *op, Operation *joint) const;

  SmallVector<Operation *> ops;
  Sweep *parent;
  SmallVector<std::pair<Operation *, SmallVector<Value>>> replacements;
  SmallVector<std::pair<Operation *, Operation *>> merges;
};

/// Multiplies a tangent by `partial`, or with `isAdjoint` a cotangent by its
/// adjoint. The result has at least single precision unless it is `dout`.
Val applyPartial(const Partial &partial, Val dout, bool isAdjoint,
                 bool strongZero);

/// Reports an error unless the active `op` has a rule for its active values.
LogicalResult verifyRule(const Request &request, const Activity &activity,
                         Operation *op);

/// Adds notes to `error` that show why `op` is active: where its active operand
/// is defined, and which op sends a gradient to its result.
void explainPath(InFlightDiagnostic &error, const Activity &activity,
                 Operation *op);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_SWEEP_H
