//===- Header.h - The C header of compiled functions ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TOOLS_AUTODIFF_COMPILE_HEADER_H
#define AUTODIFF_TOOLS_AUTODIFF_COMPILE_HEADER_H

#include "autodiff/Execution/Compiler.h"

namespace mlir::autodiff {

/// A header that needs no other, and that declares and describes `entries`.
std::string buildHeader(const ObjectCode &code, ArrayRef<std::string> entries,
                        const CompileOptions &options);

} // namespace mlir::autodiff

#endif // AUTODIFF_TOOLS_AUTODIFF_COMPILE_HEADER_H
