//===- Memory.h - The emulated device's memory ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Device addresses are pages that the host cannot touch. The bytes lie
// elsewhere, beside a record of which thread last used each.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EMULATOR_MEMORY_H
#define AUTODIFF_LIB_EMULATOR_MEMORY_H

#include "autodiff/Runtime/Driver.h"

#include <map>
#include <memory>
#include <string>

namespace autodiff::emulator {

enum Use : uint8_t { Read, Write, Atomic };

/// Who is running. The epoch advances with each block and at each barrier.
struct Clock {
  uint64_t epoch = 1, blockStart = 1, launchStart = 1;
  unsigned thread = 0;
};

class Allocation {
public:
  Allocation(cuda::Address address, std::unique_ptr<char[]> contents,
             size_t capacity, bool isShared);

  /// Leaves `bytes` usable, and fills them with what reads as NaN or -1.
  void lend(size_t bytes);
  bool contains(cuda::Address start, size_t bytes) const {
    return start - address <= length && bytes <= length - (start - address);
  }
  char *getBytes(cuda::Address start) {
    return contents.get() + (start - address);
  }

  /// Makes room to note a use of bytes that it contains, if memory allows.
  bool prepareUse(cuda::Address start, size_t bytes);

  /// Notes a use that was prepared. Returns an earlier use that nothing
  /// orders before this one and that conflicts with it, if there is one.
  const char *recordUse(cuda::Address start, size_t bytes, Use use,
                        const Clock &clock);

  const cuda::Address address;
  const size_t capacity;
  /// Whether each block has it to itself.
  const bool isShared;
  size_t length = 0;

private:
  struct Stamp {
    uint64_t epoch : 52, thread : 12;
  };
  /// The last use of each kind.
  struct Cell {
    Stamp stamps[3];
  };

  std::unique_ptr<char[]> contents;
  /// One for each `1 << cellShift` bytes, the narrowest use so far.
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
  /// Says where a range lies that no allocation contains.
  std::string describe(cuda::Address start, size_t bytes);

  static bool isDeviceAddress(const void *pointer);
  /// Whether the host has touched a device address since the last time.
  static bool takeHostAccess();

private:
  std::map<cuda::Address, Allocation> allocations;
  size_t nextOffset = 0, freeBytes;
};

} // namespace autodiff::emulator

#endif // AUTODIFF_LIB_EMULATOR_MEMORY_H
