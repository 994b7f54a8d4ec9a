//===- SparseSignatures.h - Sparse arguments and results --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_SPARSESIGNATURES_H
#define AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_SPARSESIGNATURES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff::kernel {

/// Restores the sparse argument and result types of an entry that
/// `flattenEntry` flattened with `reversible` set.
void restoreSparseSignature(func::FuncOp function);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_CONVERSION_KERNELTOLINALG_SPARSESIGNATURES_H
