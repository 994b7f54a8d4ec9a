//===- Aggregates.h - Values that consist of several tensors ----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A sparse tensor or a sequence is an aggregate. It is put on a tape, or passed
// to and from the host, as its dense parts.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_AGGREGATES_H
#define AUTODIFF_IR_AGGREGATES_H

#include "mlir/IR/Builders.h"

namespace mlir::autodiff {

bool isAggregate(Type type);

/// How a sparse tensor is split into parts. `Own` follows its format, and
/// `Coordinates` always gives the parts that `make_coo` takes.
enum class Layout : uint8_t { Own, Coordinates };

/// The types of the dense tensors that make up a value of `type`. A sparse
/// tensor has `indptr` if its rows are its leading axes, and then indices,
/// values and shape, as `make_csr` and `make_coo` take them. A sequence has one
/// part, its stacked items. Any other value is its own only part.
SmallVector<Type> getPartTypes(Type type, Layout layout = Layout::Own);
/// The position among the parts of the *payload*, which holds the elements.
size_t getPayloadPosition(Type type);

/// The parts of each of `values` in turn.
SmallVector<Value> takeApart(ImplicitLocOpBuilder &builder, ValueRange values,
                             Layout layout = Layout::Own);
/// The inverse of `takeApart`. The parts are checked at run time.
SmallVector<Value> putTogether(ImplicitLocOpBuilder &builder, TypeRange types,
                               ValueRange parts, Layout layout = Layout::Own);

/// The elements that an aggregate stores, as one dense tensor.
Value getPayload(ImplicitLocOpBuilder &builder, Value aggregate);
/// An aggregate with the structure of `like` that holds `payload`.
Value withPayload(ImplicitLocOpBuilder &builder, Value like, Value payload);

/// `value` as `type`, which is compatible with its own. A scalar and a tensor
/// of rank 0 count as compatible.
Value castTo(ImplicitLocOpBuilder &builder, Value value, Type type);

/// An aggregate of `type` that holds nothing.
Value buildEmptyAggregate(ImplicitLocOpBuilder &builder, Type type);

/// The values that the sparse `a` has at `indices`, with 0 where it has none.
Value lookUpEntries(ImplicitLocOpBuilder &builder, Value a, Value indices);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_AGGREGATES_H
