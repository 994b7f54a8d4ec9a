//===- Transfers.h - Copies between host and device -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_TRANSFERS_H
#define AUTODIFF_TARGET_HOST_TRANSFERS_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff::kernel {

/// Calls a routine of Runtime/Device.h.
void callRuntime(ImplicitLocOpBuilder &builder, StringRef name,
                 ValueRange inputs = {});

/// The size of a row-major buffer.
Value getBytes(ImplicitLocOpBuilder &builder, Value buffer);

/// Fills `to` from `from`, which is on the other side.
void copy(ImplicitLocOpBuilder &builder, Value from, Value to, bool toDevice);

/// A copy of `buffer` on the other side.
Value transfer(ImplicitLocOpBuilder &builder, Value buffer, bool toDevice);

/// Makes the users of `buffer`, which is on the host, use a copy. The context
/// keeps that of a constant from call to call.
void upload(ImplicitLocOpBuilder &builder, Value buffer);

/// Gives `op` copies of its operands on the host.
void runOnHost(LibraryOp op);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_TARGET_HOST_TRANSFERS_H
