//===- Cleanup.h - Removing work that nothing needs -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_CLEANUP_H
#define AUTODIFF_LIB_DIFFERENTIATION_CLEANUP_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff {

/// Values of an `scf` op that exist only together, and the operands that give
/// them their contents.
struct Channel {
  SmallVector<Value, 2> values;
  SmallVector<OpOperand *, 2> inputs;
};

bool hasChannels(Operation *op);
SmallVector<Channel> getChannels(Operation *op);

/// Makes each loop and branch in `block` pass on only the values of a sparse
/// tensor whose pattern it cannot change. The pattern then needs no tape, and
/// what is derived from it is computed once.
void carryValuesOnly(Block &block);

/// Erases from `block` whatever neither its terminator nor a side effect needs.
/// That includes results and carried values of `scf` ops that only feed each
/// other, such as a tape that nothing reads.
///
/// Nothing is folded: a fold may keep a value and change its derivative.
void eraseDeadCode(Block &block);
void eraseDeadCode(Region &region);

/// Replaces `op` by one that has more results, which nothing yields yet.
Operation *appendResults(Operation *op, TypeRange types);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CLEANUP_H
