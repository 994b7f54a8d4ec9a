//===- Backend.h - The routes to machine code -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_PIPELINES_BACKEND_H
#define AUTODIFF_PIPELINES_BACKEND_H

#include <cstdint>

namespace mlir::autodiff {

/// Whose passes fuse, bufferize and schedule the program.
enum class Backend : uint8_t { Native, Upstream };

} // namespace mlir::autodiff

#endif // AUTODIFF_PIPELINES_BACKEND_H
