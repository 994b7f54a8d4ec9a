//===- Zip.h - The archives that NumPy writes -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_IO_ZIP_H
#define AUTODIFF_LIB_IO_ZIP_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::autodiff {

bool isZip(StringRef contents);

/// The contents of each member, stored or deflated, by name.
llvm::Expected<llvm::StringMap<std::string>> readZip(StringRef contents);

/// Writes named members, uncompressed.
llvm::Error writeZip(ArrayRef<std::pair<std::string, std::string>> members,
                     raw_ostream &os);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_IO_ZIP_H
