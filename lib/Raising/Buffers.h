//===- Buffers.h - What is known about buffers ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RAISING_BUFFERS_H
#define AUTODIFF_LIB_RAISING_BUFFERS_H

#include "Steps.h"

#include "autodiff/Analysis/Channels.h"
#include "mlir/IR/Dominance.h"

namespace mlir::autodiff::raising {

//===----------------------------------------------------------------------===//
// Uses
//===----------------------------------------------------------------------===//

/// The buffer that `value` is a view or a cast of, or null if it is a base.
Value getViewed(Value value);
Value getBase(Value value);

/// If `bytes` is a *pool*, which is a new buffer that is only used through
/// `memref.view` ops of one element type, that type. Otherwise null.
Type getPooledType(Value bytes);

/// The channel of an `scf` op that defines `value`, if there is one.
std::optional<Channel> findChannel(Value value);

/// What may happen to a buffer through a value, its views, and the loops,
/// branches and calls that they are passed to.
struct BufferUses {
  explicit BufferUses(Value buffer);

  bool isWritten = false;
  /// Set if the buffer goes where its accesses cannot be followed.
  std::optional<Obstacle> escape;
};

/// The buffers of `function` that can be raised, views included. Any call that
/// still takes or returns a buffer counts as unknown.
DenseSet<Value> findRaisableBuffers(func::FuncOp function,
                                    Obstacles &obstacles);

//===----------------------------------------------------------------------===//
// Aliases
//===----------------------------------------------------------------------===//

/// For each of the `bases`, the others that may be the same memory while both
/// are in scope. Only a base that a loop or a branch yields has such aliases.
DenseMap<Value, SmallVector<Value>> findAliases(ArrayRef<Value> bases,
                                                DominanceInfo &dominance);

//===----------------------------------------------------------------------===//
// Views
//===----------------------------------------------------------------------===//

/// Builds the accesses to buffers and their views, as accesses to cells.
class Views {
public:
  using Sizes = SmallVector<OpFoldResult>;

  /// States that the elements of `base` are in `cell`, which has `sizes`.
  void bind(Value base, Value cell, Sizes sizes);
  /// Records the sizes of `view`, once those of its source are known.
  void add(ImplicitLocOpBuilder &b, Value view);

  const Sizes &getSizes(Value buffer) const { return sizes.at(buffer); }
  Value getCell(Value buffer) const { return cells.at(getBase(buffer)); }

  /// The indices in the cell of the element of `buffer` at `indices`.
  SmallVector<Value> locate(ImplicitLocOpBuilder &b, Value buffer,
                            ValueRange indices) const;
  /// The offset, the sizes and the strides of `buffer` within its cell.
  SmallVector<Value> describe(ImplicitLocOpBuilder &b, Value buffer) const;

  /// These two also take a buffer that is not raised.
  Value read(ImplicitLocOpBuilder &b, Value buffer) const;
  void write(ImplicitLocOpBuilder &b, Value buffer, Value tensor) const;

private:
  DenseMap<Value, Value> cells;
  DenseMap<Value, Sizes> sizes;
};

/// `tensor` as a `type` with `sizes`, which has as many elements.
Value reshapeTo(ImplicitLocOpBuilder &b, Value tensor, Type type,
                ArrayRef<OpFoldResult> sizes);

} // namespace mlir::autodiff::raising

#endif // AUTODIFF_LIB_RAISING_BUFFERS_H
