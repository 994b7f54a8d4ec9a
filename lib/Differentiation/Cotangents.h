//===- Cotangents.h - Sums of contributions, kept symbolic ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_COTANGENTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_COTANGENTS_H

#include "Activity.h"
#include "autodiff/Analysis/Extents.h"
#include "autodiff/Differentiation/Val.h"

namespace mlir::autodiff {

/// A contribution to the cotangent of some `x`, with its broadcasting undone
/// only symbolically: `sum_to_shape(broadcast_to(value, frame), shape_of(x))`.
///
/// An elementwise rule is linear, so it may work on `value` and hand the frame
/// on. A sum that only run-time extents can decide thus sinks to the first op
/// that is not elementwise, and a broadcast that the next product makes anyway
/// is never built.
struct Term {
  Value value;
  Shape frame;
  /// Whether `value` is known to have the shape `frame` already.
  bool fillsFrame = false;
};

/// The cotangents of a sweep's values. One that is absent is zero. That of an
/// aggregate has its structure, and is never a `Term`.
///
/// An absent cotangent runs no rule, but a zero times an infinite derivative is
/// NaN. So where only the run can tell whether a gradient reaches a value, its
/// cotangent has a *condition*: an `i1` without which it holds zeros and counts
/// as absent. A null condition always holds.
class Cotangents {
public:
  Cotangents(ImplicitLocOpBuilder &builder, ExtentAnalysis &extents,
             const Activity &activity)
      : builder(builder), extents(extents), activity(activity) {}

  bool has(Value x) const { return sums.contains(x); }

  /// Adds to the cotangent of `x`, if that is active.
  void add(Value x, Term term);
  /// The same, for a `cotangent` that has the run-time shape of `x`.
  void add(Value x, Value cotangent);

  /// The same, for a `cotangent` that is absent without `condition`.
  void addIf(Value condition, Value x, Value cotangent);

  Value getCondition(Value x) const { return conditions.lookup(x); }
  void setCondition(Value x, Value condition);
  /// The condition under which one of two holds.
  Value buildEither(Value a, Value b);
  /// Whether `x` has a cotangent, as an `i1`.
  Value buildIsPresent(Value x);

  /// The cotangent of `x` as one term. It must have one.
  Term getTerm(Value x);
  /// A value that broadcasts to the cotangent of `x`.
  Value getCompact(Value x);
  /// The cotangent of `x`, with its type and run-time shape.
  Value get(Value x);
  /// Removes and returns that, or null if it is zero.
  Value take(Value x);

  /// `shape` as a `tensor<Nxi64>`.
  Value buildShape(ArrayRef<Extent> shape);
  Value buildZeros(Value like);

private:
  /// The terms whose frame is the value's own shape, and those of one other.
  struct Sum {
    Term own, framed;
  };

  Val wrap(Value value) const { return {builder, value}; }
  void fill(Term &term);
  void sumStaticAxes(Term &term, ArrayRef<Extent> shape);
  void merge(Term &sum, Term term);
  void settle(Value x, Sum &sum);

  ImplicitLocOpBuilder &builder;
  ExtentAnalysis &extents;
  const Activity &activity;
  DenseMap<Value, Sum> sums;
  DenseMap<Value, Value> conditions;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_COTANGENTS_H
