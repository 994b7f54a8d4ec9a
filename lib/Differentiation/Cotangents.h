//===- Cotangents.h - Sums of contributions, kept symbolic ------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_COTANGENTS_H
#define AUTODIFF_LIB_DIFFERENTIATION_COTANGENTS_H

#include "Activity.h"
#include "Shapes.h"
#include "autodiff/Utils/Val.h"

namespace mlir::autodiff {

/// A contribution to the cotangent of some `x`, in which the sum that undoes
/// broadcasting is still pending. It stands for
/// `sum_to_shape(broadcast_to(value, frame), shape_of(x))`.
///
/// An elementwise rule is linear, so it can work on `value` and pass `frame`
/// along unchanged. A sum that depends on run-time extents is thus deferred to
/// the first op that is not elementwise. A broadcast that the next product
/// performs anyway is never built.
struct Term {
  Value value;
  Shape frame;
  /// Whether `value` is known to have the shape `frame` already.
  bool fillsFrame = false;
};

/// The cotangents of a sweep's values. An absent cotangent is a symbolic zero.
/// The cotangent of an aggregate has that aggregate's structure, and never has
/// a pending sum.
///
/// Absent differs from zero: no rule runs for an absent cotangent, whereas zero
/// times an infinite derivative is NaN. If it is known only at run time whether
/// a gradient reaches a value, its cotangent has a *condition*, an `i1`. When
/// the condition is false, the cotangent holds zeros and counts as absent. A
/// null condition is always true.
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

  /// The same, for a `cotangent` that is absent when `condition` is false.
  void addIf(Value condition, Value x, Value cotangent);

  Value getCondition(Value x) const { return conditions.lookup(x); }
  void setCondition(Value x, Value condition);
  /// Builds the disjunction of two conditions, either of which may be null.
  Value buildEither(Value a, Value b);
  /// Whether `x` has a cotangent, as an `i1`.
  Value buildIsPresent(Value x);

  /// The cotangent of `x` as one term. `x` must have a cotangent.
  Term getTerm(Value x);
  /// A value that broadcasts to the cotangent of `x`.
  Value getCompact(Value x);
  /// The cotangent of `x`, with its type and run-time shape.
  Value get(Value x);
  /// Removes and returns the cotangent of `x`, or returns null if it is absent.
  Value take(Value x);

  /// `shape` as a `tensor<Nxi64>`.
  Value buildShape(ArrayRef<Extent> shape) {
    return autodiff::buildShape(builder, extents, shape);
  }
  Value buildZeros(Value like) {
    return autodiff::buildZeros(builder, extents, like);
  }

private:
  /// A cotangent as at most two terms. The frame of `own` is the value's own
  /// shape. `framed` has another frame, so its sum is still pending.
  struct Sum {
    Term own, framed;
  };

  Val wrap(Value value) const { return {builder, value}; }
  void fill(Term &term);
  void sumStaticAxes(Term &term, ArrayRef<Extent> shape);
  void merge(Term &sum, Term term);
  void emitPendingSum(Value x, Sum &sum);

  ImplicitLocOpBuilder &builder;
  ExtentAnalysis &extents;
  const Activity &activity;
  DenseMap<Value, Sum> sums;
  DenseMap<Value, Value> conditions;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_COTANGENTS_H
