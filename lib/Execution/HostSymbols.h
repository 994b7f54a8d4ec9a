//===- HostSymbols.h - What compiled code is linked against -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EXECUTION_HOSTSYMBOLS_H
#define AUTODIFF_LIB_EXECUTION_HOSTSYMBOLS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

#include <memory>

namespace mlir::autodiff {

/// Finds symbols in the runtime, then in the user's libraries, then in the
/// system's. They stay valid as long as this does.
class HostSymbols {
public:
  llvm::Error addLibrary(StringRef path);

  /// Null if nothing defines `name`.
  void *find(StringRef name);

private:
  using Library = std::unique_ptr<void, int (*)(void *)>;

  SmallVector<Library> userLibraries, systemLibraries;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_EXECUTION_HOSTSYMBOLS_H
