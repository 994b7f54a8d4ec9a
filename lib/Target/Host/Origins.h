//===- Origins.h - Where a value comes from ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_HOST_ORIGINS_H
#define AUTODIFF_LIB_TARGET_HOST_ORIGINS_H

#include "mlir/IR/Value.h"

namespace mlir::autodiff::kernel {

/// The values that loops and branches may pass on as `start`. `lookThrough`
/// gives the operand that a result of another op repeats, or null.
SmallVector<Value>
findOrigins(Value start, function_ref<Value(OpResult)> lookThrough = nullptr);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_HOST_ORIGINS_H
