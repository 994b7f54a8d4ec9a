//===- Memory.cpp - The emulated device's memory --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Memory.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

#include <atomic>
#include <bit>
#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

using namespace autodiff;
using namespace autodiff::emulator;

/// The gap on each side of an allocation.
static constexpr size_t kGuardBytes = 64 << 10;
static constexpr size_t kDefaultBytes = size_t(8) << 30;

//===----------------------------------------------------------------------===//
// Races
//===----------------------------------------------------------------------===//

Allocation::Allocation(cuda::Address address, std::unique_ptr<char[]> contents,
                       size_t capacity, bool isShared)
    : address(address), capacity(capacity), isShared(isShared),
      contents(std::move(contents)) {
  lend(capacity);
}

void Allocation::lend(size_t bytes) {
  length = bytes;
  std::memset(contents.get(), 0xFF, bytes);
  if (!isShared)
    cells.reset();
}

bool Allocation::prepareUse(cuda::Address start, size_t bytes) {
  auto shift = unsigned(std::countr_zero((start - address) | bytes | 16));
  if (cells && shift >= cellShift)
    return true;
  size_t count = (length >> shift) + 1;
  std::unique_ptr<Cell[]> finer(new (std::nothrow) Cell[count]());
  if (!finer)
    return false;
  for (size_t i = 0; cells && i < count; ++i)
    finer[i] = cells[i >> (cellShift - shift)];
  cells = std::move(finer);
  cellShift = shift;
  return true;
}

const char *Allocation::recordUse(cuda::Address start, size_t bytes, Use use,
                                  const Clock &clock) {
  size_t offset = start - address;
  auto isOtherBlock = [&](Stamp stamp) {
    return !isShared && stamp.epoch >= clock.launchStart &&
           stamp.epoch < clock.blockStart;
  };
  auto getSpread = [&](Stamp stamp) {
    return std::max<unsigned>(
        std::bit_width(unsigned(stamp.thread) ^ clock.thread), stamp.spread);
  };
  auto isOtherThread = [&](Stamp stamp) {
    unsigned spread = getSpread(stamp);
    return spread && stamp.epoch >= clock.getLastMeeting(spread);
  };
  static constexpr const char *kConflicts[3][2] = {
      {"a read by another block", "a read by another thread"},
      {"a write by another block", "a write by another thread"},
      {"an atomic update by another block",
       "an atomic update by another thread"}};
  for (size_t i = offset >> cellShift; i < (offset + bytes) >> cellShift; ++i) {
    for (Use earlier : {Read, Write, Atomic}) {
      Stamp stamp = cells[i].stamps[earlier];
      if ((earlier != use || use == Write) &&
          (isOtherBlock(stamp) || isOtherThread(stamp)))
        return kConflicts[earlier][isOtherThread(stamp)];
    }
    if (Stamp &own = cells[i].stamps[use]; !isOtherBlock(own))
      own = {clock.epoch, clock.thread,
             isOtherThread(own) ? getSpread(own) : 0};
  }
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Addresses
//===----------------------------------------------------------------------===//

// A signal handler can reach only globals.
static char *reserved;
static size_t reservedBytes = size_t(1) << 40, pageBytes;
static std::atomic<bool> hostHasTouched;
static struct sigaction earlierAction;

/// Handles a host access to a device address by giving it a page of zeros. The
/// host continues, and its next driver call fails.
static void handleFault(int number, siginfo_t *info, void *context) {
  auto *place = static_cast<char *>(info->si_addr);
  if (Memory::isDeviceAddress(place) &&
      mprotect(place - (place - reserved) % pageBytes, pageBytes,
               PROT_READ | PROT_WRITE) == 0)
    hostHasTouched = true;
  else if (earlierAction.sa_flags & SA_SIGINFO)
    earlierAction.sa_sigaction(number, info, context);
  else
    sigaction(number, &earlierAction, nullptr);
}

Memory::Memory() {
  const char *limit = std::getenv("AUTODIFF_EMULATOR_BYTES");
  freeBytes = limit ? std::strtoull(limit, nullptr, 10) : kDefaultBytes;
  pageBytes = sysconf(_SC_PAGESIZE);
  for (; reservedBytes; reservedBytes /= 2) {
    reserved = static_cast<char *>(
        mmap(nullptr, reservedBytes, PROT_NONE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (reserved != MAP_FAILED)
      break;
  }
  struct sigaction action = {};
  action.sa_sigaction = handleFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &earlierAction);
}

bool Memory::isDeviceAddress(const void *pointer) {
  return reinterpret_cast<uintptr_t>(pointer) -
             reinterpret_cast<uintptr_t>(reserved) <
         reservedBytes;
}

bool Memory::takeHostAccess() {
  if (!hostHasTouched.exchange(false))
    return false;
  mprotect(reserved, reservedBytes, PROT_NONE);
  return true;
}

Allocation *Memory::allocate(size_t bytes, bool isShared) {
  size_t span = llvm::alignTo(bytes, kGuardBytes) + 2 * kGuardBytes;
  if ((!isShared && bytes > freeBytes) || span > reservedBytes - nextOffset)
    return nullptr;
  std::unique_ptr<char[]> contents(new (std::nothrow) char[bytes]);
  if (!contents)
    return nullptr;
  auto address =
      reinterpret_cast<cuda::Address>(reserved + nextOffset + kGuardBytes);
  nextOffset += span;
  freeBytes -= isShared ? 0 : bytes;
  return &allocations
              .try_emplace(address, address, std::move(contents), bytes,
                           isShared)
              .first->second;
}

bool Memory::free(cuda::Address address) {
  auto found = allocations.find(address);
  if (found == allocations.end())
    return false;
  freeBytes += found->second.isShared ? 0 : found->second.capacity;
  allocations.erase(found);
  return true;
}

Allocation *Memory::find(cuda::Address address) {
  auto next = allocations.upper_bound(address + kGuardBytes);
  if (next == allocations.begin())
    return nullptr;
  Allocation &nearest = std::prev(next)->second;
  return address < nearest.address + nearest.capacity + kGuardBytes ? &nearest
                                                                    : nullptr;
}

std::string Memory::describe(cuda::Address start, size_t bytes) {
  if (Allocation *nearest = find(start))
    return llvm::formatv("{0} bytes at offset {1} of {2} buffer of {3} bytes",
                         bytes, int64_t(start - nearest->address),
                         nearest->isShared ? "a shared" : "a", nearest->length);
  return llvm::formatv(
      "{0} bytes at {1:x}, which is in no buffer of the device", bytes, start);
}
