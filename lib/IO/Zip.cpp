//===- Zip.cpp - The archives that NumPy writes ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Zip.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/ScopeExit.h"

#include <minizip/unzip.h>
#include <minizip/zip.h>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Expected;

/// The most bytes that one call of minizip reads or writes.
static constexpr size_t kChunkBytes = 1 << 16;

bool autodiff::isZip(StringRef contents) {
  return contents.starts_with("PK\3\4") || contents.starts_with("PK\5\6");
}

/// Makes minizip use the open `FILE` that it is given in place of a path.
static zlib_filefunc64_def getStreamFunctions() {
  zlib_filefunc64_def functions;
  fill_fopen64_filefunc(&functions);
  functions.zopen64_file = [](void *, const void *stream, int) {
    return const_cast<void *>(stream);
  };
  return functions;
}

/// Reads the current member. Memory grows with the data, and not with the size
/// that the archive claims.
static std::optional<std::string> readMember(unzFile archive, uint64_t size) {
  if (unzOpenCurrentFile(archive) != UNZ_OK)
    return std::nullopt;
  std::string bytes;
  char chunk[kChunkBytes];
  while (int count = unzReadCurrentFile(archive, chunk, sizeof chunk)) {
    if (count < 0)
      return std::nullopt;
    bytes.append(chunk, count);
  }
  // Closing the member compares its checksum.
  if (unzCloseCurrentFile(archive) != UNZ_OK || bytes.size() != size)
    return std::nullopt;
  return bytes;
}

Expected<llvm::StringMap<std::string>> autodiff::readZip(StringRef contents) {
  zlib_filefunc64_def functions = getStreamFunctions();
  unzFile archive = unzOpen2_64(
      fmemopen(const_cast<char *>(contents.data()), contents.size(), "rb"),
      &functions);
  if (!archive)
    return makeError("it is truncated: the archive's directory is missing");
  llvm::scope_exit close([&] { unzClose(archive); });

  llvm::StringMap<std::string> members;
  for (int status = unzGoToFirstFile(archive);
       status != UNZ_END_OF_LIST_OF_FILE; status = unzGoToNextFile(archive)) {
    unz_file_info64 info;
    char name[256] = {};
    if (status != UNZ_OK ||
        unzGetCurrentFileInfo64(archive, &info, name, sizeof name - 1, nullptr,
                                0, nullptr, 0) != UNZ_OK)
      return makeError("the archive's directory is damaged");
    if (info.flag & 1 ||
        (info.compression_method != 0 && info.compression_method != Z_DEFLATED))
      return makeError("its member '{0}' is encrypted, or compressed by "
                       "another method than deflate",
                       StringRef(name));
    std::optional<std::string> bytes =
        readMember(archive, info.uncompressed_size);
    if (!bytes)
      return makeError("its member '{0}' is damaged", StringRef(name));
    members[name] = std::move(*bytes);
  }
  return members;
}

llvm::Error
autodiff::writeZip(ArrayRef<std::pair<std::string, std::string>> members,
                   raw_ostream &os) {
  // minizip goes back to fill in sizes, which `os` may not allow.
  char *buffer = nullptr;
  size_t size = 0;
  llvm::scope_exit release([&] { std::free(buffer); });
  zlib_filefunc64_def functions = getStreamFunctions();
  zipFile archive = zipOpen2_64(open_memstream(&buffer, &size),
                                APPEND_STATUS_CREATE, nullptr, &functions);
  zip_fileinfo info{};
  info.tmz_date.tm_mday = 1;
  bool isWhole = archive;
  for (const auto &[name, bytes] : members) {
    isWhole &= zipOpenNewFileInZip64(archive, name.c_str(), &info, nullptr, 0,
                                     nullptr, 0, nullptr, /*method=*/0,
                                     /*level=*/0, /*zip64=*/1) == ZIP_OK;
    for (StringRef rest = bytes; isWhole && !rest.empty();
         rest = rest.substr(kChunkBytes))
      isWhole =
          zipWriteInFileInZip(archive, rest.data(),
                              std::min(rest.size(), kChunkBytes)) == ZIP_OK;
  }
  if (zipClose(archive, nullptr) != ZIP_OK || !isWhole)
    return makeError("out of memory to write an archive");
  os.write(buffer, size);
  return llvm::Error::success();
}
