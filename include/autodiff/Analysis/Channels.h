//===- Channels.h - Data flow through loops and branches --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_CHANNELS_H
#define AUTODIFF_ANALYSIS_CHANNELS_H

#include "mlir/IR/Operation.h"

namespace mlir::autodiff {

/// One position in the data flow of an `scf` op. `values` are the result and
/// the block argument at that position, which can only be retyped or erased
/// together. `inputs` are the operands that flow into them, such as an initial
/// value and a yielded value.
struct Channel {
  SmallVector<Value, 2> values;
  SmallVector<OpOperand *, 2> inputs;
};

bool hasChannels(Operation *op);
SmallVector<Channel> getChannels(Operation *op);

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_CHANNELS_H
