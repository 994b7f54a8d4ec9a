//===- NestBuilder.h - Replacing an op by nests -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_NESTBUILDER_H
#define AUTODIFF_LIB_CONVERSION_NESTBUILDER_H

#include "KnownExtents.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Scalar.h"

namespace mlir::autodiff::lowering {

using kernel::Extents;
using Indices = SmallVector<Value>;
using ElementFn = function_ref<Value(ValueRange indices)>;

/// `tensor` without the casts that only change what is known of its shape.
Value skipCasts(Value tensor);

/// The text of a run-time error, and the indices that it shows.
struct Message {
  explicit Message(const auto &...parts) { (append(parts), ...); }
  void append(const Twine &part);
  void append(std::integral auto number) { text += std::to_string(number); }
  void append(OpFoldResult index);
  void append(const Extents &shape);

  std::string text;
  SmallVector<Value> values;
};

/// What the conversions of all the ops of a module share.
struct ConversionState {
  ConversionState(Operation *root, KeptContractions keptContractions)
      : costs(root), keptContractions(keptContractions) {}

  KnownExtents known;
  kernel::CostModel costs;
  KeptContractions keptContractions;
  /// Whether the result is for another back end.
  bool isPortable = false;
};

/// A builder that inserts before an op on tensors, ours or upstream's, and
/// builds its replacement. Any method that takes a tensor also accepts a
/// scalar, as a tensor of rank 0.
class NestBuilder : public ScalarBuilder {
public:
  NestBuilder(Operation *op, ConversionState &state)
      : ScalarBuilder(op->getLoc(), op), state(state), op(op) {}
  virtual ~NestBuilder() = default;

  ConversionState &state;

  Operation *getOp() const { return op; }
  Type getResultElementType() const;

  /// Replaces the op by `results`. An extent that is static only in the op's
  /// result type is checked at run time.
  void replaceOp(ValueRange results);
  /// Casts `value` to `type`, with the same checks as `replaceOp`.
  virtual Value castToType(Value value, Type type);

  //===--------------------------------------------------------------------===//
  // Extents and checks
  //===--------------------------------------------------------------------===//

  /// Extents that are known to be equal are the same value.
  virtual Extents getExtents(Value tensor);
  OpFoldResult getExtent(Value tensor, unsigned axis);
  /// Whether `index` is known to be an extent, and so not negative.
  bool isExtent(OpFoldResult index) const;
  Indices materialize(ArrayRef<OpFoldResult> indices);

  /// Fails the call unless `condition` holds. The `parts` of the message are
  /// strings, numbers, indices and shapes.
  void check(Value condition, const auto &...parts) {
    buildCheck(condition, Message(parts...));
  }
  /// Checks that two extents are equal, and returns the one to use for both.
  OpFoldResult unify(OpFoldResult a, OpFoldResult b, const auto &...parts) {
    return a == b ? a : unifyExtents(a, b, Message(parts...));
  }
  /// Checks that `tensor`, which the error calls `what`, has `shape`.
  void checkShape(const Twine &what, Value tensor, const Extents &shape);
  /// Checks that `a` and `b` broadcast together, and returns the resulting
  /// shape.
  Extents broadcast(const Extents &a, const Extents &b);

  /// These take a finished message. `checkFit` checks that `extent` is 1 or
  /// `target`.
  void buildCheck(Value condition, const Message &message);
  OpFoldResult unifyExtents(OpFoldResult a, OpFoldResult b,
                            const Message &message);
  void checkFit(OpFoldResult extent, OpFoldResult target,
                const Message &message);
  OpFoldResult broadcastExtents(OpFoldResult a, OpFoldResult b,
                                const Message &message);

  //===--------------------------------------------------------------------===//
  // Elements
  //===--------------------------------------------------------------------===//

  Scalar read(Value tensor, ValueRange indices);
  /// Reads `tensor` as if it were broadcast to `shape`.
  Scalar readBroadcast(Value tensor, ValueRange indices, const Extents &shape);
  /// Maps `indices` in the broadcast shape `to` back to indices in the original
  /// shape `from`.
  Indices unbroadcast(ValueRange indices, const Extents &to,
                      const Extents &from);
  void store(arith::AtomicRMWKind kind, Value value, Value dest,
             ValueRange indices);

  //===--------------------------------------------------------------------===//
  // Tensors
  //===--------------------------------------------------------------------===//

  Value empty(const Extents &shape, Type elementType);
  Value splat(const Extents &shape, Value scalar);
  Value reshape(Value tensor, const Extents &shape);
  Value map(const Extents &shape, Type elementType, ElementFn element);
  using Values = SmallVector<Value>;
  /// Builds a nest over `loops` whose `body` updates `inits`, and returns its
  /// results.
  Values nest(const Extents &loops, ValueRange inits,
              function_ref<void(ValueRange indices, ValueRange dests)> body,
              ArrayRef<int64_t> ordered = {});
  /// The same for one result.
  Value update(Value init, const Extents &loops,
               function_ref<void(ValueRange indices, Value dest)> body,
               ArrayRef<int64_t> ordered = {});

  /// `function` of the elements of `operands`, which broadcast. The result is a
  /// scalar if they all are.
  Value elementwise(ValueRange operands, Type elementType,
                    function_ref<Scalar(ArrayRef<Scalar>)> function);
  Value convert(Value tensor, Type elementType);
  /// `tensor` in the element type that `getComputeType` gives.
  Value widen(Value tensor);
  /// `tensor` must be known to broadcast to `shape`.
  Value broadcastTo(Value tensor, const Extents &shape);
  /// Joins `tensors` along `axis`, which must give `shape`.
  Value concatenate(ValueRange tensors, unsigned axis, const Extents &shape);
  /// Reduces `element` with `kind` over all iterations of `loops`, to a scalar.
  Scalar reduceAll(arith::AtomicRMWKind kind, Type type, const Extents &loops,
                   ElementFn element);

  /// Calls a function of Runtime/Library.h. Each result has a shape and an
  /// element type.
  Values callLibrary(StringRef name, ArrayRef<OpFoldResult> inputs,
                     ArrayRef<std::pair<Extents, Type>> results);

  /// Builds an `scf.for` that applies `step` `count` times to `inits`.
  Values repeat(Index count, ValueRange inits,
                function_ref<Values(Index, ValueRange)> step);

  /// Builds an `scf.if`, whose tensor results have dynamic extents. What the
  /// checks on one side establish is known only on that side.
  Values branch(Value condition, function_ref<Values()> buildThen,
                function_ref<Values()> buildElse);
  //===--------------------------------------------------------------------===//
  // Contractions
  //===--------------------------------------------------------------------===//

  /// Adds the products of the first two `operands` to the third, in a `linalg`
  /// op. Returns null if a nest is the better form. `maps` index the operands
  /// by `loops`. An axis that one loop indexes may also be broadcast along it.
  Value tryContraction(const Extents &loops, SmallVector<Value> operands,
                       SmallVector<AffineMap> maps);

  /// Makes `maps` exact where an axis of `operands` is broadcast at run time,
  /// which no affine map can say. Such a loop is split into one for each set of
  /// operands that may follow it, and all but one of those have extent 1.
  void splitBroadcastLoops(Extents &loops, MutableArrayRef<Value> operands,
                           MutableArrayRef<AffineMap> maps);

protected:
  /// Checks the extents of `tensor` that are static in `type`, and returns its
  /// shape with those.
  Extents checkWrittenShape(Value tensor, Type type);
  Extents findExtents(Extents shape);

private:
  Operation *op;
};

/// The least `bits` for which `2^bits >= n`, and `2^bits`.
Index getCeilLog2(ScalarBuilder &b, Index n);
Index getPowerOfTwo(ScalarBuilder &b, Index bits);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_NESTBUILDER_H
