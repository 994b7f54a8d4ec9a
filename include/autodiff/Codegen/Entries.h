//===- Entries.h - Functions that the host may call -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_CODEGEN_ENTRIES_H
#define AUTODIFF_CODEGEN_ENTRIES_H

#include "autodiff/Runtime/Runtime.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff {

/// On an entry's wrapper: the C name under which to export it.
constexpr StringLiteral exportAttrName = "ad_kernel.export";

/// The runtime's name for `type`, if it has one.
std::optional<AutodiffElementType> getRuntimeElementType(Type type);

/// Fails unless the host can pass and receive all the types of `function`.
LogicalResult verifyExportable(func::FuncOp function);

} // namespace mlir::autodiff

#endif // AUTODIFF_CODEGEN_ENTRIES_H
