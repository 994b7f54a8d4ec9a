//===- CostModel.h - What is worth doing on a target ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_ANALYSIS_COSTMODEL_H
#define AUTODIFF_KERNEL_ANALYSIS_COSTMODEL_H

#include "autodiff/Kernel/Analysis/Target.h"
#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// The number of ops in `root`, including `root` itself.
size_t countOps(Operation *root);

/// Like `countOps`, but a function such as `exp` counts as the ops that it
/// expands to.
size_t estimateCodeSize(Operation *root);

/// Estimates the instructions of the scalar `op`.
int64_t getOwnCost(Operation *op);

/// Estimates the instructions in one iteration of the body of `op`. Accesses
/// and index arithmetic are free, and inner loops count as running once.
int64_t getArithmeticCost(Operation *op);

/// Whether an op in `root` gives an `f64`, of which a vector holds half as
/// many.
bool computesInF64(Operation *root);

/// The product of `extents`, assuming a typical size for each dynamic one.
double estimateVolume(ArrayRef<int64_t> extents);

/// Whether an array of `type` is so small that it costs less to copy than to
/// allocate, and belongs on the stack.
bool isSmallBuffer(ShapedType type);

/// Answers the questions on which fusion and the schedules depend, for the
/// target of a module. Costs are in instructions.
class CostModel {
public:
  explicit CostModel(Operation *op) : target(Target::get(op)) {}

  const Target target;

  /// The size that is assumed for a dynamic extent, and for a sparse row.
  static constexpr int64_t typicalExtent = 256, typicalRow = 10;
  /// Beyond this `estimateCodeSize` a loop body spills registers.
  static constexpr size_t maxBodySize = 400;
  /// Beyond this size a nest of several loop bodies compiles slowly.
  static constexpr size_t maxClusterSize = 1000;
  /// Arithmetic that costs less than storing its result and loading it again.
  static constexpr int64_t maxRepeatedCost = 3;
  /// Arithmetic that needs no polynomial, and at most one division.
  static constexpr int64_t maxSimpleCost = 8;

  /// A loop of at most this extent may be cheaper to unroll than to vectorize.
  static constexpr int64_t maxShortExtent = 16;
  static bool isShort(int64_t extent) {
    return ShapedType::isStatic(extent) && extent <= maxShortExtent;
  }

  /// The `f32` elements that one instruction works on.
  int64_t getLanes() const;

  /// Whether a GEMM beats a nest at the contraction with these loops and maps.
  bool isWorthGemm(Type elementType, ArrayRef<OpFoldResult> loops,
                   ArrayRef<AffineMap> maps) const;

  /// Whether `numRows` rows, of `volume` points in all, are too few for the
  /// cores.
  bool hasTooFewRows(double numRows, double volume) const;
  /// Whether the parts of a row should be fused by rows in turn. A GPU's
  /// threads share a row best if each part is a single nest.
  bool prefersRowsInRows() const { return !target.warpSize; }
  /// The shortest row that is worth a loop of its own. `hasCostlyPrologue` says
  /// that a function such as `exp` runs once for each row, as scalar code.
  double getMinRowLength(bool hasCostlyPrologue) const;

  /// The most elements of one row that stay in registers.
  static constexpr int64_t maxUnrolledRow = 32;
  /// The most ops that one of `numRows` rows may become as straight-line code,
  /// so that vectors run across the rows. Many rows repay a longer compile.
  double getMaxUnrolledSize(double numRows) const;

  /// The least saving of memory that is worth reordering ops for.
  double getMinSavedBytes() const { return 2 * double(target.l1Bytes); }
  /// A buffer of fewer bytes stays in the cache, and needs no prefetch.
  int64_t getMinPrefetchedBytes() const { return target.l2Bytes / 4; }

  /// These estimate the cost of one iteration of the flattened `nest`: as
  /// scalar code, and vectorized with `loop` innermost. The vector cost is
  /// infinite if `loop` cannot be vectorized.
  double estimateScalarCost(NestOp nest) const;
  double estimateVectorCost(NestOp nest, unsigned loop) const;

  /// Estimates the cost of the accesses of one iteration of `leaf`, with their
  /// latency.
  int64_t estimateAccessCost(NestOp leaf) const;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_ANALYSIS_COSTMODEL_H
