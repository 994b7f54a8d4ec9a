//===- ThreadPool.h - The threads that all contexts share -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A job borrows idle helpers from the pool, and never waits for a busy one, so
// concurrent callers cannot deadlock. Its caller takes part in it, and waits
// only for helpers that have joined. A helper that is asleep, descheduled or
// missing costs nothing but its share of the speed.
//
// The pool has at most a thread for each core, or as many as the largest client
// asks for. A child of `fork` starts with an empty pool.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_THREADPOOL_H
#define AUTODIFF_LIB_RUNTIME_THREADPOOL_H

#include "Arena.h"

#include <atomic>

namespace autodiff::runtime {

constexpr int kMaxThreads = 1024;

struct Job;
class ThreadPool;

/// One thread's share of a job.
struct alignas(kCacheLine) Share {
  /// The next chunk of the job, from this share or else stolen from the end of
  /// another. False if none is left.
  bool take(int64_t &begin, int64_t &end);

  /// The chunks still to run: their start in the low half, their end above.
  std::atomic<uint64_t> range = 0;
  /// These two seldom change, so every thread keeps them in its cache.
  alignas(kCacheLine) Job *job = nullptr;
  /// The shares of a job form a ring.
  Share *next = nullptr;
};

/// Calls `share.take` until it fails. `arena` is a helper's own memory, and is
/// null for the caller.
using Work = void (*)(void *closure, Share &share, Arena *arena);

/// A context's use of the pool. The helpers start when a job first needs them,
/// and end with the last client that has run one.
class alignas(kCacheLine) PoolClient {
public:
  explicit PoolClient(int numThreads);
  PoolClient(const PoolClient &) = delete;
  PoolClient &operator=(const PoolClient &) = delete;
  ~PoolClient();

  /// The most threads that run a job, with its caller.
  int getNumThreads() const { return mark == kMark ? numThreads : 1; }

  /// Shares out the indices below `count`, and waits until all have run.
  void run(Work work, void *closure, int64_t count);

private:
  /// Each library from autodiff-compile has a runtime of its own, and one may
  /// be given another's context. It then uses that one's pool.
  ThreadPool &pool;
  int numThreads;
  bool isRegistered = false;

  /// In the first release a context had a whole pool here. These keep its
  /// layout, and make each release run the other's contexts on one thread.
  static constexpr int32_t kMark = -1;
  [[maybe_unused]] alignas(32) void *formerPointers[2] = {};
  [[maybe_unused]] int32_t formerNumThreads = 1;
  /// The first release has 0 or the number of a process here.
  int32_t mark = kMark;
  [[maybe_unused]] char formerRest[264] = {};
};
static_assert(sizeof(PoolClient) == 320);

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_THREADPOOL_H
