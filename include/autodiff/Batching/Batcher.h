//===- Batcher.h - What a batching rule works with --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_BATCHING_BATCHER_H
#define AUTODIFF_BATCHING_BATCHER_H

#include "autodiff/Utils/Models.h"
#include "autodiff/Utils/Tensors.h"

namespace mlir::autodiff {
class Batcher;
} // namespace mlir::autodiff

#include "autodiff/Batching/Interfaces.h.inc"

namespace mlir::autodiff {
namespace batching {
struct Session;
} // namespace batching

/// What stands for a value of one member in the code for the whole batch. A
/// value is *shared* if all members have the same, and then it keeps its type.
/// Otherwise it is *batched*, and gets an axis for the members:
///
/// - A scalar or a dense tensor gets that axis in front.
/// - So do the items of a sequence, whose length is shared.
/// - So do the stored values of a sparse tensor, whose pattern is shared.
struct BatchValue {
  Value value;
  bool isBatched = false;
  /// For a batched sparse tensor, one that has its pattern.
  Value pattern = nullptr;
};

/// Maps the values of one member to those of the batch. The methods take the
/// former as `Value`s, and give the latter as `Val`s.
class Batcher {
public:
  /// A batcher for a part of the members has the batcher of all as its
  /// `parent`.
  Batcher(batching::Session &session, ImplicitLocOpBuilder &builder, Index size,
          const Batcher *parent = nullptr)
      : session(session), builder(builder), size(size), parent(parent) {}

  ImplicitLocOpBuilder &getBuilder() const { return builder; }
  /// The number of members.
  Index getSize() const { return size; }
  /// `extents` after the number of members.
  Sizes withSize(ArrayRef<OpFoldResult> extents) const;
  /// The type of a batched value of `type`.
  Type getType(Type type) const;

  bool isBatched(Value x) const { return lookup(x).isBatched; }
  bool areShared(ValueRange values) const;
  /// `x`, with the batch axis only if it is batched.
  Val get(Value x) const { return {builder, lookup(x).value}; }
  /// `x` with the batch axis, along which a shared value is repeated.
  Val getBatched(Value x) const {
    return {builder, toBatched(lookup(x), x.getType()).value};
  }
  /// The dense `x` in a form that broadcasts with batched tensors whose members
  /// have `rank`.
  Val getAligned(Value x, int64_t rank) const;
  /// A sparse tensor with the pattern of `x`.
  Val getPattern(Value x) const;
  /// The extents that the tensor `x` has in each member.
  Sizes getExtents(Value x) const;
  /// The entries of the shared shape operand `shape`.
  Sizes readShape(Value shape) const;
  /// The shared values for `indices`.
  Sizes getShared(ArrayRef<OpFoldResult> indices) const;
  /// Whether all members are known to have the same extents in `a` as in `b`.
  bool haveEqualShapes(Value a, Value b) const;

  /// Makes `result` batched. These return success, so that a rule can end with
  /// them.
  LogicalResult set(Value result, Value batched, Value pattern = nullptr);
  LogicalResult setShared(Value result, Value shared);
  /// Builds a copy of `op` on `operands`, whose results are the batched ones.
  Operation *cloneBatched(Operation *op, ValueRange operands);

  //===--------------------------------------------------------------------===//
  // For the engine
  //===--------------------------------------------------------------------===//

  BatchValue lookup(Value x) const;
  SmallVector<BatchValue> lookup(ValueRange values) const;
  void map(ValueRange values, ArrayRef<BatchValue> counterparts);
  /// `x`, whose members have `type`, as a batched value.
  BatchValue toBatched(BatchValue x, Type type) const;
  /// Batches the ops of `block` for `arguments`, and returns its terminator's
  /// operands.
  FailureOr<SmallVector<BatchValue>> run(Block &block,
                                         ArrayRef<BatchValue> arguments = {});

  batching::Session &session;

private:
  ImplicitLocOpBuilder &builder;
  Index size;
  const Batcher *parent;
  DenseMap<Value, BatchValue> values;
};

namespace detail {
template <typename Fn>
struct BatchingModel : BatchableOpInterface::FallbackModel<BatchingModel<Fn>> {
  LogicalResult batch(Operation *op, Batcher &batcher) const {
    return callOn<Fn>(op, batcher);
  }
};
} // namespace detail

/// Gives `Ops` a batching rule, `(OpT op, Batcher &)`, that returns a
/// `LogicalResult`.
///
///     attachBatching<FlipOp>(context, [](FlipOp op, Batcher &batcher) {
///       Val x = batcher.get(op.getInput());
///       return batcher.set(op, x.create<FlipOp>(x, op.getAxis() + 1));
///     });
template <typename... Ops, typename Fn>
void attachBatching(MLIRContext &context, Fn) {
  detail::attach<detail::BatchingModel<Fn>, Ops...>(context);
}

} // namespace mlir::autodiff

#endif // AUTODIFF_BATCHING_BATCHER_H
