//===- ThreadPool.h - The threads of a context ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The caller of a job takes part in it, and waits only for helpers that have
// joined. A helper that is asleep, descheduled or missing costs nothing but its
// share of the speed.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_THREADPOOL_H
#define AUTODIFF_LIB_RUNTIME_THREADPOOL_H

#include "Arena.h"

#include <atomic>
#include <pthread.h>
#include <sys/types.h>

namespace autodiff::runtime {

/// The cores that the affinity mask and the control group's quota allow.
int countUsableCores();

/// Lets threads wait for a condition: spinning at first, then asleep.
class Signal {
public:
  /// `isMet` reads sequentially consistent atomics.
  template <typename Condition>
  void waitUntil(Condition isMet);
  /// To be called after writing those atomics.
  void notify();

private:
  std::atomic<int> sleepers = 0;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
};

class ThreadPool {
public:
  /// One thread's part in the jobs. The caller's comes first.
  struct alignas(kCacheLine) Member {
    /// The next chunk of the job, from this thread's own range or else stolen
    /// from the end of another's. False if none is left.
    bool take(int64_t &begin, int64_t &end);

    /// The chunks still to run: their start in the low half, their end above.
    std::atomic<uint64_t> range = 0;
    alignas(kCacheLine) ThreadPool *pool = nullptr;
    pthread_t thread = {};
    /// A helper's own memory. The caller's is unused.
    Arena arena;
  };

  /// Calls `member.take` until it fails.
  using Job = void (*)(void *closure, Member &member, bool isCaller);

  explicit ThreadPool(int numThreads) : numThreads(numThreads) {}
  ThreadPool(const ThreadPool &) = delete;
  ThreadPool &operator=(const ThreadPool &) = delete;
  ~ThreadPool();

  /// Starts the helpers at first use. False if there are none.
  bool start();
  int getNumThreads() const { return numThreads; }

  /// Shares out the indices below `count`, once `start` has succeeded.
  void run(Job job, void *closure, int64_t count);

private:
  void help(Member &member);

  /// The fields of `state`: helpers in the job, whether more may join, whether
  /// they should exit, and the job's number.
  static constexpr uint64_t kOpen = 1 << 16, kStop = 1 << 17, kEpoch = 1 << 18;
  static constexpr uint64_t kHelpers = kOpen - 1;

  /// One cache line holds all that a helper needs in order to join.
  alignas(kCacheLine) std::atomic<uint64_t> state = 0;
  Job job = nullptr;
  void *closure = nullptr;
  int64_t count = 0, chunkSize = 0;
  Member *members = nullptr;
  int numThreads;
  /// A forked child inherits the pool without its threads.
  pid_t process = 0;

  alignas(kCacheLine) Signal jobPosted, helpersLeft;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_THREADPOOL_H
