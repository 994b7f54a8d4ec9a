//===- Machine.h - The machine to compile for -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EXECUTION_MACHINE_H
#define AUTODIFF_LIB_EXECUTION_MACHINE_H

#include "autodiff/Execution/Compiler.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::autodiff {

/// LLVM's back end for the options' triple and processor. If there is none,
/// reports why at `loc` and returns null.
std::unique_ptr<llvm::TargetMachine>
createTargetMachine(const CompileOptions &options, Location loc);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_EXECUTION_MACHINE_H
