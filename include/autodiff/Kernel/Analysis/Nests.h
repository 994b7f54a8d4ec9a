//===- Nests.h - Questions about nests, and small edits ---------*- C++ -*-===//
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

  /// Makes the op reach another element.
  void redirect(Value base, ValueRange indices) const;

private:
  explicit Access(Operation *op) : op(op) {}
  unsigned getBasePosition() const { return isa<StoreOp>(op); }

  Operation *op;
};

/// The accesses anywhere inside `nest`, in order.
SmallVector<Access> getAccesses(NestOp nest);

bool isDefinedOutside(Operation *op, Value value);

/// Whether `nest` holds no further nest.
bool isLeaf(NestOp nest);

/// Whether `nest` does nothing but compute scalars, check them, and access
/// elements of row-major arrays. It may branch, but holds no loop.
bool isSimple(NestOp nest);

/// The `indptr` whose rows give `nest` its first extent, and the row, if the
/// nest runs over the entries of one.
std::optional<Access> matchRowLoop(NestOp nest);

/// Whether `nest` would be simple, but for simple nests over the entries of a
/// row.
bool isSimpleByRows(NestOp nest);

/// Whether `tensor` costs nothing to make again.
bool isFresh(Value tensor);

/// Whether `op` gives the memory of its operand another type.
bool isView(Operation *op);
/// The tensor of which `tensor` is a view, or itself.
Value skipViews(Value tensor);

/// The uses of the memory of `tensor`, under any of its views.
SmallVector<OpOperand *> getAliasUses(Value tensor);

/// Whether the owner of `use` takes over a reference to the tensor, and so may
/// update it in place. Other uses only read.
bool isConsuming(OpOperand &use);

/// The store that alone writes the result `position` of `nest`, if it reaches
/// each element exactly once.
StoreOp getCoveringStore(NestOp nest, unsigned position);

/// The one store of `nest`, if it assigns each element of its only result.
StoreOp matchMap(NestOp nest);

/// A nest that adds `a * b` to `c`, at indices linear in its loops.
struct Contraction {
  Access a, b, c;
};
std::optional<Contraction> matchContraction(NestOp nest);

/// The ops within `root`, and itself.
size_t countOps(Operation *root);

/// The same, but a function such as `exp` counts for the code that it becomes.
size_t estimateCodeSize(Operation *root);

/// Roughly the instructions that one point of the op's body takes, apart from
/// accesses and index arithmetic, and with inner loops run once.
int64_t getArithmeticCost(Operation *op);

/// The number of points of a box, if it is known.
std::optional<int64_t> getStaticVolume(ArrayRef<int64_t> extents);

/// The same, with a typical number for each extent that is not known.
double estimateVolume(ArrayRef<int64_t> extents);

/// The distance in bytes between elements of a buffer.
int64_t getElementBytes(Type elementType);

/// `getExtent`, but also through a loop that leaves the extent as it is.
OpFoldResult traceExtent(OpBuilder &builder, Value tensor, unsigned axis);

/// The extents of `shaped` along the axes that are dynamic in `type`.
SmallVector<Value> getDynamicSizes(OpBuilder &builder, Value shaped,
                                   ShapedType type);

/// A tensor of the type and shape of `tensor`, with unspecified contents.
Value buildEmptyLike(OpBuilder &builder, Location loc, Value tensor);

void setExtents(NestOp nest, ArrayRef<OpFoldResult> extents);

/// Removes a loop, leaving `index` in place of its induction variable.
void eraseLoop(NestOp nest, unsigned loop, Value index);

/// A nest over the same loops with other inits, which takes the body of `nest`.
/// The caller has already given the body matching destinations, and has still
/// to replace the old results and erase the old op.
NestOp moveBodyToNewNest(OpBuilder &builder, NestOp nest, ValueRange inits);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_ANALYSIS_NESTS_H
