//===- Compression.cpp - Files from gzip and bzip2 ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Compression.h"

#include "autodiff/Support/Errors.h"
#include "llvm/ADT/ScopeExit.h"

#include <bzlib.h>
#include <zlib.h>

using namespace mlir;
using namespace mlir::autodiff;
using llvm::Error;
using llvm::MemoryBuffer;

/// The most bytes that one call of zlib or libbz2 reads or writes.
static constexpr size_t kStepBytes = 1 << 20;

namespace {
/// A buffer that reports a failed allocation instead of aborting, because a
/// small file may decompress to any size.
class GrowingBuffer : public MemoryBuffer {
public:
  ~GrowingBuffer() override { std::free(bytes); }
  BufferKind getBufferKind() const override { return MemoryBuffer_Malloc; }

  /// Returns room for `kStepBytes` after the contents, or null.
  char *reserve() {
    if (size + kStepBytes > capacity) {
      size_t wanted = size + size / 2 + kStepBytes;
      void *larger = std::realloc(bytes, wanted);
      if (!larger)
        return nullptr;
      bytes = static_cast<char *>(larger);
      capacity = wanted;
    }
    return bytes + size;
  }

  /// Adds the first `count` bytes of that room to the contents.
  void commit(size_t count) {
    size += count;
    init(bytes, bytes + size, /*RequiresNullTerminator=*/false);
  }

private:
  char *bytes = nullptr;
  size_t size = 0, capacity = 0;
};

struct Gzip {
  using Stream = z_stream;
  static constexpr StringLiteral name = "gzip", magic = "\x1F\x8B";
  static constexpr int more = Z_OK, done = Z_STREAM_END;

  /// The 16 asks for gzip's header and checksum.
  static int open(Stream *stream) {
    return inflateInit2(stream, 16 + MAX_WBITS);
  }
  static int step(Stream *stream) { return inflate(stream, Z_NO_FLUSH); }
  static void close(Stream *stream) { inflateEnd(stream); }
};

struct Bzip2 {
  using Stream = bz_stream;
  static constexpr StringLiteral name = "bzip2", magic = "BZh";
  static constexpr int more = BZ_OK, done = BZ_STREAM_END;

  static int open(Stream *stream) {
    return BZ2_bzDecompressInit(stream, /*verbosity=*/0, /*small=*/0);
  }
  static int step(Stream *stream) { return BZ2_bzDecompress(stream); }
  static void close(Stream *stream) { BZ2_bzDecompressEnd(stream); }
};
} // namespace

/// Appends the first stream of `packed` to `output`, and moves past it.
template <typename Format>
static Error decompressStream(StringRef &packed, GrowingBuffer &output) {
  auto outOfMemory = [] { return makeError("out of memory to decompress it"); };
  typename Format::Stream stream{};
  if (Format::open(&stream) != Format::more)
    return outOfMemory();
  llvm::scope_exit close([&] { Format::close(&stream); });
  using Bytes = decltype(stream.next_out);
  for (int status = Format::more; status != Format::done;) {
    char *room = output.reserve();
    if (!room)
      return outOfMemory();
    size_t offered = std::min(packed.size(), kStepBytes);
    stream.next_in = reinterpret_cast<Bytes>(const_cast<char *>(packed.data()));
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytes>(room);
    stream.avail_out = kStepBytes;
    status = Format::step(&stream);
    packed = packed.drop_front(offered - stream.avail_in);
    output.commit(kStepBytes - stream.avail_out);
    if (status != Format::done && !offered && stream.avail_out == kStepBytes)
      return makeError("its {0} data are truncated", Format::name);
    if (status != Format::done && status != Format::more)
      return makeError("its {0} data are damaged", Format::name);
  }
  return Error::success();
}

/// Parallel compressors write several streams, and zeros may pad each.
template <typename Format>
static llvm::Expected<std::unique_ptr<MemoryBuffer>>
decompressStreams(StringRef packed) {
  auto output = std::make_unique<GrowingBuffer>();
  for (; !packed.empty(); packed = packed.ltrim('\0'))
    if (Error error = decompressStream<Format>(packed, *output))
      return error;
  return output;
}

llvm::Expected<std::unique_ptr<MemoryBuffer>>
autodiff::decompress(std::unique_ptr<MemoryBuffer> file) {
  StringRef contents = file->getBuffer();
  if (contents.starts_with(Gzip::magic))
    return decompressStreams<Gzip>(contents);
  if (contents.starts_with(Bzip2::magic))
    return decompressStreams<Bzip2>(contents);
  return file;
}
