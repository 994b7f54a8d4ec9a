//===- Grid.cpp - Runs the threads of a launch ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Blocks run one after another. In a block, each warp runs up to the next
// barrier, and in a warp each lane runs up to the next synchronization point.
// Two accesses race if no synchronization orders them, whichever order they ran
// in here.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/FormatVariadic.h"

#include <csetjmp>

using namespace autodiff;
using namespace autodiff::emulator;

static constexpr unsigned kWarpSize = 32;

namespace {
struct Thread {
  uint32_t syncPoint = uint32_t(SyncPoint::Start);
  Exchange exchange = {};
};

struct Grid {
  void runBlock();
  /// Returns the barrier at which the warp waits, or its end.
  uint32_t runWarp(unsigned first);
  char *translate(cuda::Address address, size_t bytes, size_t alignment,
                  Use use);

  /// Abandons the launch once `fault` is set. This skips destructors, so its
  /// callers must own no resources.
  [[noreturn]] void stop() { std::longjmp(escape, 1); }

  const Kernel &kernel;
  unsigned numBlocks, block;
  void **parameters;
  Memory &memory;
  std::vector<Thread> threads;
  std::vector<char> frames;
  /// The allocations that were used last, by address.
  Allocation *recent[64] = {};
  std::string fault = {};
  std::jmp_buf escape = {};
};
} // namespace

// One launch runs at a time.
static Grid *running;
static Clock now;

char *Grid::translate(cuda::Address address, size_t bytes, size_t alignment,
                      Use use) {
  static constexpr const char *kUses[] = {"read", "write", "atomic update"};
  Allocation *&allocation = recent[(address >> 16) % std::size(recent)];
  if (!allocation || !allocation->contains(address, bytes))
    allocation = memory.find(address);
  if (!allocation || !allocation->contains(address, bytes))
    fault = llvm::formatv("an out-of-range {0} of {1}", kUses[use],
                          memory.describe(address, bytes));
  else if (address % alignment)
    fault = llvm::formatv("a misaligned {0} of {1}", kUses[use],
                          memory.describe(address, bytes));
  else if (!allocation->prepareUse(address, bytes))
    fault = "too little memory to check a buffer";
  else if (const char *other = allocation->recordUse(address, bytes, use, now))
    fault = llvm::formatv("a race between {0} and the {1} of {2}", other,
                          kUses[use], memory.describe(address, bytes));
  else
    return allocation->getBytes(address);
  stop();
}

char *emulator::translateAddress(cuda::Address address, uint64_t bytes,
                                 uint64_t alignment, uint64_t use) {
  return running->translate(address, bytes, alignment, Use(use));
}

uint32_t Grid::runWarp(unsigned first) {
  constexpr auto kEnd = uint32_t(SyncPoint::End);
  llvm::MutableArrayRef<Thread> lanes =
      llvm::MutableArrayRef(threads).drop_front(first).take_front(kWarpSize);
  while (true) {
    uint32_t common = kEnd, votes = 0;
    for (auto [lane, thread] : llvm::enumerate(lanes)) {
      now.thread = first + lane;
      if (thread.syncPoint != kEnd)
        thread.syncPoint = kernel.step(
            parameters, frames.data() + now.thread * kernel.frameBytes,
            &thread.exchange, thread.syncPoint, now.thread, block,
            threads.size(), numBlocks);
      if (thread.syncPoint == kEnd)
        continue;
      if (common != kEnd && common != thread.syncPoint) {
        fault = "a warp whose lanes wait at different barriers or shuffles";
        stop();
      }
      common = thread.syncPoint;
      votes |= (thread.exchange.value & 1) << lane;
    }
    SyncPoint syncPoint = kernel.syncPoints[common];
    if (syncPoint == SyncPoint::End || syncPoint == SyncPoint::Barrier)
      return common;
    for (auto [lane, thread] : llvm::enumerate(lanes)) {
      size_t source = syncPoint == SyncPoint::ShuffleUp
                          ? lane - thread.exchange.distance
                          : lane + thread.exchange.distance;
      thread.exchange.result =
          syncPoint == SyncPoint::Ballot
              ? votes
              : lanes[source < lanes.size() ? source : lane].exchange.value;
    }
  }
}

void Grid::runBlock() {
  constexpr auto kEnd = uint32_t(SyncPoint::End);
  now.blockStart = ++now.epoch;
  llvm::fill(threads, Thread());
  for (Allocation *allocation : kernel.shared)
    allocation->lend(allocation->capacity);
  for (uint32_t barrier = 0; barrier != kEnd; ++now.epoch) {
    barrier = kEnd;
    for (unsigned first = 0; first < threads.size(); first += kWarpSize) {
      uint32_t reached = runWarp(first);
      if (reached != kEnd && barrier != kEnd && reached != barrier) {
        fault = "a block whose warps wait at different barriers";
        stop();
      }
      barrier = reached == kEnd ? barrier : reached;
    }
  }
}

std::string emulator::runGrid(const Kernel &kernel, unsigned numBlocks,
                              unsigned numThreads, void **parameters,
                              Memory &memory) {
  // The grid is on the heap, because locals that change after `setjmp` are
  // indeterminate after `longjmp`.
  const auto grid = std::make_unique<Grid>(Grid{
      kernel, numBlocks, 0, parameters, memory, std::vector<Thread>(numThreads),
      std::vector<char>(numThreads * kernel.frameBytes)});
  running = grid.get();
  now.launchStart = ++now.epoch;
  if (setjmp(grid->escape))
    return llvm::formatv(
        "the emulator found {0}, in thread {1} of block {2} of {3}",
        grid->fault, now.thread, grid->block, kernel.name);
  for (; grid->block < numBlocks; ++grid->block)
    grid->runBlock();
  return {};
}
