//===- Ranks.h - Inferring the ranks of unranked tensors --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_RANKS_H
#define AUTODIFF_TRANSFORMS_RANKS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff {

/// Infers the ranks of unranked tensors from the operands of the ops that
/// define them. A callee is specialized by a copy for each list of argument
/// types. A function without uses has its own signature refined. Fails if an op
/// turns out to be invalid.
LogicalResult refineRanks(ModuleOp module);

/// The same for only `functions`, of which only `entry` may change its
/// signature.
LogicalResult refineRanks(ModuleOp module, ArrayRef<func::FuncOp> functions,
                          func::FuncOp entry);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_RANKS_H
