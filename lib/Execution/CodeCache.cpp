//===- CodeCache.cpp - Machine code on disk -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "CodeCache.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

using namespace mlir;
using namespace mlir::autodiff;

static std::string hashToText(StringRef bytes) {
  return llvm::toHex(llvm::BLAKE3::hash(llvm::arrayRefFromStringRef(bytes)));
}

/// What tells this build of the compiler from any other. It is taken when the
/// library is loaded, since an upgrade may later replace the file.
static const std::optional<std::string> kBuild =
    []() -> std::optional<std::string> {
  Dl_info self{};
  llvm::sys::fs::file_status status;
  if (!dladdr(reinterpret_cast<void *>(&hashToText), &self) ||
      llvm::sys::fs::status(self.dli_fname, status))
    return std::nullopt;
  return (Twine(LLVM_VERSION_STRING " ") + Twine(status.getSize()) + " " +
          Twine(status.getLastModificationTime().time_since_epoch().count()))
      .str();
}();

CachedCode::CachedCode(ModuleOp module, ArrayRef<std::string> entries,
                       const CompileOptions &options,
                       const llvm::TargetMachine &machine) {
  if (options.cacheDirectory.empty() || options.target != Target::CPU ||
      options.configurePasses || options.llvmIR || options.assembly || !kBuild)
    return;
  std::string key;
  llvm::raw_string_ostream os(key);
  os << *kBuild << ' ' << machine.getTargetTriple().str() << ' '
     << machine.getTargetCPU() << ' ' << machine.getTargetFeatureString() << ' '
     << options.tuned << options.profile << static_cast<int>(options.backend);
  for (StringRef entry : entries)
    os << ' ' << hashToText(entry);
  // The pruner deletes only files with this prefix.
  if (succeeded(writeBytecodeToFile(module, os)))
    llvm::sys::path::append(path, options.cacheDirectory,
                            "llvmcache-" + hashToText(key));
}

/// A file has the hash of the code, and then the code.
LogicalResult CachedCode::load(SmallVectorImpl<char> &bytes) const {
  if (path.empty())
    return failure();
  auto file = llvm::MemoryBuffer::getFile(path, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (!file)
    return failure();
  auto [hash, code] = (*file)->getBuffer().split('\n');
  if (hash != hashToText(code))
    return failure();
  bytes.assign(code.begin(), code.end());
  return success();
}

void CachedCode::store(ArrayRef<char> bytes) const {
  StringRef folder = llvm::sys::path::parent_path(path),
            code(bytes.data(), bytes.size());
  if (path.empty() ||
      llvm::sys::fs::create_directories(folder, /*IgnoreExisting=*/true,
                                        llvm::sys::fs::owner_all))
    return;
  // This writes a temporary file and renames it, so that writers may race.
  llvm::consumeError(llvm::writeToOutput(path, [&](raw_ostream &os) {
    os << hashToText(code) << '\n' << code;
    return llvm::Error::success();
  }));
  llvm::CachePruningPolicy policy;
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizeBytes = uint64_t(1) << 30;
  std::ignore = llvm::pruneCache(folder, policy);
}
