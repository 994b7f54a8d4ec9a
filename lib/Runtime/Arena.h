//===- Arena.h - Reference-counted blocks -----------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A freed block waits in a cache for the next request of its size, so that a
// repeated call neither asks the system for memory nor faults on fresh pages.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_ARENA_H
#define AUTODIFF_LIB_RUNTIME_ARENA_H

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace autodiff::runtime {

constexpr size_t kCacheLine = 64;

/// AddressSanitizer needs each block to come from the C library, in its exact
/// size, and to go back there.
#ifdef __SANITIZE_ADDRESS__
constexpr bool kCachesBlocks = false;
#else
constexpr bool kCachesBlocks = true;
#endif

/// A mapping that large blocks are cut from.
struct Region;

/// The header in front of a block's data.
struct alignas(kCacheLine) Block {
  static Block *of(void *data) { return static_cast<Block *>(data) - 1; }
  void *data() { return this + 1; }

  void linkInto(Block *&head) {
    next = head;
    link = &head;
    if (next)
      next->link = &next;
    head = this;
  }

  void unlink() {
    *link = next;
    if (next)
      next->link = link;
  }

  int64_t references;
  size_t bytes;
  unsigned sizeClass;
  /// Null for a block from the C library.
  Region *region;
  /// If set, this is called with the data when the block is freed.
  void (*finalize)(void *data);
  /// A block is always in one list: its owner's, or the cache.
  Block *next;
  Block **link;
};

/// The memory of one thread.
class Arena {
public:
  /// More than any address space holds, and far from overflow.
  static constexpr size_t kMaxBytes = size_t(1) << 56;

  Arena() = default;
  Arena(const Arena &) = delete;
  Arena &operator=(const Arena &) = delete;
  /// Every block must have been freed.
  ~Arena();

  /// A block with one reference, added to the list `owner`, or null.
  Block *allocate(size_t bytes, Block *&owner) {
    if (bytes > kMaxBytes)
      return nullptr;
    unsigned sizeClass = getSizeClass(bytes);
    Block *block = cache[sizeClass].blocks;
    if (block)
      takeFromCache(block);
    else if (block = allocateUncached(bytes); !block)
      return nullptr;
    block->references = 1;
    block->bytes = bytes;
    block->linkInto(owner);
    liveBytes += bytes;
    peakBytes = std::max(peakBytes, liveBytes);
    return block;
  }

  /// Frees `block`, however many references it has.
  void free(Block *block) {
    if (block->finalize)
      std::exchange(block->finalize, nullptr)(block->data());
    block->unlink();
    liveBytes -= block->bytes;
    block->linkInto(cache[block->sizeClass].blocks);
    cache[block->sizeClass].lastUse = ++clock;
    cachedBytes += getCapacity(block->sizeClass);
    if (!kCachesBlocks)
      trimCache(0);
  }

  void freeAll(Block *&owner) {
    while (owner)
      free(owner);
  }

  size_t getLiveBytes() const { return liveBytes; }

  /// Measures the peak of live bytes between these two calls, which may nest.
  /// Pass the result of `beginPeak` to `endPeak`.
  size_t beginPeak() { return std::exchange(peakBytes, liveBytes); }
  size_t endPeak(size_t outerPeak) {
    size_t peak = peakBytes;
    peakBytes = std::max(peak, outerPeak);
    highestPeakBytes = std::max(highestPeakBytes, peak);
    return peak;
  }

  /// Size classes are measured in cache lines: 1 to 8, and then four classes
  /// for each doubling.
  static constexpr unsigned kNumSizeClasses = 4 * 50;

  static unsigned getSizeClass(size_t bytes) {
    size_t lastLine = (std::max<size_t>(bytes, 1) - 1) / kCacheLine;
    unsigned shift = std::bit_width(lastLine | 4) - 3;
    return 4 * shift + (lastLine >> shift);
  }

  static size_t getCapacity(unsigned sizeClass) {
    unsigned shift = std::max(sizeClass / 4, 1U) - 1;
    return (sizeClass - 4 * shift + 1) * kCacheLine << shift;
  }

private:
  void takeFromCache(Block *block) {
    block->unlink();
    cachedBytes -= getCapacity(block->sizeClass);
  }

  Block *allocateUncached(size_t wanted);
  Block *allocateFromSystem(size_t bytes);
  Block *cutFromRegion(size_t bytes);
  void returnToSystem(Block *block);
  void trimCache(size_t limit);

  struct {
    /// The most recently freed comes first.
    Block *blocks;
    uint64_t lastUse;
  } cache[kNumSizeClasses] = {};
  uint64_t clock = 0;
  size_t liveBytes = 0, cachedBytes = 0;
  size_t peakBytes = 0, highestPeakBytes = 0;
  /// The region that has room left.
  Region *openRegion = nullptr;
  /// Where in a page the last large block began.
  size_t pageOffset = 0;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_ARENA_H
