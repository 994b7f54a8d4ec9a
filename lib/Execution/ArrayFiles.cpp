//===- ArrayFiles.cpp - Arrays in the file system -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/ArrayIO.h"

#include "Errors.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Error;
using llvm::Expected;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

/// Whether `text`, which is not a valid literal, was rather meant as a path.
static bool looksLikePath(StringRef text) {
  StringRef extension = path::extension(text).ltrim('.');
  bool hasExtension =
      !extension.empty() && llvm::all_of(extension, llvm::isAlpha);
  return text.contains('/') || hasExtension ||
         (!text.empty() && llvm::isAlpha(text.front()));
}

Expected<Array> autodiff::loadArray(StringRef literalOrPath,
                                    AutodiffElementType elementType) {
  Expected<Array> literal = parseLiteral(literalOrPath, elementType);
  if (literal || !(fs::exists(literalOrPath) || looksLikePath(literalOrPath)))
    return literal;
  llvm::consumeError(literal.takeError());

  // A volatile file is read, not mapped, so it may shrink without harm.
  auto file = llvm::MemoryBuffer::getFile(literalOrPath, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return llvm::errorCodeToError(file.getError());
  return readNpy((*file)->getBuffer(), elementType);
}

/// `directory` and those of its parents that do not exist, innermost first.
static SmallVector<StringRef> getMissingDirectories(StringRef directory) {
  SmallVector<StringRef> missing;
  for (; !directory.empty() && !fs::exists(directory);
       directory = path::parent_path(directory))
    missing.push_back(directory);
  return missing;
}

static Error cannotWrite(const Twine &name, std::error_code code) {
  return makeError("cannot write '{0}': {1}", name.str(), code.message());
}

Error autodiff::checkOutputDirectory(StringRef directory) {
  if (directory.empty())
    return makeError("the output directory has an empty name");
  SmallVector<StringRef> missing = getMissingDirectories(directory);
  StringRef existing =
      missing.empty() ? directory : path::parent_path(missing.back());
  if (existing.empty())
    existing = ".";
  if (!fs::is_directory(existing))
    return makeError("cannot write in '{0}': '{1}' is not a directory",
                     directory, existing);
  if (std::error_code code = fs::access(existing, fs::AccessMode::Write))
    return cannotWrite(directory, code);
  return Error::success();
}

static std::error_code writeFile(const Array &array, StringRef name) {
  std::error_code code;
  llvm::raw_fd_ostream os(name, code);
  if (code)
    return code;
  writeNpy(array, os);
  os.close();
  code = os.error();
  os.clear_error();
  return code;
}

namespace {
/// One output, which is first written beside its place, and then swapped in.
struct Replacement {
  std::string target, fresh, earlier;

  std::error_code apply() const {
    if (fs::is_directory(target))
      return std::make_error_code(std::errc::is_a_directory);
    std::error_code code = fs::rename(target, earlier);
    if (code && code != std::errc::no_such_file_or_directory)
      return code;
    code = fs::rename(fresh, target);
    if (code)
      std::ignore = fs::rename(earlier, target);
    return code;
  }

  void undo() const {
    std::ignore = fs::remove(target);
    std::ignore = fs::rename(earlier, target);
  }
};
} // namespace

Error autodiff::saveArrays(ArrayRef<Array> arrays, StringRef directory) {
  SmallVector<StringRef> made = getMissingDirectories(directory);
  SmallString<128> staging;
  std::vector<Replacement> files;
  size_t applied = 0;
  bool saved = false;
  // Only empty directories are removed, so no failure here loses a file.
  llvm::scope_exit cleanUp([&] {
    for (auto [index, file] : llvm::enumerate(files)) {
      if (!saved && index < applied)
        file.undo();
      std::ignore = fs::remove(saved ? file.earlier : file.fresh);
    }
    std::ignore = fs::remove(staging);
    for (StringRef name : made)
      if (!saved && fs::is_directory(name))
        std::ignore = fs::remove(name);
  });

  if (std::error_code code = fs::create_directories(
          directory, /*IgnoreExisting=*/true, fs::perms::all_all))
    return cannotWrite(directory, code);
  // The model of a unique name takes a '%' of the directory for a wildcard.
  fs::createUniquePath(".saving-%%%%%%%%", staging, /*MakeAbsolute=*/false);
  staging = (directory + "/" + staging).str();
  if (std::error_code code =
          fs::create_directory(staging, /*IgnoreExisting=*/false))
    return cannotWrite(directory, code);

  for (auto [index, array] : llvm::enumerate(arrays)) {
    files.push_back({llvm::formatv("{0}/{1}.npy", directory, index),
                     llvm::formatv("{0}/{1}.fresh", staging, index),
                     llvm::formatv("{0}/{1}.earlier", staging, index)});
    if (std::error_code code = writeFile(array, files.back().fresh))
      return cannotWrite(files.back().target, code);
  }
  for (; applied < files.size(); ++applied)
    if (std::error_code code = files[applied].apply())
      return cannotWrite(files[applied].target, code);
  saved = true;
  return Error::success();
}
