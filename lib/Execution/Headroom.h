//===- Headroom.h - Memory to compile in ------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// LLVM ends the process when an allocation fails. Under a limit on the address
// space, compilation therefore stops early, while there is still enough memory
// to report an error.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EXECUTION_HEADROOM_H
#define AUTODIFF_LIB_EXECUTION_HEADROOM_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::autodiff {

/// Fails unless the next stage on `module` is likely to get the memory it
/// needs.
LogicalResult checkHeadroom(ModuleOp module);

/// Makes `manager` check before each of its passes on the module.
void addHeadroomChecks(PassManager &manager);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_EXECUTION_HEADROOM_H
