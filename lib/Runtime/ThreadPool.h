//===- ThreadPool.h - The threads that all contexts share -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A job is one parallel loop. It borrows idle workers from the pool, and never
// waits for a busy one, so concurrent callers cannot deadlock. The caller runs
// part of the job itself, and waits only for workers that have joined. A worker
// that is asleep, descheduled or missing delays nobody, because the other
// threads steal its work.
//
// The pool has at most a thread for each core, or as many as the largest client
// asks for. A child of `fork` starts with an empty pool.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_THREADPOOL_H
#define AUTODIFF_LIB_RUNTIME_THREADPOOL_H

#include "Arena.h"
#include "autodiff/Runtime/Runtime.h"

#include <atomic>

namespace autodiff::runtime {

constexpr int kMaxThreads = 1024;

struct Job;
class ThreadPool;

/// The chunks of a job that are assigned to one thread.
struct alignas(kCacheLine) WorkQueue {
  /// Takes the next chunk from this queue, or else steals one from the end of
  /// another queue. Returns false if the job has none left.
  bool take(int64_t &begin, int64_t &end);

  /// The chunks still to run: the first in the low 32 bits, and the end in the
  /// high 32 bits.
  std::atomic<uint64_t> range = 0;
  /// These two seldom change, so every thread keeps them in its cache.
  alignas(kCacheLine) Job *job = nullptr;
  /// The queues of a job form a ring, which gives the order of stealing.
  WorkQueue *next = nullptr;
};

/// The function that each thread of a job runs. It calls `queue.take` until
/// that fails. `arena` is a worker's own memory, and is null for the caller.
using Work = void (*)(void *closure, WorkQueue &queue, Arena *arena);

/// A context's handle on the pool. The workers start when a job first needs
/// them. They stop when the last client that has run a job is destroyed.
class alignas(kCacheLine) PoolClient {
public:
  explicit PoolClient(int numThreads);
  PoolClient(const PoolClient &) = delete;
  PoolClient &operator=(const PoolClient &) = delete;
  ~PoolClient();

  /// False if the runtime of the first release has created the context.
  bool isCurrent() const { return mark == kMark; }

  /// The most threads that run a job, including its caller.
  int getNumThreads() const { return isCurrent() ? numThreads : 1; }

  /// The workers then sleep, and only lend their queues and arenas.
  void useHostThreads(AutodiffParallel function) { parallel = function; }

  /// Runs the indices below `count` in parallel, and waits for all of them.
  void run(Work work, void *closure, int64_t count);

private:
  /// Each library from autodiff-compile has its own copy of the runtime, and
  /// may be given a context that another library created. This reference makes
  /// it use the creator's pool.
  ThreadPool &pool;
  int numThreads;
  bool isRegistered = false;

  /// In the first release, a context held a whole pool here. The fields below
  /// preserve that layout. Their values make each release run single-threaded
  /// when it is given a context from the other.
  static constexpr int32_t kMark = -1;
  [[maybe_unused]] alignas(32) void *formerPointers[2] = {};
  [[maybe_unused]] int32_t formerNumThreads = 1;
  /// The first release stores 0 or a process ID here, never `kMark`.
  int32_t mark = kMark;
  AutodiffParallel parallel = nullptr;
  [[maybe_unused]] char formerRest[256] = {};
};
static_assert(sizeof(PoolClient) == 320);

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_THREADPOOL_H
