//===- Cells.h - Variables that hold tensors --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A cell is halfway between a buffer and a tensor. It has a `memref` type, but
// no view or alias, and a write of the whole cell may change its shape. Its
// only users are `memref.load` and `store`, `bufferization.to_tensor` and
// `materialize_in_destination`.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RAISING_CELLS_H
#define AUTODIFF_LIB_RAISING_CELLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff::raising {

/// Declares a cell for tensors of `type`, from the insertion point to the end
/// of its block.
Value createCell(ImplicitLocOpBuilder &b, RankedTensorType type);
bool isCell(Value value);

/// These two work on other buffers too.
Value readCell(ImplicitLocOpBuilder &b, Value cell);
void writeCell(ImplicitLocOpBuilder &b, Value cell, Value tensor);

/// Replaces cells by SSA values, which `scf` ops carry. With `onlyScalars`,
/// that is done only for cells with one element.
void promoteCells(func::FuncOp function, bool onlyScalars);

} // namespace mlir::autodiff::raising

#endif // AUTODIFF_LIB_RAISING_CELLS_H
