//===- SourceModule.h - A module that was read ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_EXECUTION_SOURCEMODULE_H
#define AUTODIFF_EXECUTION_SOURCEMODULE_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::autodiff {

/// Text with a byte-order mark comes back as plain UTF-8, and anything else as
/// it is. Text that nests too deeply to parse is refused.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
decodeSource(std::unique_ptr<llvm::MemoryBuffer> source);

/// A module with a context of its own, which is ready to compile it.
class SourceModule {
public:
  /// Parses text or bytecode. Errors go to `diagnostics` at once, with their
  /// source lines. Warnings and remarks follow when this is destroyed.
  SourceModule(std::unique_ptr<llvm::MemoryBuffer> source,
               raw_ostream &diagnostics);
  ~SourceModule();

  /// Null if the source is invalid.
  ModuleOp get() const { return module.get(); }

private:
  std::shared_ptr<llvm::SourceMgr> sources;
  MLIRContext context;
  SourceMgrDiagnosticHandler located;
  std::vector<Diagnostic> heldBack;
  OwningOpRef<ModuleOp> module;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_EXECUTION_SOURCEMODULE_H
