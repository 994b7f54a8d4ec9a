//===- Zip.cpp - The archives that NumPy writes ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The format is PKWARE's APPNOTE.TXT, with its ZIP64 extension.
//
//===----------------------------------------------------------------------===//

#include "Zip.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/EndianStream.h"

#include <zlib.h>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::DataExtractor;
using llvm::Expected;

static constexpr StringLiteral kMember = "PK\3\4", kEntry = "PK\1\2",
                               kEnd = "PK\5\6", kEnd64 = "PK\6\6",
                               kLocator = "PK\6\7";
static constexpr uint16_t kStored = 0, kDeflated = 8, kZip64Field = 1,
                          kZip64Version = 45;

bool autodiff::isZip(StringRef contents) {
  return contents.starts_with(kMember) || contents.starts_with(kEnd);
}

static uint32_t getChecksum(StringRef bytes) {
  return crc32_z(0, bytes.bytes_begin(), bytes.size());
}

/// Memory grows with the data, not with the size that the archive claims.
static std::optional<std::string> inflateAll(StringRef packed, uint64_t size) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK)
    return std::nullopt;
  llvm::scope_exit end([&] { inflateEnd(&stream); });
  constexpr size_t kStep = 1 << 20;
  std::string bytes;
  int status = Z_OK;
  while (status == Z_OK && stream.total_out <= size) {
    StringRef rest = packed.substr(stream.total_in, kStep);
    bytes.resize(stream.total_out + kStep);
    stream.next_in = const_cast<Bytef *>(rest.bytes_begin());
    stream.avail_in = rest.size();
    stream.next_out =
        reinterpret_cast<Bytef *>(bytes.data() + stream.total_out);
    stream.avail_out = kStep;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  bytes.resize(stream.total_out);
  return status == Z_STREAM_END ? std::optional(std::move(bytes))
                                : std::nullopt;
}

Expected<llvm::StringMap<std::string>> autodiff::readZip(StringRef contents) {
  // A field beyond the end reads as 0, and then some check below fails.
  auto read = [&](uint64_t at, unsigned bytes) {
    return DataExtractor(contents, /*IsLittleEndian=*/true, 8)
        .getUnsigned(&at, bytes);
  };
  auto has = [&](uint64_t at, StringRef mark) {
    return contents.substr(at).starts_with(mark);
  };
  uint64_t end = contents.rfind(kEnd);
  if (end == StringRef::npos || contents.size() - end < 22)
    return makeError("it is truncated: the archive's directory is missing");
  uint64_t count = read(end + 10, 2), entry = read(end + 16, 4);
  if (has(end - 20, kLocator) && has(end = read(end - 12, 8), kEnd64))
    std::tie(count, entry) = std::pair(read(end + 32, 8), read(end + 48, 8));

  llvm::StringMap<std::string> members;
  for (; count; --count) {
    if (!has(entry, kEntry))
      return makeError("the archive's directory is damaged");
    StringRef name = contents.substr(entry + 46, read(entry + 28, 2));
    uint64_t size = read(entry + 24, 4), packedSize = read(entry + 20, 4),
             start = read(entry + 42, 4);
    uint64_t field = entry + 46 + name.size(),
             fieldsEnd = field + read(entry + 30, 2);
    for (; field + 4 <= fieldsEnd; field += 4 + read(field + 2, 2)) {
      uint64_t at = field + 4;
      for (uint64_t *number : {&size, &packedSize, &start})
        if (read(field, 2) == kZip64Field && *number == UINT32_MAX)
          *number = read(std::exchange(at, at + 8), 8);
    }

    uint64_t method = read(entry + 10, 2);
    if (read(entry + 8, 2) & 1 || (method != kStored && method != kDeflated))
      return makeError("its member '{0}' is encrypted, or compressed by "
                       "another method than deflate",
                       name);
    StringRef packed = contents.substr(
        start + 30 + read(start + 26, 2) + read(start + 28, 2), packedSize);
    std::optional<std::string> bytes =
        method == kStored ? packed.str() : inflateAll(packed, size);
    if (!has(start, kMember) || !bytes || bytes->size() != size ||
        getChecksum(*bytes) != read(entry + 16, 4))
      return makeError("its member '{0}' is damaged", name);
    members[name] = std::move(*bytes);
    entry = fieldsEnd + read(entry + 32, 2);
  }
  return members;
}

void autodiff::writeZip(ArrayRef<std::pair<std::string, std::string>> members,
                        raw_ostream &os) {
  std::string directory;
  llvm::raw_string_ostream ofDirectory(directory);
  auto put = [](raw_ostream &to, auto... numbers) {
    (llvm::support::endian::write(to, numbers, llvm::endianness::little), ...);
  };
  constexpr uint16_t none = 0, firstDay = 0x21;
  uint64_t start = 0;
  for (const auto &[name, bytes] : members) {
    uint64_t size = bytes.size();
    auto putCommon = [&, checksum = getChecksum(bytes)](raw_ostream &to,
                                                        uint16_t fieldBytes) {
      put(to, kZip64Version, none, kStored, none, firstDay, checksum,
          UINT32_MAX, UINT32_MAX, uint16_t(name.size()), fieldBytes);
    };
    putCommon(os << kMember, 20);
    put(os << name, kZip64Field, uint16_t(16), size, size);
    os << bytes;
    put(ofDirectory << kEntry, kZip64Version);
    putCommon(ofDirectory, 28);
    put(ofDirectory, none, none, none, uint32_t(0), UINT32_MAX);
    put(ofDirectory << name, kZip64Field, uint16_t(24), size, size, start);
    start += 50 + name.size() + size;
  }
  uint64_t count = members.size(), size = directory.size();
  put(os << directory << kEnd64, uint64_t(44), kZip64Version, kZip64Version,
      uint64_t(0), count, count, size, start);
  put(os << kLocator, uint32_t(0), start + size, uint32_t(1));
  put(os << kEnd, uint32_t(0), uint16_t(count), uint16_t(count), UINT32_MAX,
      UINT32_MAX, none);
}
