//===- StackBuffers.h - Small buffers on the stack --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_STACKBUFFERS_H
#define AUTODIFF_LIB_TARGET_CPU_STACKBUFFERS_H

#include "autodiff/Kernel/IR/KernelOps.h"

namespace mlir::autodiff::kernel {

/// Whether `ad-use-stack` moves `alloc` to the stack. It must be small, and no
/// op may pass it on.
bool fitsStack(AllocOp alloc);

/// Whether `buffer` is only used where it stands, and never passed on. Appends
/// the ops that count its references to `counts`. The caller must make sure
/// that any function that gets the buffer was outlined.
bool staysLocal(Value buffer, SmallVectorImpl<Operation *> &counts);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_STACKBUFFERS_H
