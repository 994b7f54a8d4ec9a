//===- Tool.h - What the command-line tools share ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A tool exits with 0 or 1 and does not die on a fault. The first line of a
// failure contains 'error:'.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TOOLS_SUPPORT_TOOL_H
#define AUTODIFF_TOOLS_SUPPORT_TOOL_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::autodiff {

/// Parses the command line, runs `body`, and returns the exit status.
int runTool(int argc, char **argv, StringRef overview,
            function_ref<LogicalResult()> body);

/// Says what the tool is doing, for the message of a crash.
void setToolActivity(const char *activity);

/// Prints an error, and returns failure.
LogicalResult reportError(const Twine &message);

/// Reads MLIR text or bytecode from a file, or with `-` from standard input.
/// Text with a byte-order mark comes back as plain UTF-8. On failure, prints an
/// error and returns null.
std::unique_ptr<llvm::MemoryBuffer> readSource(StringRef path);

} // namespace mlir::autodiff

#endif // AUTODIFF_TOOLS_SUPPORT_TOOL_H
