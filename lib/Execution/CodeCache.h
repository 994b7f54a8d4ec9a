//===- CodeCache.h - Machine code on disk -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EXECUTION_CODECACHE_H
#define AUTODIFF_LIB_EXECUTION_CODECACHE_H

#include "autodiff/Execution/Compiler.h"
#include "llvm/Target/TargetMachine.h"

namespace mlir::autodiff {

/// The file that keeps the code of one compilation. Its name is a hash of all
/// that the code depends on. A file that is damaged counts as missing, and one
/// that cannot be written is done without.
class CachedCode {
public:
  CachedCode(ModuleOp module, ArrayRef<std::string> entries,
             const CompileOptions &options, const llvm::TargetMachine &machine);

  LogicalResult load(SmallVectorImpl<char> &bytes) const;
  void store(ArrayRef<char> bytes) const;

private:
  /// Empty if this compilation is not cached.
  SmallString<128> path;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_EXECUTION_CODECACHE_H
