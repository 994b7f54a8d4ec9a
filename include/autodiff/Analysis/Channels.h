//===- Channels.h - What loops and branches pass on -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_CHANNELS_H
#define AUTODIFF_ANALYSIS_CHANNELS_H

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

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_CHANNELS_H
