//===- ThreadPool.cpp - The threads that all contexts share ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ThreadPool.h"

#include "Cores.h"
#include "Signal.h"

#include <cfenv>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <span>

using namespace autodiff::runtime;

//===----------------------------------------------------------------------===//
// Jobs
//===----------------------------------------------------------------------===//

/// A helper may look at a job long after its end, so jobs are reused and live
/// as long as the helpers.
struct autodiff::runtime::Job {
  /// The fields of `state`: the helpers in the job, whether more may join, and
  /// the job's number.
  static constexpr uint64_t kOpen = 1 << 16, kEpoch = 1 << 17;
  static constexpr uint64_t kHelpers = kOpen - 1;

  /// Fails unless the job that began with the state `opened` is still open.
  bool join(uint64_t opened) {
    for (uint64_t seen = opened; (seen & ~kHelpers) == opened;)
      if (state.compare_exchange_weak(seen, seen + 1))
        return true;
    return false;
  }

  void leave() {
    if ((--state & (kOpen | kHelpers)) == 0)
      helpersLeft.notify();
  }

  /// One cache line holds all that a helper needs in order to take part.
  alignas(kCacheLine) std::atomic<uint64_t> state = 0;
  Work work = nullptr;
  void *closure = nullptr;
  int64_t begin = 0, end = 0, chunkSize = 0;
  /// How the caller rounds, and whether it flushes subnormal numbers to zero.
  femode_t floatMode = {};

  Share callerShare;
  Signal helpersLeft;
};

bool Share::take(int64_t &begin, int64_t &end) {
  Share *victim = this;
  do {
    uint64_t chunks = victim->range.load(std::memory_order_relaxed);
    while (uint32_t(chunks) < chunks >> 32) {
      bool isOwn = victim == this;
      uint64_t rest = isOwn ? chunks + 1 : chunks - (uint64_t(1) << 32);
      if (!victim->range.compare_exchange_weak(chunks, rest,
                                               std::memory_order_relaxed))
        continue;
      begin =
          job->begin + uint32_t(isOwn ? chunks : rest >> 32) * job->chunkSize;
      end = begin + std::min(job->chunkSize, job->end - begin);
      return true;
    }
    victim = victim->next;
  } while (victim != this);
  return false;
}

//===----------------------------------------------------------------------===//
// Helpers
//===----------------------------------------------------------------------===//

namespace {
struct Helper {
  static constexpr uint64_t kStop = UINT64_MAX;

  /// The last invitation to a job: the state in which the job opened, plus the
  /// index of the helper that holds the job.
  alignas(kCacheLine) std::atomic<uint64_t> ticket = 0;
  Share share;
  Signal ticketChanged;
  /// The job of a caller for which this is the first helper.
  Job job;
  ThreadPool *pool = nullptr;
  unsigned index = 0;
  pthread_t thread = {};
  alignas(kCacheLine) Arena arena;
};
} // namespace

class autodiff::runtime::ThreadPool {
public:
  void addClient(int numThreads);
  void removeClient();

  /// Fills the start of `team` with idle helpers, and gives their number.
  size_t borrow(std::span<Helper *> team);
  void giveBack(std::span<Helper *> team);

  void lock() { pthread_mutex_lock(&mutex); }
  void unlock() { pthread_mutex_unlock(&mutex); }
  /// Empties the pool, but frees nothing.
  void forgetHelpers();

private:
  static constexpr unsigned kWordBits = 64;

  /// Null if the system refuses. The new helper is not idle.
  Helper *startHelper();
  void help(Helper &helper);

  /// Guards the starting and stopping of helpers.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  int numClients = 0;
  std::atomic<unsigned> numHelpers = 0, maxHelpers = 0;
  Helper *helpers[kMaxThreads] = {};
  /// A bit for each helper that no job has borrowed.
  alignas(kCacheLine) std::atomic<uint64_t> idle[kMaxThreads / kWordBits] = {};
};

void ThreadPool::help(Helper &helper) {
  uint64_t ticket = 0;
  while (true) {
    helper.ticketChanged.waitUntil([&] { return helper.ticket != ticket; });
    ticket = helper.ticket;
    if (ticket == Helper::kStop)
      return;
    Job &job = helpers[ticket & Job::kHelpers]->job;
    if (!job.join(ticket & ~Job::kHelpers))
      continue;
    fesetmode(&job.floatMode);
    job.work(job.closure, helper.share, &helper.arena);
    job.leave();
  }
}

Helper *ThreadPool::startHelper() {
  auto *helper = static_cast<Helper *>(
      std::aligned_alloc(alignof(Helper), sizeof(Helper)));
  if (!helper)
    return nullptr;
  std::construct_at(helper);
  helper->pool = this;
  helper->index = numHelpers;

  // Signals sent to the process are for the host's threads.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  auto enter = [](void *argument) -> void * {
    auto *self = static_cast<Helper *>(argument);
    self->pool->help(*self);
    return nullptr;
  };
  int error = pthread_create(&helper->thread, nullptr, enter, helper);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error) {
    std::destroy_at(helper);
    std::free(helper);
    return nullptr;
  }
  helpers[helper->index] = helper;
  ++numHelpers;
  return helper;
}

size_t ThreadPool::borrow(std::span<Helper *> team) {
  size_t size = 0;
  // Taking the lowest ones gives each the same share as last time, whose data
  // it may still have in its cache.
  for (unsigned first = 0; first < numHelpers && size < team.size();
       first += kWordBits) {
    std::atomic<uint64_t> &word = idle[first / kWordBits];
    uint64_t before = word.load(std::memory_order_relaxed), after;
    do {
      after = before;
      for (size_t i = size; after && i < team.size(); ++i)
        after &= after - 1;
    } while (before && !word.compare_exchange_weak(before, after));
    for (uint64_t taken = before ^ after; taken; taken &= taken - 1)
      team[size++] = helpers[first + std::countr_zero(taken)];
  }
  if (size == team.size() || numHelpers >= maxHelpers)
    return size;

  lock();
  while (size < team.size() && numHelpers < maxHelpers) {
    if (Helper *helper = startHelper())
      team[size++] = helper;
    else
      maxHelpers = numHelpers.load();
  }
  unlock();
  return size;
}

void ThreadPool::giveBack(std::span<Helper *> team) {
  for (size_t i = 0; i < team.size();) {
    unsigned word = team[i]->index / kWordBits;
    uint64_t bits = 0;
    for (; i < team.size() && team[i]->index / kWordBits == word; ++i)
      bits |= uint64_t(1) << team[i]->index % kWordBits;
    idle[word] |= bits;
  }
}

void ThreadPool::addClient(int numThreads) {
  unsigned wanted = std::clamp(countUsableCores(), numThreads, kMaxThreads) - 1;
  lock();
  ++numClients;
  maxHelpers = std::max(maxHelpers.load(), wanted);
  unlock();
}

void ThreadPool::removeClient() {
  lock();
  // The host may unload this code once it has destroyed its contexts.
  if (--numClients == 0) {
    std::span all(helpers, numHelpers);
    for (Helper *helper : all) {
      helper->ticket = Helper::kStop;
      helper->ticketChanged.notify();
    }
    for (Helper *helper : all)
      pthread_join(helper->thread, nullptr);
    for (Helper *helper : all) {
      std::destroy_at(helper);
      std::free(helper);
    }
    forgetHelpers();
    maxHelpers = 0;
  }
  unlock();
}

void ThreadPool::forgetHelpers() {
  numHelpers = 0;
  for (std::atomic<uint64_t> &word : idle)
    word = 0;
}

static constinit ThreadPool sharedPool;

/// A child has none of the helpers' threads, and finds their locks and arenas
/// in any state.
[[gnu::constructor]] static void emptyPoolInChildren() {
  pthread_atfork([] { sharedPool.lock(); }, [] { sharedPool.unlock(); },
                 [] {
                   sharedPool.forgetHelpers();
                   sharedPool.unlock();
                 });
}

//===----------------------------------------------------------------------===//
// Clients
//===----------------------------------------------------------------------===//

/// Enough to even out the threads, and few enough that taking them is free.
static constexpr int64_t kChunksPerThread = 64;
/// A job that is short of helpers runs in this many rounds, and asks again for
/// each.
static constexpr int64_t kRounds = 8;

/// Runs the indices from `begin` to `end` as `job`, on this thread and `team`.
static void runJob(Job &job, std::span<Helper *> team, Work work, void *closure,
                   int64_t begin, int64_t end) {
  auto numThreads = int64_t(team.size() + 1);
  int64_t chunkSize = (end - begin - 1) / (kChunksPerThread * numThreads) + 1;
  uint64_t numChunks = (end - begin - 1) / chunkSize + 1;
  auto getStart = [&](int64_t i) {
    return (numChunks * i + numThreads - 1) / numThreads;
  };
  auto getShare = [&](int64_t i) {
    return i % numThreads ? &team[i - 1]->share : &job.callerShare;
  };
  for (int64_t i = 0; i < numThreads; ++i) {
    Share *share = getShare(i), *next = getShare(i + 1);
    share->range.store(getStart(i) | getStart(i + 1) << 32,
                       std::memory_order_relaxed);
    if (share->job != &job || share->next != next) {
      share->job = &job;
      share->next = next;
    }
  }
  job.work = work;
  job.closure = closure;
  job.begin = begin;
  job.end = end;
  job.chunkSize = chunkSize;
  fegetmode(&job.floatMode);

  // Only the caller changes a closed job's state.
  uint64_t opened =
      job.state.load(std::memory_order_relaxed) + Job::kEpoch + Job::kOpen;
  job.state.store(opened, std::memory_order_release);
  for (Helper *helper : team)
    helper->ticket.store(opened + team.front()->index,
                         std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (Helper *helper : team)
    helper->ticketChanged.notify();

  work(closure, job.callerShare, /*arena=*/nullptr);
  job.state -= Job::kOpen;
  job.helpersLeft.waitUntil([&] { return (job.state & Job::kHelpers) == 0; });
}

PoolClient::PoolClient(int numThreads)
    : pool(sharedPool), numThreads(numThreads) {}

PoolClient::~PoolClient() {
  if (mark == kMark && isRegistered)
    pool.removeClient();
}

void PoolClient::run(Work work, void *closure, int64_t count) {
  if (!std::exchange(isRegistered, true))
    pool.addClient(numThreads);
  Helper *borrowed[kMaxThreads];
  for (int64_t begin = 0, end; begin < count; begin = end) {
    std::span wanted(borrowed,
                     std::min<int64_t>(numThreads, count - begin) - 1);
    std::span team = wanted.first(pool.borrow(wanted));
    end = count;
    if (auto size = int64_t(team.size() + 1); team.size() < wanted.size())
      end = std::min(count, begin + (count / kRounds / size + 1) * size);
    if (team.empty()) {
      Job alone;
      runJob(alone, team, work, closure, begin, end);
    } else {
      runJob(team.front()->job, team, work, closure, begin, end);
      pool.giveBack(team);
    }
  }
}
