//===- SparseBody.h - A linalg body at one point ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RULES_UPSTREAM_SPARSEBODY_H
#define AUTODIFF_LIB_RULES_UPSTREAM_SPARSEBODY_H

#include "SparsePresence.h"
#include "autodiff/Utils/Val.h"

#include <functional>

namespace mlir::autodiff::upstream {

/// Builds scalar code for what an op's body computes at one point of its
/// iteration space, with the semiring ops expanded. A missing value is exactly
/// 0, and the code for it does not run, so it brings no NaN into a result or a
/// derivative.
class SparseBodyBuilder {
public:
  /// How the body reads the point.
  struct Point {
    /// The elements of the operands, with 0 for a missing one.
    IRMapping elements;
    std::function<Value(unsigned loop)> getIndex;
    /// An `i1` that says whether a sparse operand has an entry there.
    std::function<Value(OpOperand &)> isStored;
  };

  SparseBodyBuilder(ImplicitLocOpBuilder &builder, PresenceAnalysis &analysis,
                    Point point)
      : builder(builder), analysis(analysis), point(std::move(point)) {}

  /// Records that `presence` is known to hold, or not to hold, at the point.
  void assume(const Presence *presence, bool holds = true);

  /// Makes `argument`, of the body, stand for `element`.
  void setElement(Value argument, Value element) {
    point.elements.map(argument, element);
  }

  /// Builds the ops that `roots` and `effects` depend on, and `effects` too.
  void buildProducers(ValueRange roots, ArrayRef<Operation *> effects = {});
  Val buildValue(Value value);
  /// The term that the reduction of `update` combines into its output.
  Val buildTerm(const OutputUpdate &update);
  /// Builds an `i1` that says whether `presence` holds. The values whose
  /// presence it describes must already have been built.
  Val buildTest(const Presence *presence);

  /// The value of `buildThen` if `test` holds, and otherwise of `buildElse`.
  Val choose(Val test, Type type, function_ref<Val()> buildThen,
             function_ref<Val()> buildElse);

private:
  Val lookUp(Value value) const {
    return {builder, point.elements.lookupOrDefault(value)};
  }
  Val buildBool(bool holds);
  Val buildZero(Type type);
  Val inlineRegion(Region &region, ValueRange arguments, Type type);
  Val buildSemiring(Operation *inner);
  void buildOrdinary(Operation *inner);

  ImplicitLocOpBuilder &builder;
  PresenceAnalysis &analysis;
  Point point;
  DenseMap<const Presence *, Value> tests;
  DenseSet<Operation *> built;
};

/// The identity of the `sparse_tensor.reduce` of `update`, outside the op.
Val buildReduceIdentity(ImplicitLocOpBuilder &builder,
                        const OutputUpdate &update);

/// The sparse tensor that has a 1 for each value of `sparse`.
Val markEntries(Val sparse);

/// Appends an input to `op`, and returns its block argument.
Value appendInput(linalg::GenericOp op, Value tensor, AffineMap map);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_RULES_UPSTREAM_SPARSEBODY_H
