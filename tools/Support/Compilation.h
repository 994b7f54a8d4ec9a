//===- Compilation.h - What the tools that compile share --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TOOLS_SUPPORT_COMPILATION_H
#define AUTODIFF_TOOLS_SUPPORT_COMPILATION_H

#include "autodiff/Execution/Compiler.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::autodiff {

/// The flags that choose how to compile. Making them also adds MLIR's own.
struct CompileFlags {
  explicit CompileFlags(llvm::cl::OptionCategory &category);
  CompileOptions get() const;

  llvm::cl::opt<Target> target;
  llvm::cl::opt<Backend> backend;
  llvm::cl::opt<std::string> cpu, chip;
  llvm::cl::opt<bool> plain, verifyEach;
};

/// Reads the module at `path`, and calls `body` with it and the milliseconds
/// that took. Diagnostics go to standard error, with errors before the rest.
LogicalResult withModule(StringRef path,
                         function_ref<LogicalResult(ModuleOp, double)> body);

} // namespace mlir::autodiff

#endif // AUTODIFF_TOOLS_SUPPORT_COMPILATION_H
