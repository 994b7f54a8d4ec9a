//===- Pullback.h - What a rule works with ----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_PULLBACK_H
#define AUTODIFF_DIFFERENTIATION_PULLBACK_H

#include "autodiff/Support/Builders.h"
#include "autodiff/Utils/Val.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::autodiff {

class Sweep;

/// One partial derivative of an elementwise op: the linear map from the
/// result's cotangent to an operand's. A value or a number is a factor.
///
/// The engine conjugates, undoes broadcasting and honours `strong_zero`. If the
/// final gradient fits its type, the engine also keeps the intermediate
/// products from overflowing or underflowing. For that, each factor and divisor
/// must fit, but their product need not: write `over(over(x, y), y)`, and not
/// `x / (y * y)`.
struct Partial {
  Partial(Val factor) : factor(factor) {}
  Partial(double scale) : scale(scale) {}

  /// `scale * factor / divisor`, and exactly 0 outside `mask`. Any of the three
  /// values may be null.
  double scale = 1;
  Val factor, divisor, mask;
  SmallVector<Val, 0> furtherFactors, furtherDivisors;
  /// See `monotonic`.
  bool isMonotonic = false;
  /// Applied to the cotangent first, without conjugation.
  std::function<Val(Val)> map;
};

/// `partial * factor`.
Partial times(Partial partial, Val factor);

/// `partial / divisor`. The cotangent is divided, which rounds only once.
Partial over(Partial partial, Val divisor);

/// Promises that the factors and divisors of `partial` all enlarge the
/// cotangent or all shrink it. They can then be applied one after another,
/// which costs less than an `autodiff.ratio`.
Partial monotonic(Partial partial);

/// `partial` where `mask` holds and 0 elsewhere, whatever the cotangent is.
Partial where(Val mask, Partial partial = 1);

/// For a derivative that is not a product, as with a cast or a real function of
/// a complex number. It applies `map` to the cotangent, and multiplies the
/// result by `partial`. `map` must be elementwise and linear over the reals.
Partial mapped(std::function<Val(Val)> map, Partial partial = 1);

/// One partial derivative for each operand. A 0 means that the result does not
/// depend on the operand. Trailing zeros may be left out.
using Partials = SmallVector<Partial, 2>;

/// `cotangent` in at least single precision. If a 16-bit cotangent was rounded
/// from a wider value, this returns the wider value. Cotangents thus pass
/// between rules that call it without losing range or digits.
Val widenCotangent(Val cotangent);

/// Cotangents of the values that a region captures.
using CapturedCotangents = llvm::MapVector<Value, Value>;

/// What `Pullback::differentiateBlock` built. A null cotangent is zero.
struct BlockPullback {
  /// What the copy of the block would yield.
  SmallVector<Value> results;
  SmallVector<Value> argumentCotangents;
  CapturedCotangents capturedCotangents;
  /// For each argument, an `i1` that is false only where no gradient reaches
  /// it, or null.
  SmallVector<Value> argumentConditions;
};

/// The backward sweep, as the rule of one op sees it.
///
/// The op has already run, so a rule may read its operands and results; the
/// engine saves or rematerializes them as needed. A rule must not change the
/// op. Any op that it builds but does not use is removed later. Unless stated
/// otherwise, a cotangent has the type and the run-time shape of its value, and
/// a sparse cotangent also has its value's sparsity pattern.
class Pullback {
public:
  Pullback(Sweep &sweep, Operation *op) : sweep(sweep), op(op) {}

  /// The builder, set to the end of the backward code and to the op's location.
  ImplicitLocOpBuilder &getBuilder() const;
  Val operator()(Value value) const { return {getBuilder(), value}; }

  /// An operand or result in at least single precision. A 16-bit result is
  /// computed again in that precision, since its rounding may have lost what
  /// the derivative needs.
  Val getWide(Value value) const;

  /// Whether `value` depends on a differentiated argument, and a differentiated
  /// result depends on it. `value` may be defined inside the op's regions.
  bool isActive(Value value) const;

  /// Whether a zero cotangent times an infinite or NaN derivative must be zero.
  bool hasStrongZero() const;

  /// False if the cotangent of `result` is known to be zero.
  bool hasCotangent(Value result) const;
  Val getCotangent(Value result);
  /// The cotangent of the op's first result.
  Val getCotangent() { return getCotangent(op->getResult(0)); }
  /// A value that broadcasts to the cotangent of `result`, and may be smaller.
  Val getCompactCotangent(Value result);

  /// Adds to the cotangent of an operand or a captured value, if it is active.
  /// `cotangent` may have any compatible type.
  void accumulate(Value value, Value cotangent);
  /// Adds `cotangent` broadcast to the shape of `value`.
  void accumulateCompact(Value value, Value cotangent);
  /// Adds `cotangent` summed to the shape of `value`.
  void accumulateSummed(Value value, Value cotangent);

  /// If `value` is active, replaces its running cotangent by `updateFn` of that
  /// cotangent. A rule that touches only a few elements must use this, with an
  /// op that the back end runs in place. Otherwise a loop around the op takes
  /// quadratic time.
  void update(Value value, function_ref<Value(Val running)> updateFn);

  /// Removes and returns the cotangent that `value` has so far, or null. This
  /// is `update` in two steps: `accumulate` puts the new one back.
  Value takeCotangent(Value value);

  /// The whole rule of an elementwise op with one result.
  void accumulatePartials(ArrayRef<Partial> partials);

  /// Zeros with the type and run-time shape of `like`.
  Val buildZeros(Value like);
  /// The shape of `like`, as a `tensor<Nxi64>`.
  Val buildShape(Value like);
  /// One extent of `like`.
  OpFoldResult buildExtent(Value like, unsigned axis);
  /// Every extent of `like`.
  SmallVector<OpFoldResult> buildExtents(Value like);
  /// Whether `a` and `b` are known to have the same extent along `axis`.
  bool haveEqualExtents(Value a, Value b, unsigned axis) const;
  /// How much longer `a` is than `b` along a dynamic `axis`, if that is known.
  std::optional<int64_t> getExtentDifference(Value a, Value b,
                                             unsigned axis) const;

  /// Builds a copy of `block` applied to `arguments` at the insertion point,
  /// followed by the copy's backward sweep. `seeds` has one cotangent, or null,
  /// for each operand of the terminator. The sweep differentiates with respect
  /// to the arguments that `activeArguments` marks and the active values that
  /// the block captures. The cotangents of the captures start from `running`. A
  /// seed may have an `i1` in `seedConditions`; when that is false, the seed
  /// counts as absent rather than as zero.
  ///
  /// The block has run before, so effects without results, such as assertions,
  /// are left out of the copy. Any other effect is an error: see
  /// `isReplayable`.
  FailureOr<BlockPullback>
  differentiateBlock(Block &block, ValueRange arguments,
                     ArrayRef<bool> activeArguments, ArrayRef<Value> seeds,
                     const CapturedCotangents &running = {},
                     ArrayRef<Value> seedConditions = {});

  /// The engine itself, for the rules of control flow.
  Sweep &getSweep() const { return sweep; }

private:
  Sweep &sweep;
  Operation *op;
};

/// Whether the results of `op` can be computed again, later, without repeating
/// a side effect or reading memory that may have changed.
bool isReplayable(Operation *op);

} // namespace mlir::autodiff

#endif // AUTODIFF_DIFFERENTIATION_PULLBACK_H
