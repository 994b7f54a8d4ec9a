//===- Entries.h - Functions that the host may call -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_ENTRIES_H
#define AUTODIFF_TARGET_HOST_ENTRIES_H

#include "autodiff/Runtime/Runtime.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff {

/// On an entry's wrapper: the C name under which to export it.
constexpr StringLiteral exportAttrName = "ad_kernel.export";

/// On an entry's wrapper: the positions of the buffers that the entry writes.
/// Their new contents are the wrapper's last results.
constexpr StringLiteral writtenAttrName = "ad_kernel.written";

/// The names of the `gpu.binary` that holds all kernels, and of the symbol by
/// which host code refers to its bytes. Whoever translates the module to LLVM
/// IR must define that symbol.
constexpr StringLiteral deviceModuleName = "kernels",
                        deviceImageName = "kernels.image";

/// On a launch: the location and the message of each check of its kernel, each
/// ended by a null character.
constexpr StringLiteral checksAttrName = "ad_kernel.checks";

/// The runtime's name for `type`, if it has one.
std::optional<AutodiffElementType> getRuntimeElementType(Type type);

/// Fails unless the host can pass `type` as one array. `role` and `position`
/// say which argument or result of `function` it is.
LogicalResult verifyExportable(func::FuncOp function, StringRef role,
                               size_t position, Type type);

} // namespace mlir::autodiff

#endif // AUTODIFF_TARGET_HOST_ENTRIES_H
