//===- ArrayFiles.cpp - Arrays in the file system -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IO/ArrayIO.h"

#include "Compression.h"
#include "Zip.h"
#include "autodiff/Support/Errors.h"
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

/// The SuiteSparse collection ships its matrices in such archives.
static bool isTar(StringRef contents) {
  constexpr size_t kMagicOffset = 257;
  return !contents.starts_with("\x93NUMPY") &&
         contents.substr(kMagicOffset).starts_with("ustar");
}

static Error checkShape(ArrayRef<int64_t> shape, const Parameter &parameter) {
  if (parameter.type.admits(shape))
    return Error::success();
  return makeError("its shape [{0}] does not match {1}",
                   llvm::make_range(shape.begin(), shape.end()),
                   parameter.type.str());
}

static Expected<std::vector<Array>> toParts(Expected<Entries> entries,
                                            const Parameter &parameter) {
  if (Error error =
          entries ? checkShape(entries->shape, parameter) : entries.takeError())
    return error;
  return entries->toParts(parameter);
}

static Expected<std::vector<Array>> toParts(Expected<Array> dense,
                                            const Parameter &parameter) {
  if (Error error =
          dense ? checkShape(dense->getShape(), parameter) : dense.takeError())
    return error;
  if (parameter.kind == Parameter::Dense)
    return std::vector{*dense};
  return toParts(Entries::ofDense(*dense), parameter);
}

Expected<std::vector<Array>>
autodiff::loadArgument(StringRef literalOrPath, const Parameter &parameter) {
  AutodiffElementType elementType = parameter.type.elementType;
  Expected<Array> literal = parseLiteral(literalOrPath, elementType);
  if (literal || !(fs::exists(literalOrPath) || looksLikePath(literalOrPath)))
    return toParts(std::move(literal), parameter);
  llvm::consumeError(literal.takeError());

  // A volatile file is read, not mapped, so it may shrink without harm.
  auto file = llvm::MemoryBuffer::getFile(literalOrPath, /*IsText=*/false,
                                          /*RequiresNullTerminator=*/true,
                                          /*IsVolatile=*/true);
  if (!file)
    return llvm::errorCodeToError(file.getError());
  auto plain = decompress(std::move(*file));
  if (!plain)
    return plain.takeError();
  StringRef contents = (*plain)->getBuffer();
  if (isZip(contents))
    return toParts(readNpz(contents, elementType), parameter);
  if (isMatrixMarket(contents))
    return toParts(readMatrixMarket(contents, elementType), parameter);
  if (isTar(contents))
    return makeError("it is a tar archive; unpack it, and name a file in it");
  return toParts(readNpy(contents, elementType), parameter);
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

static std::error_code writeFile(const Parameter &result, ArrayRef<Array> parts,
                                 StringRef name) {
  std::error_code code;
  llvm::raw_fd_ostream os(name, code);
  if (code)
    return code;
  if (result.kind == Parameter::Dense)
    writeNpy(parts.front(), os);
  else if (llvm::errorToBool(writeNpz(result, parts, os)))
    code = std::make_error_code(std::errc::not_enough_memory);
  os.close();
  code = code ? code : os.error();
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

Error autodiff::saveResults(ArrayRef<Parameter> results, ArrayRef<Array> parts,
                            StringRef directory) {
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

  for (auto [index, result] : llvm::enumerate(results)) {
    StringRef extension = result.kind == Parameter::Dense ? "npy" : "npz";
    files.push_back({llvm::formatv("{0}/{1}.{2}", directory, index, extension),
                     llvm::formatv("{0}/{1}.fresh", staging, index),
                     llvm::formatv("{0}/{1}.earlier", staging, index)});
    if (std::error_code code = writeFile(
            result, parts.take_front(result.getNumParts()), files.back().fresh))
      return cannotWrite(files.back().target, code);
    parts = parts.drop_front(result.getNumParts());
  }
  for (; applied < files.size(); ++applied)
    if (std::error_code code = files[applied].apply())
      return cannotWrite(files[applied].target, code);
  saved = true;
  return Error::success();
}
