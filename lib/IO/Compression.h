//===- Compression.h - Files from gzip and bzip2 ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_IO_COMPRESSION_H
#define AUTODIFF_LIB_IO_COMPRESSION_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::autodiff {

/// The contents of `file`, decompressed if it starts as gzip or bzip2 does.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
decompress(std::unique_ptr<llvm::MemoryBuffer> file);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_IO_COMPRESSION_H
