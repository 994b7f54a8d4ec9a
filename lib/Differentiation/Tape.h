//===- Tape.h - Where a loop keeps its residuals ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_TAPE_H
#define AUTODIFF_LIB_DIFFERENTIATION_TAPE_H

#include "autodiff/Analysis/Extents.h"
#include "autodiff/Support/Index.h"

namespace mlir::autodiff {

/// Numbered slots, each for one value of every entry, held in ordinary tensors.
/// So a tape is differentiable like anything else, and is updated in place.
///
/// Values of one shape are stacked along a new first axis. Values whose shape
/// may change lie end to end in a buffer that doubles, beside a table of their
/// extents. To write a slot invalidates those after it.
class Tape {
public:
  /// `shape` is what the entry's values are known to have in common.
  void addEntry(ImplicitLocOpBuilder &builder, const ExtentAnalysis &extents,
                Type type, const PartialShape &shape);
  bool empty() const { return entries.empty(); }

  /// The tensors of a new tape. One without `numSlots` grows as it is written.
  SmallVector<Value> create(ImplicitLocOpBuilder &builder,
                            std::optional<Index> numSlots);
  SmallVector<Value> write(ImplicitLocOpBuilder &builder, ValueRange tensors,
                           Index slot, ValueRange values) const;
  SmallVector<Value> read(ImplicitLocOpBuilder &builder, ValueRange tensors,
                          Index slot) const;

private:
  struct Entry {
    Type type;
    /// Absent if the shape may change.
    std::optional<SmallVector<OpFoldResult>> shape;
  };

  /// An aggregate has an entry for each of its parts.
  SmallVector<Entry> entries;
  SmallVector<Type> types;
  bool grows = false;
};

/// An empty vector for `append`.
Value createBuffer(ImplicitLocOpBuilder &builder, Type elementType);

/// Puts the elements of `value`, a tensor or a scalar, in `buffer` from `end`
/// on, and moves `end` past them. A buffer that is too short is doubled.
Value append(ImplicitLocOpBuilder &builder, Value buffer, Index &end,
             Value value);

/// The value of `type` that was appended at `start`, which moves past it.
/// `dynamicExtents` gives those that the type does not.
Value fetch(ImplicitLocOpBuilder &builder, Value buffer, Index &start,
            Type type, ValueRange dynamicExtents);

SmallVector<Value> buildDynamicExtents(ImplicitLocOpBuilder &builder,
                                       Value value);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_TAPE_H
