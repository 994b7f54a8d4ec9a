//===- Converter.h - Converts upstream ops to nests -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_UPSTREAMTOKERNEL_CONVERTER_H
#define AUTODIFF_LIB_CONVERSION_UPSTREAMTOKERNEL_CONVERTER_H

#include "../NestBuilder.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff::upstream {

using lowering::ConversionState;
using lowering::NestBuilder;

/// What an out-of-range `tensor.extract` does.
enum class OutOfRange : uint8_t { Fails, ReadsZero };

/// Converts `ops` and the ops inside them. Producers come before
/// their readers, so that `kernel::getExtent` sees through every operand.
LogicalResult convertOps(ArrayRef<Operation *> ops, ConversionState &state,
                         OutOfRange outOfRange);

/// The element at `indices`, or `otherwise()` if they are out of range.
Value readOr(NestBuilder &b, Value tensor, ValueRange indices,
             function_ref<Value()> otherwise);

/// Checks that `actual`, the extent along `axis` of `what`, is `expected`.
void checkExtent(NestBuilder &b, const Twine &what, unsigned axis,
                 OpFoldResult actual, OpFoldResult expected);
void checkExtents(NestBuilder &b, const Twine &what, Value tensor,
                  ArrayRef<OpFoldResult> expected);
void checkIndex(NestBuilder &b, OpFoldResult index, unsigned axis,
                OpFoldResult extent);
/// Checks that no size is negative, and returns sizes that a type can hold.
kernel::Extents checkSizes(NestBuilder &b, ArrayRef<OpFoldResult> sizes);

/// Replaces the builder's op by `results`, and succeeds.
inline LogicalResult replace(NestBuilder &b, ValueRange results) {
  b.replaceOp(results);
  return success();
}

/// The same for an op that other back ends support. For them it stays, and only
/// its checks are added.
inline LogicalResult replaceUnlessPortable(NestBuilder &b, ValueRange results) {
  return b.state.isPortable ? success() : replace(b, results);
}

/// A tensor that stands for one factor of a contraction.
struct PreparedFactor {
  Value tensor;
  AffineMap map;
};

/// Restates a contraction that writes `init` at sums of two loops, as the
/// gradient of a convolution's input does, as a convolution that reads at such
/// sums. Returns false, and changes nothing, if it has another form.
bool transposeConvolution(NestBuilder &b, kernel::Extents &loops,
                          MutableArrayRef<PreparedFactor> factors, Value init,
                          AffineMap &outputMap);

/// These convert a structured op, and an elementwise op on tensors.
LogicalResult convertStructured(NestBuilder &b, linalg::LinalgOp op);
LogicalResult convertElementwise(NestBuilder &b);

/// These convert the ops of `tensor`, and `linalg.pack` and `unpack`. They
/// return `std::nullopt` for any other op.
std::optional<LogicalResult> convertShapeOp(NestBuilder &b);
std::optional<LogicalResult> convertIndexingOp(NestBuilder &b,
                                               OutOfRange outOfRange);

/// Whether `op` is the slice or the sum in `t[slice] = t[slice] + x`. The three
/// ops become one nest, which updates `t` in place.
bool isPartOfSliceUpdate(Operation *op);

/// Turns resources and read-only globals into dense constants.
LogicalResult inlineConstants(Operation *root, ConversionState &state);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_LIB_CONVERSION_UPSTREAMTOKERNEL_CONVERTER_H
