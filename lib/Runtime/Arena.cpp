//===- Arena.cpp - Reference-counted blocks -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Arena.h"

#include <cstdlib>
#include <sys/mman.h>

using namespace autodiff::runtime;

/// Smaller blocks come from the C library, so a tiny call maps nothing.
static constexpr size_t kLargeBlock = 32 << 10;
static constexpr size_t kPage = 4 << 10;
static constexpr size_t kHugePage = 2 << 20;
/// Blocks up to half this size share a region.
static constexpr size_t kSharedRegion = 2 * kHugePage;
/// The cache may exceed the peak of live bytes by this much.
static constexpr size_t kCacheAllowance = 32 << 20;
/// Each large block starts this much further into a page than the last. Arrays
/// that a kernel walks in step then fall in different cache sets, and their
/// loads and stores do not suffer from 4K aliasing.
static constexpr size_t kStagger = 17 * kCacheLine;

/// The header at the start of a region's mapping.
struct alignas(kCacheLine) autodiff::runtime::Region {
  size_t bytes, usedBytes, numBlocks;
};

/// Maps a region that is aligned to a huge page, or returns null. `bytes` is a
/// multiple of the huge page size.
static Region *mapRegion(size_t bytes) {
  void *mapping = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  size_t before = -reinterpret_cast<uintptr_t>(mapping) % kHugePage;
  char *start = static_cast<char *>(mapping) + before;
  if (before)
    munmap(mapping, before);
  munmap(start + bytes, kHugePage - before);
  return reinterpret_cast<Region *>(start);
}

Arena::~Arena() { trimCache(0); }

Block *Arena::cutFromRegion(size_t bytes) {
  size_t needed = sizeof(Region) + kPage + bytes;
  Region *region = openRegion;
  if (!region || region->usedBytes + needed > region->bytes) {
    bool shared = needed <= kSharedRegion / 2;
    size_t regionBytes =
        shared ? kSharedRegion : needed + (-needed % kHugePage);
    region = mapRegion(regionBytes);
    if (!region)
      return nullptr;
#ifdef MADV_HUGEPAGE
    // The header and the stagger may push a few bytes into one more huge page.
    // That page would be mostly unused, so the advice leaves it out.
    madvise(region, shared ? regionBytes : needed - needed % kHugePage,
            MADV_HUGEPAGE);
#endif
    *region = {regionBytes, sizeof(Region), 0};
    if (shared)
      openRegion = region;
  }
  pageOffset = (pageOffset + kStagger) % kPage;
  region->usedBytes += (pageOffset - region->usedBytes) % kPage;
  auto *block = reinterpret_cast<Block *>(reinterpret_cast<char *>(region) +
                                          region->usedBytes);
  region->usedBytes += bytes;
  ++region->numBlocks;
  block->region = region;
  return block;
}

Block *Arena::allocateFromSystem(size_t bytes) {
  if (kCachesBlocks && bytes >= kLargeBlock)
    return cutFromRegion(bytes);
  void *memory = nullptr;
  if (posix_memalign(&memory, kCacheLine, bytes) != 0)
    return nullptr;
  auto *block = static_cast<Block *>(memory);
  block->region = nullptr;
  return block;
}

void Arena::returnToSystem(Block *block) {
  Region *region = block->region;
  if (!region) {
    std::free(block);
    return;
  }
  if (--region->numBlocks)
    return;
  if (region == openRegion)
    openRegion = nullptr;
  munmap(region, region->bytes);
}

/// Frees cached blocks until at most `limit` bytes remain, starting with the
/// least recently used size class.
void Arena::trimCache(size_t limit) {
  while (cachedBytes > limit) {
    auto &oldest = *std::ranges::min_element(cache, {}, [](const auto &entry) {
      return entry.blocks ? entry.lastUse : UINT64_MAX;
    });
    while (oldest.blocks && cachedBytes > limit) {
      Block *block = oldest.blocks;
      takeFromCache(block);
      returnToSystem(block);
    }
  }
}

Block *Arena::allocateUncached(size_t wanted) {
  unsigned sizeClass = getSizeClass(wanted);
  trimCache(std::max(peakBytes, highestPeakBytes) + kCacheAllowance);
  size_t bytes =
      sizeof(Block) + (kCachesBlocks ? getCapacity(sizeClass) : wanted);
  Block *block = allocateFromSystem(bytes);
  if (!block && cachedBytes) {
    trimCache(0);
    block = allocateFromSystem(bytes);
  }
  if (block) {
    block->sizeClass = sizeClass;
    block->finalize = nullptr;
  }
  return block;
}
