//===- Memory.h - The emulated device's memory ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Device addresses point to pages that the host cannot access. The data is
// stored elsewhere, with shadow memory that records which thread last accessed
// each byte.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EMULATOR_MEMORY_H
#define AUTODIFF_LIB_EMULATOR_MEMORY_H

#include "autodiff/Runtime/Driver.h"

#include <map>
#include <memory>
#include <string>

namespace autodiff::emulator {

/// The fault that is the emulator's own, and no kernel's.
constexpr const char *kNoShadowMemory = "too little memory to check a buffer";

enum Use : uint8_t { Read, Write, Atomic };

/// The running thread and the logical time, for race detection. The epoch
/// advances with each block and at each barrier, a warp's included.
struct Clock {
  /// The epoch since which the running thread has not synchronized with the
  /// threads whose numbers differ from its own in the lowest `numBits` bits.
  uint64_t getLastMeeting(unsigned numBits) const {
    return numBits <= kLaneBits ? std::max(laneMeetings[numBits], lastBarrier)
                                : lastBarrier;
  }

  static constexpr unsigned kLaneBits = 5;
  uint64_t epoch = 1, lastBarrier = 1, blockStart = 1, launchStart = 1;
  unsigned thread = 0;
  const uint64_t *laneMeetings = nullptr;
};

class Allocation {
public:
  Allocation(cuda::Address address, std::unique_ptr<char[]> contents,
             size_t capacity, bool isShared);

  /// Makes only the first `bytes` accessible, and fills them with a pattern
  /// that reads as NaN or -1.
  void lend(size_t bytes);
  bool contains(cuda::Address start, size_t bytes) const {
    return start - address <= length && bytes <= length - (start - address);
  }
  char *getBytes(cuda::Address start) {
    return contents.get() + (start - address);
  }

  /// Allocates shadow memory for an access within this allocation. Returns
  /// false if memory has run out.
  bool prepareUse(cuda::Address start, size_t bytes);

  /// Records an access, after `prepareUse`. If it races with an earlier access,
  /// returns a description of that one, and otherwise null.
  const char *recordUse(cuda::Address start, size_t bytes, Use use,
                        const Clock &clock);

  const cuda::Address address;
  const size_t capacity;
  /// Whether this is GPU shared memory, of which each block has its own copy.
  const bool isShared;
  size_t length = 0;

private:
  /// It stands for accesses by the threads whose numbers differ from `thread`
  /// in the lowest `spread` bits at most.
  struct Stamp {
    uint64_t epoch : 48, thread : 12, spread : 4;
  };
  /// The last read, write and atomic access of some bytes.
  struct Cell {
    Stamp stamps[3];
  };

  std::unique_ptr<char[]> contents;
  /// The shadow memory, with one cell for each `1 << cellShift` bytes. That is
  /// the width of the narrowest access so far.
  std::unique_ptr<Cell[]> cells;
  unsigned cellShift = 0;
};

class Memory {
public:
  Memory();

  /// Null if memory has run out. An address is never used twice.
  Allocation *allocate(size_t bytes, bool isShared);
  bool free(cuda::Address address);

  /// The allocation that is nearest to `address`, if any is near.
  Allocation *find(cuda::Address address);
  /// Describes, for an error message, a range that no allocation contains.
  std::string describe(cuda::Address start, size_t bytes);

  static bool isDeviceAddress(const void *pointer);
  /// Whether the host has accessed a device address since the last call of
  /// this.
  static bool takeHostAccess();

private:
  std::map<cuda::Address, Allocation> allocations;
  size_t nextOffset = 0, freeBytes;
};

} // namespace autodiff::emulator

#endif // AUTODIFF_LIB_EMULATOR_MEMORY_H
