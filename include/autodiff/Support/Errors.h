//===- Errors.h - Errors that are only a message ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_ERRORS_H
#define AUTODIFF_SUPPORT_ERRORS_H

#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::autodiff {

/// An error whose message is in the format of `llvm::formatv`.
template <typename... Values>
llvm::Error makeError(const char *format, Values &&...values) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Values>(values)...).str());
}

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_ERRORS_H
