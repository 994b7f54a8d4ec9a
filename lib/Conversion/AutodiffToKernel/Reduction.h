//===- Reduction.h - The axes that an op reduces ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_REDUCTION_H
#define AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_REDUCTION_H

#include "Lowering.h"
#include "autodiff/IR/Shapes.h"

namespace mlir::autodiff::lowering {

/// The axes of a tensor, split into those that are reduced and those that stay.
/// Every nest that this builds over the tensor runs in its row-major order.
class Reduction {
public:
  Reduction(Lowering &b, Value x, ArrayRef<int64_t> axes, bool keepDims = false)
      : b(b), x(x), shape(b.getExtents(x)),
        axes(normalizeAxes(axes, getRank(x))), keepDims(keepDims),
        type(getComputeType(getElementTypeOrSelf(x))) {
    for (auto [axis, extent] : llvm::enumerate(shape)) {
      if (!llvm::is_contained(this->axes, axis))
        reducedShape.push_back(extent);
      else if (keepDims)
        reducedShape.push_back(b.getIndexAttr(1));
    }
  }

  template <typename Op>
  Reduction(Lowering &b, Op op)
      : Reduction(b, op.getX(), op.getReducedAxes(), op.getKeepDims()) {}

  /// The element of the operand at `point`, in `type`.
  Scalar read(ValueRange point) const { return b.read(x, point).widen(); }

  /// The indices in the reduced tensor of the element that `point` contributes
  /// to.
  Indices project(ValueRange point) const {
    Indices kept;
    for (auto [axis, position] : llvm::enumerate(point)) {
      if (!llvm::is_contained(axes, axis))
        kept.push_back(position);
      else if (keepDims)
        kept.push_back(b.index(0).getValue());
    }
    return kept;
  }

  Scalar readReduced(Value tensor, ValueRange point) const {
    return b.read(tensor, project(point));
  }

  Value reduce(arith::AtomicRMWKind kind, Type elementType,
               ElementFn element) const {
    Value identity = buildIdentity(b, b.getLoc(), kind, elementType);
    return b.update(b.splat(reducedShape, identity), shape,
                    [&](ValueRange point, Value dest) {
                      Value value = element(point);
                      b.store(kind, value, dest, project(point));
                    });
  }

  Value reduce(arith::AtomicRMWKind kind) const {
    return reduce(kind, type, [&](ValueRange point) { return read(point); });
  }

  /// The sums of `exp(x - shifts)`.
  Value sumExp(Value shifts) const {
    return reduce(arith::AtomicRMWKind::addf, type, [&](ValueRange point) {
      Scalar value = read(point);
      return exp(value - readReduced(shifts, point));
    });
  }

  /// Runs `step(carry, place)` along the only reduced axis, from `start` on.
  /// The result holds each carry, or with `exclusive` the one before it.
  Value scan(Scalar start, bool exclusive, bool reverse,
             function_ref<Scalar(Scalar, ValueRange)> step) const;

  Lowering &b;
  const Value x;
  const Extents shape;
  const SmallVector<int64_t> axes;
  const bool keepDims;
  /// The type to accumulate in.
  const Type type;
  Extents reducedShape;
};

/// The type of a scan's carry. It is double precision, since a scan cannot
/// limit its rounding error by summing in blocks as a reduction does.
Type getCarryType(Type type);

} // namespace mlir::autodiff::lowering

#endif // AUTODIFF_LIB_CONVERSION_AUTODIFFTOKERNEL_REDUCTION_H
