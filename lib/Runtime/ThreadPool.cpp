//===- ThreadPool.cpp - The threads of a context --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <memory>
#include <sched.h>
#include <unistd.h>

using namespace autodiff::runtime;

//===----------------------------------------------------------------------===//
// Counting cores
//===----------------------------------------------------------------------===//

#ifdef __linux__
/// The number at `position` in a control group's file, or 0.
static long readNumber(const char *root, const char *group, const char *name,
                       int position) {
  char text[1024];
  std::snprintf(text, sizeof text, "%s%s/%s", root, group, name);
  FILE *file = std::fopen(text, "re");
  if (!file)
    return 0;
  char *cursor = std::fgets(text, sizeof text, file);
  std::fclose(file);
  long number = 0;
  for (int i = 0; cursor && i <= position; ++i)
    number = std::strtol(cursor, &cursor, 10);
  return number;
}

/// Lowers `cores` to the quotas of `group` and its ancestors.
static void applyQuotas(char *group, bool isVersion2, long &cores) {
  const char *root = isVersion2 ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
  while (true) {
    long quota =
        readNumber(root, group, isVersion2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    long period = isVersion2 ? readNumber(root, group, "cpu.max", 1)
                             : readNumber(root, group, "cpu.cfs_period_us", 0);
    if (quota > 0 && period > 0)
      cores = std::min(cores, (quota + period - 1) / period);
    char *slash = std::strrchr(group, '/');
    if (!slash)
      return;
    *slash = '\0';
  }
}
#endif

int autodiff::runtime::countUsableCores() {
  long cores = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof mask, &mask) == 0)
    cores = CPU_COUNT(&mask);
  // Each line is `number:controllers:group`.
  if (FILE *file = std::fopen("/proc/self/cgroup", "re")) {
    char line[512];
    while (std::fgets(line, sizeof line, file)) {
      line[std::strcspn(line, "\n")] = '\0';
      char *group = std::strchr(line, '/');
      bool isVersion2 = std::strncmp(line, "0::", 3) == 0;
      if (group && (isVersion2 || std::strstr(line, ":cpu:") ||
                    std::strstr(line, ":cpu,")))
        applyQuotas(group, isVersion2, cores);
    }
    std::fclose(file);
  }
#endif
  return static_cast<int>(std::max(cores, 1L));
}

//===----------------------------------------------------------------------===//
// Signal
//===----------------------------------------------------------------------===//

/// A waiter keeps its core for the first period, offers it to other threads
/// until the end of the second, and then sleeps. In nanoseconds.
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

template <typename Condition>
void Signal::waitUntil(Condition isMet) {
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

void Signal::notify() {
  if (sleepers == 0)
    return;
  // A sleeper holds the mutex from its last look until it waits.
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  pthread_cond_broadcast(&condition);
}

//===----------------------------------------------------------------------===//
// ThreadPool
//===----------------------------------------------------------------------===//

/// Enough to even out the threads, and few enough that taking them is free.
static constexpr int64_t kChunksPerThread = 64;

bool ThreadPool::Member::take(int64_t &begin, int64_t &end) {
  Member *victim = this;
  do {
    uint64_t chunks = victim->range.load(std::memory_order_relaxed);
    while (uint32_t(chunks) < chunks >> 32) {
      bool isOwn = victim == this;
      uint64_t rest = isOwn ? chunks + 1 : chunks - (uint64_t(1) << 32);
      if (!victim->range.compare_exchange_weak(chunks, rest,
                                               std::memory_order_relaxed))
        continue;
      begin = uint32_t(isOwn ? chunks : rest >> 32) * pool->chunkSize;
      end = begin + std::min(pool->chunkSize, pool->count - begin);
      return true;
    }
    if (++victim == pool->members + pool->numThreads)
      victim = pool->members;
  } while (victim != this);
  return false;
}

bool ThreadPool::start() {
  if (members || numThreads == 1)
    return numThreads > 1;
  members = static_cast<Member *>(
      std::aligned_alloc(alignof(Member), numThreads * sizeof(Member)));
  if (!members) {
    numThreads = 1;
    return false;
  }
  std::uninitialized_default_construct_n(members, numThreads);
  members->pool = this;
  process = getpid();

  // Signals sent to the process are for the host's threads.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  auto enter = [](void *argument) -> void * {
    auto *member = static_cast<Member *>(argument);
    member->pool->help(*member);
    return nullptr;
  };
  int started = 1;
  for (; started < numThreads; ++started) {
    Member &member = members[started];
    member.pool = this;
    if (pthread_create(&member.thread, nullptr, enter, &member) != 0)
      break;
  }
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  numThreads = started;
  return numThreads > 1;
}

ThreadPool::~ThreadPool() {
  if (!members)
    return;
  if (process == getpid()) {
    state |= kStop;
    jobPosted.notify();
    for (int i = 1; i < numThreads; ++i)
      pthread_join(members[i].thread, nullptr);
  }
  std::destroy_n(members, numThreads);
  std::free(members);
}

void ThreadPool::help(Member &member) {
  uint64_t lastJob = 0;
  while (true) {
    uint64_t seen = 0;
    jobPosted.waitUntil([&] {
      seen = state;
      return (seen & kStop) || seen / kEpoch != lastJob;
    });
    if (seen & kStop)
      return;
    if ((seen & kOpen) && !state.compare_exchange_weak(seen, seen + 1))
      continue;
    lastJob = seen / kEpoch;
    if (!(seen & kOpen))
      continue;
    job(closure, member, /*isCaller=*/false);
    if ((--state & (kOpen | kHelpers)) == 0)
      helpersLeft.notify();
  }
}

void ThreadPool::run(Job newJob, void *newClosure, int64_t newCount) {
  // The same count gives each thread the same range, whose data it may still
  // have in its cache.
  int64_t size = (newCount - 1) / (kChunksPerThread * numThreads) + 1;
  uint64_t numChunks = (newCount - 1) / size + 1;
  auto getStart = [&](int i) {
    return (numChunks * i + numThreads - 1) / numThreads;
  };
  for (int i = 0; i < numThreads; ++i)
    members[i].range.store(getStart(i) | getStart(i + 1) << 32,
                           std::memory_order_relaxed);
  job = newJob;
  closure = newClosure;
  count = newCount;
  chunkSize = size;
  state += kEpoch + kOpen;
  jobPosted.notify();

  job(closure, members[0], /*isCaller=*/true);
  state -= kOpen;
  helpersLeft.waitUntil([&] { return (state & kHelpers) == 0; });
}
