//===- Compilation.h - What the tools that compile share --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TOOLS_SUPPORT_COMPILATION_H
#define AUTODIFF_TOOLS_SUPPORT_COMPILATION_H

#include "autodiff/Differentiation/Entries.h"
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

/// The flags that put a derivative of the entry, or a batched call, in its
/// place.
struct RequestFlags {
  explicit RequestFlags(llvm::cl::OptionCategory &category);
  /// With `isImplied`, another flag gives `--wrt` and `--strong-zero` a
  /// meaning.
  LogicalResult validate(bool isImplied = false) const;
  bool isGiven() const { return grad || mode.getNumOccurrences() != 0; }
  EntryRequest get() const;

  llvm::cl::opt<bool> grad;
  llvm::cl::opt<DerivativeMode> mode;
  llvm::cl::list<int64_t> wrt;
  llvm::cl::opt<bool> strongZero, sparse;
};

/// Reads the module at `path`, and calls `body` with it and the milliseconds
/// that took. Diagnostics go to standard error, with errors before the rest.
LogicalResult withModule(StringRef path,
                         function_ref<LogicalResult(ModuleOp, double)> body);

} // namespace mlir::autodiff

#endif // AUTODIFF_TOOLS_SUPPORT_COMPILATION_H
