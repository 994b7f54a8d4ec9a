//===- DeadCode.h - Removing work that nothing needs ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_DEADCODE_H
#define AUTODIFF_TRANSFORMS_DEADCODE_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff {

/// Erases from `block` whatever neither its terminator nor a side effect needs.
/// That includes results and carried values of `scf` ops that only feed each
/// other, such as a tape that nothing reads.
///
/// Nothing is folded: a fold may keep a value and change its derivative.
void eraseDeadCode(Block &block);
void eraseDeadCode(Region &region);

/// The same for the regions of `root`, except that every call is kept. It does
/// not look into callees, so passes on functions may run it in parallel.
void eraseDeadOps(Operation *root);

/// Replaces `op` by one that has more results, which nothing yields yet.
Operation *appendResults(Operation *op, TypeRange types);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_DEADCODE_H
