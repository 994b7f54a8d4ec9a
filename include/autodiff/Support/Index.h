//===- Index.h - Index arithmetic that folds --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_INDEX_H
#define AUTODIFF_SUPPORT_INDEX_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpDefinition.h"

#include <concepts>

namespace mlir::autodiff {

/// A signed `index`, constant or not. Its operators fold where they can, and
/// otherwise build `arith` ops at the builder's insertion point. Comparisons
/// give an `i1`.
class Index {
public:
  Index(ImplicitLocOpBuilder &builder, OpFoldResult value);
  Index(ImplicitLocOpBuilder &builder, int64_t value)
      : builder(&builder), value(builder.getIndexAttr(value)) {}

  std::optional<int64_t> getConstant() const;
  bool is(int64_t constant) const { return getConstant() == constant; }
  OpFoldResult getFoldResult() const { return value; }
  operator OpFoldResult() const { return value; }
  Value getValue() const;

  /// The right-hand side of an operator.
  struct Operand {
    Operand(const Index &index) : value(index.value) {}
    Operand(OpFoldResult value) : value(value) {}
    Operand(Value value) : value(value) {}
    Operand(std::integral auto constant) : constant(constant) {}
    OpFoldResult value;
    int64_t constant = 0;
  };

  Index operator+(Operand other) const;
  Index operator-(Operand other) const;
  Index operator*(Operand other) const;
  /// These three need a positive divisor. `/` and `%` truncate, and `ceilDiv`
  /// also needs a dividend that is not negative.
  Index operator/(Operand other) const;
  Index operator%(Operand other) const;
  Index ceilDiv(Operand other) const;
  Index min(Operand other) const;
  Index max(Operand other) const;

  Value eq(Operand other) const;
  Value ne(Operand other) const;
  Value lt(Operand other) const;
  Value le(Operand other) const;
  Value gt(Operand other) const;
  Value ge(Operand other) const;

  /// This index where `condition` holds, and `other` elsewhere.
  Index where(Value condition, Operand other) const;

private:
  Index resolve(Operand other) const;

  ImplicitLocOpBuilder *builder;
  OpFoldResult value;
};

/// The number of elements of `shape`.
Index product(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> shape);

/// The row-major position of the element at `indices` in `shape`.
Index linearize(ImplicitLocOpBuilder &builder, ValueRange indices,
                ArrayRef<OpFoldResult> shape);

/// The indices in `shape` of the element at the row-major `position`.
SmallVector<Value> unravel(ImplicitLocOpBuilder &builder, Index position,
                           ArrayRef<OpFoldResult> shape);

/// Builds a binary search for the first index in `[begin, end)` at which
/// `isBefore` is false. The result is `end` if there is none.
Index findFirst(ImplicitLocOpBuilder &builder, Index begin, Index end,
                function_ref<Value(Index)> isBefore);

/// The first position and the length of Python's `start:stop:step` on an axis
/// of `extent` entries. `step` is not 0.
std::pair<Index, Index> buildSliceRange(ImplicitLocOpBuilder &builder,
                                        Index extent, OpFoldResult start,
                                        OpFoldResult stop, Index step);

/// These names were released in this namespace, and stay for compatibility.
namespace kernel {
using autodiff::Index;   // NOLINT(misc-unused-using-decls)
using autodiff::product; // NOLINT(misc-unused-using-decls)
} // namespace kernel

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_INDEX_H
