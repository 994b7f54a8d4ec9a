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

/// A worker may read a job long after it has ended, so jobs are reused and live
/// as long as the workers.
struct autodiff::runtime::Job {
  /// The bit fields of `state`, from lowest to highest: the number of workers
  /// in the job, whether more may join, and an epoch that counts the job's
  /// reuses.
  static constexpr uint64_t kOpen = 1 << 16, kEpoch = 1 << 17;
  static constexpr uint64_t kWorkers = kOpen - 1;

  /// Fails unless the job that began with the state `opened` is still open.
  bool join(uint64_t opened) {
    for (uint64_t seen = opened; (seen & ~kWorkers) == opened;)
      if (state.compare_exchange_weak(seen, seen + 1))
        return true;
    return false;
  }

  void leave() {
    if ((--state & (kOpen | kWorkers)) == 0)
      workersLeft.notify();
  }

  /// One cache line holds all that a worker needs in order to take part.
  alignas(kCacheLine) std::atomic<uint64_t> state = 0;
  Work work = nullptr;
  void *closure = nullptr;
  int64_t begin = 0, end = 0, chunkSize = 0;
  /// The caller's rounding and flush-to-zero modes, which the workers adopt.
  femode_t floatMode = {};

  WorkQueue callerQueue;
  Signal workersLeft;
};

bool WorkQueue::take(int64_t &begin, int64_t &end) {
  WorkQueue *victim = this;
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
// Workers
//===----------------------------------------------------------------------===//

namespace {
struct Worker {
  static constexpr uint64_t kStop = UINT64_MAX;

  /// The latest invitation to a job: the job's `state` when it opened, plus the
  /// index of the worker in which the `Job` is stored.
  alignas(kCacheLine) std::atomic<uint64_t> ticket = 0;
  WorkQueue queue;
  Signal ticketChanged;
  /// A caller stores its job here if this is the first worker of its team.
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

  /// Fills the start of `team` with idle workers, and gives their number.
  size_t borrow(std::span<Worker *> team);
  void giveBack(std::span<Worker *> team);

  void lock() { pthread_mutex_lock(&mutex); }
  void unlock() { pthread_mutex_unlock(&mutex); }
  /// Empties the pool, but frees nothing.
  void forgetWorkers();

private:
  static constexpr unsigned kWordBits = 64;

  /// Returns null if no thread can be started. The new worker is not marked
  /// idle.
  Worker *startWorker();
  void runWorker(Worker &worker);

  /// Guards the starting and stopping of workers.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  int numClients = 0;
  std::atomic<unsigned> numWorkers = 0, maxWorkers = 0;
  Worker *workers[kMaxThreads] = {};
  /// A bit for each worker that no job has borrowed.
  alignas(kCacheLine) std::atomic<uint64_t> idle[kMaxThreads / kWordBits] = {};
};

void ThreadPool::runWorker(Worker &worker) {
  uint64_t ticket = 0;
  while (true) {
    worker.ticketChanged.waitUntil([&] { return worker.ticket != ticket; });
    ticket = worker.ticket;
    if (ticket == Worker::kStop)
      return;
    Job &job = workers[ticket & Job::kWorkers]->job;
    if (!job.join(ticket & ~Job::kWorkers))
      continue;
    fesetmode(&job.floatMode);
    job.work(job.closure, worker.queue, &worker.arena);
    job.leave();
  }
}

Worker *ThreadPool::startWorker() {
  auto *worker = static_cast<Worker *>(
      std::aligned_alloc(alignof(Worker), sizeof(Worker)));
  if (!worker)
    return nullptr;
  std::construct_at(worker);
  worker->pool = this;
  worker->index = numWorkers;

  // Block signals in the worker, so that the host's threads receive those that
  // are sent to the process.
  sigset_t blocked, previous;
  sigfillset(&blocked);
  for (int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL})
    sigdelset(&blocked, fault);
  pthread_sigmask(SIG_BLOCK, &blocked, &previous);
  auto enter = [](void *argument) -> void * {
    auto *self = static_cast<Worker *>(argument);
    self->pool->runWorker(*self);
    return nullptr;
  };
  int error = pthread_create(&worker->thread, nullptr, enter, worker);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error) {
    std::destroy_at(worker);
    std::free(worker);
    return nullptr;
  }
  workers[worker->index] = worker;
  ++numWorkers;
  return worker;
}

size_t ThreadPool::borrow(std::span<Worker *> team) {
  size_t size = 0;
  // Taking the lowest indices tends to give each worker the same chunks as last
  // time, whose data may still be in its cache.
  for (unsigned first = 0; first < numWorkers && size < team.size();
       first += kWordBits) {
    std::atomic<uint64_t> &word = idle[first / kWordBits];
    uint64_t before = word.load(std::memory_order_relaxed), after;
    do {
      after = before;
      for (size_t i = size; after && i < team.size(); ++i)
        after &= after - 1;
    } while (before && !word.compare_exchange_weak(before, after));
    for (uint64_t taken = before ^ after; taken; taken &= taken - 1)
      team[size++] = workers[first + std::countr_zero(taken)];
  }
  if (size == team.size() || numWorkers >= maxWorkers)
    return size;

  lock();
  while (size < team.size() && numWorkers < maxWorkers) {
    if (Worker *worker = startWorker())
      team[size++] = worker;
    else
      maxWorkers = numWorkers.load();
  }
  unlock();
  return size;
}

void ThreadPool::giveBack(std::span<Worker *> team) {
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
  maxWorkers = std::max(maxWorkers.load(), wanted);
  unlock();
}

void ThreadPool::removeClient() {
  lock();
  // The host may unload this code once it has destroyed its contexts.
  if (--numClients == 0) {
    std::span all(workers, numWorkers);
    for (Worker *worker : all) {
      worker->ticket = Worker::kStop;
      worker->ticketChanged.notify();
    }
    for (Worker *worker : all)
      pthread_join(worker->thread, nullptr);
    for (Worker *worker : all) {
      std::destroy_at(worker);
      std::free(worker);
    }
    forgetWorkers();
    maxWorkers = 0;
  }
  unlock();
}

void ThreadPool::forgetWorkers() {
  numWorkers = 0;
  for (std::atomic<uint64_t> &word : idle)
    word = 0;
}

static constinit ThreadPool sharedPool;

/// A child of `fork` has none of the workers' threads, and their locks and
/// arenas may be in any state, so it abandons them.
[[gnu::constructor]] static void emptyPoolInChildren() {
  pthread_atfork([] { sharedPool.lock(); }, [] { sharedPool.unlock(); },
                 [] {
                   sharedPool.forgetWorkers();
                   sharedPool.unlock();
                 });
}

//===----------------------------------------------------------------------===//
// Clients
//===----------------------------------------------------------------------===//

/// This many chunks balance the load, and cost almost nothing to take.
static constexpr int64_t kChunksPerThread = 64;
/// A job that gets too few workers runs in this many rounds, and asks for
/// workers again before each.
static constexpr int64_t kRounds = 8;

/// Deals the indices from `begin` to `end` out to this thread and `team`.
static void prepareJob(Job &job, std::span<Worker *> team, Work work,
                       void *closure, int64_t begin, int64_t end) {
  auto numThreads = int64_t(team.size() + 1);
  int64_t chunkSize = (end - begin - 1) / (kChunksPerThread * numThreads) + 1;
  uint64_t numChunks = (end - begin - 1) / chunkSize + 1;
  auto getStart = [&](int64_t i) {
    return (numChunks * i + numThreads - 1) / numThreads;
  };
  auto getQueue = [&](int64_t i) {
    return i % numThreads ? &team[i - 1]->queue : &job.callerQueue;
  };
  for (int64_t i = 0; i < numThreads; ++i) {
    WorkQueue *queue = getQueue(i), *next = getQueue(i + 1);
    queue->range.store(getStart(i) | getStart(i + 1) << 32,
                       std::memory_order_relaxed);
    if (queue->job != &job || queue->next != next) {
      queue->job = &job;
      queue->next = next;
    }
  }
  job.work = work;
  job.closure = closure;
  job.begin = begin;
  job.end = end;
  job.chunkSize = chunkSize;
  fegetmode(&job.floatMode);
}

/// OpenMP ends the threads that a team leaves out, so this always asks for all.
static void runOnHostThreads(Job &job, std::span<Worker *> team,
                             AutodiffParallel parallel, int numThreads) {
  struct Shared {
    Job &job;
    std::span<Worker *> team;
    pthread_t caller = pthread_self();
    std::atomic<size_t> numJoined = 0;
  } shared{job, team};
  auto body = [](void *data) {
    auto &[own, workers, caller, numJoined] = *static_cast<Shared *>(data);
    if (pthread_equal(pthread_self(), caller))
      return own.work(own.closure, own.callerQueue, /*arena=*/nullptr);
    if (size_t i = numJoined++; i < workers.size()) {
      femode_t hostMode;
      fegetmode(&hostMode);
      fesetmode(&own.floatMode);
      own.work(own.closure, workers[i]->queue, &workers[i]->arena);
      fesetmode(&hostMode);
    }
  };
  parallel(body, &shared, numThreads, /*flags=*/0);
}

static void runJob(Job &job, std::span<Worker *> team) {
  // Only the caller changes a closed job's state.
  uint64_t opened =
      job.state.load(std::memory_order_relaxed) + Job::kEpoch + Job::kOpen;
  job.state.store(opened, std::memory_order_release);
  for (Worker *worker : team)
    worker->ticket.store(opened + team.front()->index,
                         std::memory_order_release);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  for (Worker *worker : team)
    worker->ticketChanged.notify();

  job.work(job.closure, job.callerQueue, /*arena=*/nullptr);
  job.state -= Job::kOpen;
  job.workersLeft.waitUntil([&] { return (job.state & Job::kWorkers) == 0; });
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
  Worker *borrowed[kMaxThreads];
  for (int64_t begin = 0, end; begin < count; begin = end) {
    std::span wanted(borrowed,
                     std::min<int64_t>(numThreads, count - begin) - 1);
    std::span team = wanted.first(pool.borrow(wanted));
    end = count;
    if (auto size = int64_t(team.size() + 1); team.size() < wanted.size())
      end = std::min(count, begin + (count / kRounds / size + 1) * size);
    if (team.empty()) {
      Job alone;
      prepareJob(alone, team, work, closure, begin, end);
      runJob(alone, team);
    } else {
      Job &job = team.front()->job;
      prepareJob(job, team, work, closure, begin, end);
      if (parallel)
        runOnHostThreads(job, team, parallel, numThreads);
      else
        runJob(job, team);
      pool.giveBack(team);
    }
  }
}
