//===- Nests.h - Queries and small edits on nests ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_ANALYSIS_NESTS_H
#define AUTODIFF_KERNEL_ANALYSIS_NESTS_H

#include "autodiff/Kernel/IR/Builders.h"

namespace mlir::autodiff::kernel {

/// A `tensor.extract`, `memref.load` or `ad_kernel.store`.
class Access {
public:
  static std::optional<Access> get(Operation *op);

  Operation *getOp() const { return op; }
  StoreOp getStore() const { return dyn_cast<StoreOp>(op); }
  Value getBase() const { return op->getOperand(getBasePosition()); }
  OperandRange getIndices() const {
    return op->getOperands().drop_front(getBasePosition() + 1);
  }
  ShapedType getType() const { return cast<ShapedType>(getBase().getType()); }

  /// Replaces the tensor or buffer that the op accesses, and its indices.
  void redirect(Value base, ValueRange indices) const;

private:
  explicit Access(Operation *op) : op(op) {}
  unsigned getBasePosition() const { return isa<StoreOp>(op); }

  Operation *op;
};

/// The accesses anywhere inside `root`, in order.
SmallVector<Access> getAccesses(Operation *root);

bool isDefinedOutside(Operation *op, Value value);

/// Whether `nest` holds no further nest.
bool isLeaf(NestOp nest);

/// Whether `nest` does nothing but compute scalars, check them, and access
/// elements of row-major arrays. It may branch, but holds no loop.
bool isSimple(NestOp nest);

/// The row whose entries the first loop of `nest` runs over, or null.
SparseRowOp getSparseRow(NestOp nest);

/// Like `isSimple`, but also allows inner nests over sparse rows.
bool isSimpleByRows(NestOp nest);

/// Whether `tensor` is a `tensor.empty` or a `tensor.splat`. Such a tensor is
/// called fresh, and is cheaper to rematerialize than to copy.
bool isFresh(Value tensor);

/// Whether `op` is a contraction. No other `linalg` op is left among nests.
bool isContraction(Operation *op);

/// Whether `op` is a reshape, a cast, or a slice for a contraction. Its result
/// aliases its operand.
bool isView(Operation *op);
/// The tensor of which `tensor` is a view, or itself.
Value skipViews(Value tensor);

/// The uses of the memory of `tensor`, under any of its views.
SmallVector<OpOperand *> getAliasUses(Value tensor);

/// Whether the owner of `use` takes over a reference to the tensor, and so may
/// update it in place. Other uses only read.
bool isConsuming(OpOperand &use);

/// Whether `op` writes in place to the tensors that it consumes.
bool updatesOperands(Operation *op);

/// Whether nothing else refers to the buffers of the results of `op`.
bool givesUniqueTensors(Operation *op);

/// Returns the only store to the result `position` of `nest`, if that store
/// writes each element exactly once. Returns null otherwise.
StoreOp getCoveringStore(NestOp nest, unsigned position);

/// If `nest` is a map, which assigns each element of its only result once,
/// returns its store. Returns null otherwise.
StoreOp matchMap(NestOp nest);

/// The product of `extents`, if all are static and it does not overflow.
std::optional<int64_t> getStaticVolume(ArrayRef<int64_t> extents);

/// The distance in bytes between elements of a buffer.
int64_t getElementBytes(Type elementType);

/// Like `getExtent`, but also looks through an `scf.for` that carries the
/// tensor without changing that extent.
OpFoldResult traceExtent(OpBuilder &builder, Value tensor, unsigned axis);

/// The extents of `shaped` along the axes that are dynamic in `type`.
SmallVector<Value> getDynamicSizes(OpBuilder &builder, Value shaped,
                                   ShapedType type);

/// A tensor of the type and shape of `tensor`, with unspecified contents.
Value buildEmptyLike(OpBuilder &builder, Location loc, Value tensor);

void setExtents(NestOp nest, ArrayRef<OpFoldResult> extents);

/// Removes a loop, leaving `index` in place of its induction variable.
void eraseLoop(NestOp nest, unsigned loop, Value index);

/// Creates a nest with the loops of `nest` and the given `inits`, and moves the
/// body into it. The body's destination arguments must already match `inits`.
/// The caller must then replace the old results and erase `nest`.
NestOp moveBodyToNewNest(OpBuilder &builder, NestOp nest, ValueRange inits);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_ANALYSIS_NESTS_H
