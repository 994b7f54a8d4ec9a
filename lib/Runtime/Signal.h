//===- Signal.h - Waiting for another thread --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_SIGNAL_H
#define AUTODIFF_LIB_RUNTIME_SIGNAL_H

#include <atomic>
#include <cstdint>
#include <ctime>
#include <pthread.h>
#include <sched.h>

namespace autodiff::runtime {

/// Lets threads wait for a condition: spinning at first, then asleep.
class Signal {
public:
  /// `isMet` must read its atomics with sequential consistency.
  template <typename Condition>
  void waitUntil(Condition isMet) {
    if (isMet())
      return;
    int64_t start = getNanoseconds();
    for (int64_t waited = 0; waited < kYieldTime;
         waited = getNanoseconds() - start) {
      if (waited > kSpinTime)
        sched_yield();
      for (int i = 0; i < 32; ++i) {
        if (isMet())
          return;
        relax();
      }
    }
    pthread_mutex_lock(&mutex);
    ++sleepers;
    while (!isMet())
      pthread_cond_wait(&condition, &mutex);
    --sleepers;
    pthread_mutex_unlock(&mutex);
  }

  /// Wakes the waiters. Call this after writing the condition's atomics, either
  /// with sequential consistency or followed by a fence that has it.
  void notify() {
    if (sleepers == 0)
      return;
    // A sleeper holds the mutex from its last test of the condition until it
    // waits, so taking the mutex here prevents a lost wake-up.
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    pthread_cond_broadcast(&condition);
  }

private:
  /// A waiter spins until `kSpinTime`, yields its core between tests until
  /// `kYieldTime`, and then sleeps. Both are in nanoseconds.
  static constexpr int64_t kSpinTime = 30'000, kYieldTime = 500'000;

  static int64_t getNanoseconds() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1'000'000'000 + time.tv_nsec;
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }

  std::atomic<int> sleepers = 0;
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_SIGNAL_H
