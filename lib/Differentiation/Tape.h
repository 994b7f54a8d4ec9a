//===- Tape.h - Storage for a loop's residuals ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_TAPE_H
#define AUTODIFF_LIB_DIFFERENTIATION_TAPE_H

#include "autodiff/Analysis/Extents.h"
#include "autodiff/Support/Index.h"

namespace mlir::autodiff {

/// A tape has one *entry* for each residual and one *slot* for each iteration.
/// It consists of ordinary tensors, so it can be differentiated again and is
/// updated in place.
///
/// If an entry's shape is the same in every slot, its values are stacked along
/// a new first axis. Otherwise they are flattened and stored end to end in a
/// buffer that doubles when full, with a table of their extents. Writing a slot
/// invalidates all later slots.
class Tape {
public:
  /// Adds an entry of `type`. `shape` has the extents that are known to be the
  /// same in every slot.
  void addEntry(ImplicitLocOpBuilder &builder, const ExtentAnalysis &extents,
                Type type, const PartialShape &shape);
  bool empty() const { return entries.empty(); }

  /// Builds the tensors of a new tape. Without `numSlots`, the tape grows as it
  /// is written.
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

/// Builds an empty rank-1 tensor for `append`.
Value createBuffer(ImplicitLocOpBuilder &builder, Type elementType);

/// Puts the elements of `values`, tensors or scalars, in `buffer` from `end`
/// on, and moves `end` past them. A buffer that is too short is doubled.
Value append(ImplicitLocOpBuilder &builder, Value buffer, Index &end,
             ValueRange values);

/// Reads the value of `type` that was appended at `start`. `dynamicExtents` has
/// the extents that `type` leaves dynamic.
Value fetch(ImplicitLocOpBuilder &builder, Value buffer, Index start, Type type,
            ValueRange dynamicExtents);

Index countElements(ImplicitLocOpBuilder &builder, Type type,
                    ValueRange dynamicExtents);

SmallVector<Value> buildDynamicExtents(ImplicitLocOpBuilder &builder,
                                       Value value);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_TAPE_H
