//===- Routines.h - The table of the runtime's routines ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TARGET_HOST_ROUTINES_H
#define AUTODIFF_TARGET_HOST_ROUTINES_H

#include "mlir/Dialect/LLVMIR/LLVMTypes.h"

namespace mlir::autodiff::kernel {

/// A function of the runtime that generated code may call. Its type is derived
/// from its C declaration, so the two cannot disagree.
struct Routine {
  StringRef name;
  /// Where the JIT finds the routine.
  void *address;
  LLVM::LLVMFunctionType (*getType)(MLIRContext *context);
  /// Whether the caller must check afterwards if the call has failed.
  bool mayFail;
};

/// Returns the routine that C calls `name`, or null if there is none.
const Routine *findRoutine(StringRef name);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_TARGET_HOST_ROUTINES_H
