//===- Converter.h - Converts upstream ops to nests -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_UPSTREAMTOKERNEL_CONVERTER_H
#define AUTODIFF_LIB_CONVERSION_UPSTREAMTOKERNEL_CONVERTER_H

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff::upstream {

/// What an out-of-range `tensor.extract` does.
enum class OutOfRange : uint8_t { Fails, ReadsZero };

/// Converts `ops` and the ops inside them. Producers come before
/// their readers, so that `kernel::getExtent` sees through every operand.
LogicalResult convertOps(ArrayRef<Operation *> ops, OutOfRange outOfRange);

/// A builder that inserts before one op, and builds its replacement.
class OpConverter : public ImplicitLocOpBuilder {
public:
  explicit OpConverter(Operation *op)
      : ImplicitLocOpBuilder(op->getLoc(), op), op(op) {}

  Index index(OpFoldResult value) { return {*this, value}; }
  Index index(int64_t value) { return {*this, value}; }
  SmallVector<Value> materialize(ArrayRef<OpFoldResult> indices);
  kernel::Extents getShape(Value tensor) {
    return kernel::getExtents(*this, tensor);
  }
  Value read(Value tensor, ValueRange indices);
  /// The element at `indices`, or `otherwise()` if they are out of range.
  Value readOr(Value tensor, ValueRange indices,
               function_ref<Value()> otherwise);
  void store(arith::AtomicRMWKind kind, Value value, Value dest,
             ValueRange indices);

  /// Fails the call unless `condition` holds. The op's name leads the message.
  void check(Value condition, const Twine &message,
             ArrayRef<OpFoldResult> values = {});
  /// Checks that `actual`, the extent along `axis` of `what`, is `expected`.
  void checkExtent(const Twine &what, unsigned axis, OpFoldResult actual,
                   OpFoldResult expected);
  void checkShape(const Twine &what, Value tensor,
                  ArrayRef<OpFoldResult> expected);
  void checkIndex(OpFoldResult index, unsigned axis, OpFoldResult extent);
  /// Checks that no size is negative, and returns sizes that a type can hold.
  kernel::Extents checkSizes(ArrayRef<OpFoldResult> sizes);

  /// Casts `tensor` to `type`, and checks the extents that are static only in
  /// `type`.
  Value castTo(Type type, Value tensor);
  /// Replaces the op by `results`, cast to its types.
  LogicalResult replace(ValueRange results);

  Operation *const op;
};

/// These convert a structured op, and an elementwise op on tensors.
LogicalResult convertStructured(OpConverter &b, linalg::LinalgOp op);
LogicalResult convertElementwise(OpConverter &b);

/// These convert the ops of `tensor`, and `linalg.pack` and `unpack`. They
/// return `std::nullopt` for any other op.
std::optional<LogicalResult> convertShapeOp(OpConverter &b);
std::optional<LogicalResult> convertIndexingOp(OpConverter &b,
                                               OutOfRange outOfRange);

/// Whether `op` is the slice or the sum in `t[slice] = t[slice] + x`. The three
/// ops become one nest, which updates `t` in place.
bool isPartOfSliceUpdate(Operation *op);

/// Turns resources and read-only globals into dense constants.
LogicalResult inlineConstants(Operation *root);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_CONVERSION_UPSTREAMTOKERNEL_CONVERTER_H
