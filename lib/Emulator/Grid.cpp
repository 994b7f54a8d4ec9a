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
  bool isWaiting = false;
  /// For `Clock::laneMeetings`.
  uint64_t meetings[Clock::kLaneBits + 1] = {};
};

struct Grid {
  void runBlock();
  /// Returns the barrier at which the warp waits, or its end.
  uint32_t runWarp(unsigned first);
  bool meet(llvm::MutableArrayRef<Thread> lanes, unsigned leader);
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
    fault = kNoShadowMemory;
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

static constexpr auto kEnd = uint32_t(SyncPoint::End);

static bool isForBlock(SyncPoint syncPoint) {
  return syncPoint == SyncPoint::Barrier ||
         syncPoint == SyncPoint::CountingBarrier;
}

/// Lets the lanes in the mask of `leader` go on, if all that have not exited
/// wait with it.
bool Grid::meet(llvm::MutableArrayRef<Thread> lanes, unsigned leader) {
  uint32_t point = lanes[leader].syncPoint, mask = lanes[leader].exchange.mask;
  uint32_t present = 0, votes = 0;
  for (auto [lane, thread] : llvm::enumerate(lanes)) {
    if (!(mask >> lane & 1) || thread.syncPoint == kEnd)
      continue;
    if (!thread.isWaiting || thread.syncPoint != point ||
        thread.exchange.mask != mask)
      return false;
    present |= 1U << lane;
    votes |= (thread.exchange.value & 1) << lane;
  }
  if (!(present >> leader & 1))
    return false;
  SyncPoint syncPoint = kernel.syncPoints[point];
  now.epoch += syncPoint == SyncPoint::WarpBarrier;
  for (auto [lane, thread] : llvm::enumerate(lanes)) {
    if (!(present >> lane & 1))
      continue;
    thread.isWaiting = false;
    Exchange &own = thread.exchange;
    if (syncPoint == SyncPoint::WarpBarrier) {
      for (unsigned numBits = 1; numBits <= Clock::kLaneBits; ++numBits) {
        unsigned size = 1U << numBits;
        uint32_t group = llvm::maskTrailingOnes<uint32_t>(size)
                         << (lane / size * size);
        if ((mask & group) == group)
          thread.meetings[numBits] = now.epoch;
      }
    } else if (syncPoint == SyncPoint::Ballot) {
      own.result = votes;
    } else {
      size_t source = syncPoint == SyncPoint::ShuffleUp ? lane - own.distance
                      : syncPoint == SyncPoint::ShuffleDown
                          ? lane + own.distance
                          : lane ^ own.distance;
      // The value of a lane that takes no part is undefined.
      own.result = source >= kWarpSize     ? own.value
                   : present >> source & 1 ? lanes[source].exchange.value
                                           : UINT32_MAX;
    }
  }
  return true;
}

uint32_t Grid::runWarp(unsigned first) {
  llvm::MutableArrayRef<Thread> lanes =
      llvm::MutableArrayRef(threads).drop_front(first).take_front(kWarpSize);
  for (bool hasMet = true; std::exchange(hasMet, false);) {
    for (auto [lane, thread] : llvm::enumerate(lanes)) {
      if (std::exchange(thread.isWaiting, true))
        continue;
      now.thread = first + lane;
      now.laneMeetings = thread.meetings;
      thread.syncPoint = kernel.step(
          parameters, frames.data() + now.thread * kernel.frameBytes,
          &thread.exchange, thread.syncPoint, now.thread, block, threads.size(),
          numBlocks);
    }
    for (auto [lane, thread] : llvm::enumerate(lanes))
      if (thread.isWaiting && thread.syncPoint != kEnd &&
          !isForBlock(kernel.syncPoints[thread.syncPoint]))
        hasMet |= meet(lanes, lane);
  }
  uint32_t common = kEnd;
  for (const Thread &thread : lanes) {
    if (thread.syncPoint == kEnd)
      continue;
    if (!isForBlock(kernel.syncPoints[thread.syncPoint]) ||
        (common != kEnd && common != thread.syncPoint)) {
      fault = "a warp whose lanes wait at different barriers or shuffles";
      stop();
    }
    common = thread.syncPoint;
  }
  return common;
}

void Grid::runBlock() {
  now.blockStart = ++now.epoch;
  llvm::fill(threads, Thread());
  for (Allocation *allocation : kernel.shared)
    allocation->lend(allocation->capacity);
  for (uint32_t barrier = 0; barrier != kEnd; ++now.epoch) {
    now.lastBarrier = now.epoch;
    barrier = kEnd;
    for (unsigned first = 0; first < threads.size(); first += kWarpSize) {
      uint32_t reached = runWarp(first);
      if (reached != kEnd && barrier != kEnd && reached != barrier) {
        fault = "a block whose warps wait at different barriers";
        stop();
      }
      barrier = reached == kEnd ? barrier : reached;
    }
    auto count = uint32_t(llvm::count_if(threads, [](const Thread &thread) {
      return thread.syncPoint != kEnd && thread.exchange.value;
    }));
    for (Thread &thread : threads) {
      thread.isWaiting = thread.syncPoint == kEnd;
      thread.exchange.result = count;
    }
  }
}

std::string emulator::runGrid(const Kernel &kernel, unsigned numBlocks,
                              unsigned numThreads, void **parameters,
                              Memory &memory) {
  // LLVM would rely on these, though the unoptimized code here does not.
  for (auto [position, parameter] : llvm::enumerate(kernel.parameters))
    if (parameter.alignment > 1 &&
        *static_cast<cuda::Address *>(parameters[position]) %
            parameter.alignment)
      return llvm::formatv(
          "the emulator found that argument {0} of {1} is misaligned", position,
          kernel.name);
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
