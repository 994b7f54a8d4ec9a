//===- Batch.h - Steps on each matrix of a batch ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_GPU_BATCH_H
#define AUTODIFF_LIB_TARGET_GPU_BATCH_H

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Scalar.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::autodiff::kernel {

Scalar replaceByNaN(Scalar condition, Scalar x);

/// An array for each member of a batch.
struct Array {
  Type getElementType() const { return getElementTypeOrSelf(buffer); }

  /// Its first axis is the member, unless it `isLocal`.
  Value buffer;
  Extents shape;
  bool isLocal = false;
  /// If not null, a vector with the position in `buffer` for each member.
  Value members = nullptr;
  /// Whether `buffer` has the two axes of `shape` swapped.
  bool isTransposed = false;
};

/// `buffer` as `count` arrays of `shape`.
Array viewBatch(ScalarBuilder &b, Value buffer, OpFoldResult count,
                const Extents &shape);

/// Lets what `build` builds take the place of `op` where `condition` holds.
/// Returns true, and erases `op`, if that is known to be always.
bool replaceWhere(ScalarBuilder &b, Operation *op, Value condition,
                  function_ref<void()> build);

/// Builds an algorithm on a batch in one of two forms. In the fused form, one
/// nest runs all steps for each member, whose arrays are local to it. In the
/// other, each step is a nest over the whole batch, so that a library can be
/// called between steps.
class Batch {
public:
  /// With a `member`, `b` must insert into the nest of the fused form.
  Batch(ScalarBuilder &b, OpFoldResult count, Value member = nullptr)
      : b(b), count(count), isFused(member), member(member) {}
  Batch(const Batch &) = delete;
  Batch &operator=(const Batch &) = delete;
  /// Releases the arrays from `allocate`.
  ~Batch();

  Array allocate(const Extents &shape, Type type, Value fill = nullptr);
  /// Releases an array early, as one that a loop allocates must be.
  void release(const Array &array);
  /// Builds a step that runs at each point of `shape`, for each member.
  void forEach(const Extents &shape, function_ref<void(ValueRange)> buildBody);
  /// A new array of the values that `buildElement` gives.
  Array map(const Extents &shape, Type type,
            function_ref<Scalar(ValueRange)> buildElement);

  /// Combines `start` and the terms at all points of `shape`. The batch must be
  /// fused.
  Scalar reduce(arith::AtomicRMWKind kind, const Extents &shape, Scalar start,
                function_ref<Scalar(ValueRange)> buildTerm);

  /// These build a sequential loop from 0 to `end`.
  SmallVector<Value>
  loop(OpFoldResult end, ValueRange inits,
       function_ref<SmallVector<Value>(Index, ValueRange)> buildBody);
  void loop(OpFoldResult end, function_ref<void(Value)> buildBody);
  Scalar isBelow(Value i, Value j) { return {b, b.index(i).lt(j)}; }

  /// These access the current member.
  Scalar load(const Array &array, ValueRange point);
  void store(const Array &array, ValueRange point, Value value,
             arith::AtomicRMWKind kind = arith::AtomicRMWKind::assign);

  ScalarBuilder &b;
  const OpFoldResult count;
  const bool isFused;

private:
  SmallVector<Value> getIndices(const Array &array, ValueRange point);

  Value member;
  SmallVector<Value> temporaries;
};

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_GPU_BATCH_H
