//===- Vectors.h - Vector ops as tensor ops ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RAISING_VECTORS_H
#define AUTODIFF_LIB_RAISING_VECTORS_H

#include "autodiff/Support/GenericBuilder.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff::raising {

/// Builds the tensor code for one vector op, in front of it.
struct VectorBuilder : ImplicitLocOpBuilder {
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  /// `value` as a tensor, if it is a vector. Null stays null.
  Value operator()(Value value);

  SmallVector<OpFoldResult> getExtents(VectorType type);

  /// A tensor with the shape of `type`, from each element's indices.
  Value generate(VectorType type,
                 function_ref<Value(GenericBuilder &, ValueRange)> getElement);

  /// The operands of the `vector.mask` around the op, as tensors, or null.
  Value mask, passThru;
};

/// The elements of a tensor of static shape, in row-major order.
SmallVector<Value> extractAll(ImplicitLocOpBuilder &b, Value tensor);

/// The tensor code for an op that reads or writes memory, or nothing for any
/// other op. A store to a buffer gives a null value.
std::optional<Value> raiseVectorAccess(VectorBuilder &b, Operation *op);

} // namespace mlir::autodiff::raising

#endif // AUTODIFF_LIB_RAISING_VECTORS_H
