//===- runtime-test.cpp - Calls, memory and threads -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Prints each error, for FileCheck.
//
//===----------------------------------------------------------------------===//

#include "../../lib/Runtime/SmallLaunches.h"
#include "Harness.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sched.h>
#include <set>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
static constexpr bool kReusesBlocks = false;
#else
static constexpr bool kReusesBlocks = true;
#endif

static char *allocate(int64_t bytes) {
  return static_cast<char *>(autodiffRtAllocate("f.mlir:3:4", 1, &bytes, 1));
}

template <typename Task>
static void launch(int64_t count, int64_t scratchBytes, Task task) {
  autodiffRtLaunch(
      [](void *closure, int64_t index, void *scratch) {
        (*static_cast<Task *>(closure))(index, static_cast<char *>(scratch));
      },
      &task, count, scratchBytes);
}

static void expectFailure(Context &context, AutodiffStatus status,
                          AutodiffStatus expected) {
  EXPECT(status == expected);
  std::puts(autodiffContextError(context));
}

static void testArguments() {
  Context context(1);
  float data[12] = {};
  bool hasRun = false;
  auto call = [&](AutodiffTensor argument) {
    return context.call([&] { hasRun = true; }, {1, 0, AutodiffF32, 2, -1, 3},
                        &argument);
  };
  for (AutodiffTensor argument :
       {AutodiffTensor{data, nullptr, AutodiffF64, 2, {2, 3}},
        {data, nullptr, 99, 2, {2, 3}},
        {data, nullptr, AutodiffF32, 2, {2, 4}},
        {data, nullptr, AutodiffF32, 2, {-2, 3}},
        {data, nullptr, AutodiffF32, 0, {}},
        {data, nullptr, AutodiffF32, 99, {}},
        {data, nullptr, AutodiffF32, 2, {INT64_MAX, 3}},
        {nullptr, nullptr, AutodiffF32, 2, {2, 3}}})
    expectFailure(context, call(argument), AutodiffBadArgument);
  EXPECT(!hasRun);
  EXPECT(call({nullptr, nullptr, AutodiffF32, 2, {0, 3}}) == AutodiffSuccess);
  EXPECT(hasRun);
}

static void testBadAllocations() {
  Context context(1);
  auto call = [&](int64_t rows, int64_t columns) {
    return context.call([&] {
      int64_t extents[] = {rows, rows, columns};
      void *block = autodiffRtAllocate("f.mlir:3:4", 4, extents, 3);
      EXPECT(autodiffRtFailed() == !block);
    });
  };
  expectFailure(context, call(2, -1), AutodiffCheckFailed);
  expectFailure(context, call(int64_t(1) << 40, 1), AutodiffOutOfMemory);
  expectFailure(context, call(1 << 26, 1), AutodiffOutOfMemory);
  EXPECT(call(int64_t(1) << 40, 0) == AutodiffSuccess);
}

static void testReferences() {
  Context context(2);
  context.call([] {
    for (int64_t bytes : {1, 64, 65, 1000, 40'000, 3'000'000}) {
      char *block = allocate(bytes);
      EXPECT(reinterpret_cast<uintptr_t>(block) % 64 == 0);
      std::memset(block, 7, bytes);
      EXPECT(autodiffRtMakeUnique("", block, block, bytes) == block);
      autodiffRtRetain(block);
      void *copy = autodiffRtMakeUnique("", block, block, bytes);
      EXPECT(copy != block && std::memcmp(copy, block, bytes) == 0);
      autodiffRtRelease(copy);
      autodiffRtRelease(block);
      EXPECT(!kReusesBlocks ||
             (allocate(bytes) == block && allocate(bytes) == copy));
    }
  });

  context.call([] {
    char *first = allocate(1000);
    autodiffRtRelease(allocate(500));
    autodiffRtRelease(first);
    allocate(1200);
  });
  EXPECT(autodiffContextPeakBytes(context) == 1500);
}

static void testResults() {
  Context context(1);
  char constant[] = "abc";
  const std::vector<int64_t> signature = {0, 3,  AutodiffI8, 1, -1, AutodiffI8,
                                          1, -1, AutodiffI8, 1, -1};
  AutodiffTensor results[3], later[3];
  auto body = [&] {
    char *block = std::strcpy(allocate(4), "xyz");
    autodiffRtRetain(block);
    results[0] = results[1] = {block, block, 0, 0, {4}};
    results[2] = {constant, nullptr, 0, 0, {4}};
  };
  EXPECT(context.call(body, signature, nullptr, results) == AutodiffSuccess);
  EXPECT(results[0].data != results[1].data && results[2].data != constant);
  EXPECT(results[2].elementType == AutodiffI8 && results[2].rank == 1);

  // A failed call frees its own blocks and no others.
  char *held = nullptr;
  auto failingBody = [&] {
    held = std::strcpy(allocate(4), "bad");
    int64_t values[] = {5, -3};
    autodiffRtFail("f.mlir:5:6", "index {} is not below {}", values, 2);
    autodiffRtFail("f.mlir:7:8", "a later failure", nullptr, 0);
  };
  expectFailure(context, context.call(failingBody, signature, nullptr, later),
                AutodiffCheckFailed);
  context.call([&] { EXPECT(allocate(4) == held || !kReusesBlocks); });
  EXPECT(autodiffContextPeakBytes(context) == 4);
  for (int i = 0; i < 3; ++i)
    EXPECT(!std::strcmp(static_cast<char *>(results[i].data),
                        i < 2 ? "xyz" : "abc"));

  void *released = results[0].data;
  autodiffTensorRelease(context, &results[0]);
  autodiffTensorRelease(context, &results[0]);
  context.call([&] { EXPECT(!kReusesBlocks || allocate(4) == released); });
}

/// Only an aligned array of the right size is lent, and only for one call.
static void testLentResults() {
  constexpr int64_t kBytes = 64;
  alignas(64) static char arrays[3][2 * kBytes];
  static int numBorrowed;
  auto function = [](AutodiffContext *context, const AutodiffTensor *arguments,
                     AutodiffTensor *results) {
    auto body = [](const AutodiffTensor *, AutodiffTensor *own) {
      EXPECT(!autodiffRtBorrowResult(3, 1, kBytes) &&
             !autodiffRtBorrowResult(0, 2, kBytes));
      for (int64_t i = 0; i < 3; ++i) {
        void *lent = autodiffRtBorrowResult(i, 1, kBytes);
        void *block = lent ? nullptr : allocate(kBytes);
        numBorrowed += bool(lent);
        own[i] = {std::memset(lent ? lent : block, int('a' + i), kBytes),
                  block,
                  0,
                  0,
                  {kBytes}};
      }
    };
    static constexpr int64_t kSignature[] = {
        0, 3, AutodiffI8, 1, -1, AutodiffI8, 1, -1, AutodiffI8, 1, -1};
    return autodiffRtInvoke(context, body, "", kSignature, arguments, results);
  };
  Context context(1);
  AutodiffTensor results[3];
  for (int i = 0; i < 3; ++i)
    results[i] = {&arrays[i][i % 2], nullptr, AutodiffI8, 1, {kBytes}};
  for (auto call : {autodiffRtLendAndCall, autodiffCallInto}) {
    std::memset(arrays, 0, sizeof arrays);
    EXPECT(call(function, context, nullptr, results, 3) == AutodiffSuccess);
    EXPECT(numBorrowed == 2);
    for (int i = 0; i < 3; ++i)
      EXPECT(std::ranges::count(arrays[i], 'a' + i) == kBytes);
  }
}

static void testNestedCalls() {
  Context context(2);
  auto body = [&] {
    char *block = allocate(100);
    auto inner = [] {
      allocate(50);
      autodiffRtFail("", "", nullptr, 0);
    };
    EXPECT(context.call(inner) == AutodiffCheckFailed);
    EXPECT(!autodiffRtFailed() && allocate(100) != block);
  };
  EXPECT(context.call(body) == AutodiffSuccess);
}

static void testInterruption() {
  Context context(2);
  auto endless = [&] {
    std::jthread other([&] { autodiffContextInterrupt(context); });
    while (!autodiffRtFailed())
      autodiffRtPoll();
  };
  EXPECT(context.call(endless) == AutodiffInterrupted);
  autodiffContextInterrupt(context);
  EXPECT(context.call([] { autodiffRtPoll(); }) == AutodiffSuccess);
}

static int64_t getMappedBytes() {
  int64_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  return pages * sysconf(_SC_PAGESIZE);
}

/// The successive sizes of a growing tensor add up to six times its last size,
/// but the cache must keep only a small part of that.
static void testGrowth() {
  constexpr int64_t kBytes = 256 << 20;
  int64_t before = getMappedBytes();
  {
    Context context(1);
    context.call([] {
      for (int64_t bytes = 100; bytes < kBytes; bytes += bytes / 10)
        autodiffRtRelease(allocate(bytes));
    });
    EXPECT(getMappedBytes() - before < 3 * kBytes);
  }
  EXPECT(getMappedBytes() - before < kBytes / 16);
}

/// Each task runs once, with scratch memory that no other touches meanwhile.
static void runLaunches(Context &context) {
  for (int64_t count : {0, 1, 2, 3, 7, 100, 5000}) {
    for (int round = 0; round < 20; ++round) {
      std::vector<int> visits(count);
      context.call([&] {
        launch(count, 256, [&](int64_t index, char *scratch) {
          std::memset(scratch, char(index), 256);
          launch(2, 256, [&](int64_t, char *inner) {
            std::memset(inner, char(~index), 256);
            ++std::atomic_ref(visits[index]);
          });
          EXPECT(std::count(scratch, scratch + 256, char(index)) == 256);
        });
      });
      EXPECT(std::ranges::count(visits, 2) == count);
    }
  }
}

/// Returns only once `count` threads run tasks at the same time. Each calls
/// `visit`.
static void rendezvous(
    Context &context, int count, const std::function<void()> &visit = [] {}) {
  std::atomic<int> arrived = 0;
  context.call([&] {
    launch(count, 0, [&](int64_t, char *) {
      visit();
      for (++arrived; arrived < count;)
        std::this_thread::yield();
    });
  });
}

/// The threads that take part in a launch that is slow enough for all to join.
static size_t countParticipants(Context &context) {
  std::vector<pid_t> participants(40);
  context.call([&] {
    launch(40, 0, [&](int64_t index, char *) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      participants[index] = gettid();
    });
  });
  return std::set(participants.begin(), participants.end()).size();
}

static int64_t countThreads() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                       {});
}

/// A thread that has been joined may stay listed for a moment.
static void waitForThreadCount(int64_t most) {
  while (countThreads() > most)
    std::this_thread::yield();
}

static void testSharedThreads() {
  int64_t before = 0;
  {
    Context wide(70), narrow(2), middle(5);
    rendezvous(narrow, 2);
    before = countThreads() - 1;
    rendezvous(wide, 70);
    rendezvous(middle, 5);
    waitForThreadCount(before + 69);
    EXPECT(countParticipants(narrow) <= 2 && countParticipants(middle) <= 5);
  }
  waitForThreadCount(before);
}

static void testHostThreads() {
  static thread_local bool isOfHost = false;
  Context context(3);
  autodiffContextSetParallel(context, [](void (*body)(void *), void *data,
                                         unsigned threads, unsigned) {
    auto run = [=] {
      isOfHost = true;
      body(data);
    };
    std::vector<std::jthread> others;
    while (others.size() + 1 < threads)
      others.emplace_back(run);
    run();
  });
  rendezvous(context, 3, [] { EXPECT(isOfHost); });
  runLaunches(context);
}

static void testConcurrentCallers() {
  std::vector<std::jthread> hosts;
  for (int threads : {1, 2, 5, 5})
    hosts.emplace_back([=] {
      Context context(threads);
      runLaunches(context);
    });
}

/// A call ends even while another holds every worker.
static void testBusyPool() {
  int threads = std::max(3, int(std::thread::hardware_concurrency()));
  Context busy(threads), other(3);
  std::atomic<int> arrived = 0;
  busy.call([&] {
    launch(threads, 0, [&](int64_t, char *) {
      if (++arrived == threads) {
        std::jthread([&] { runLaunches(other); }).join();
        ++arrived;
      }
      while (arrived <= threads)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    });
  });
}

/// Workers use the rounding mode of their current caller, not that of the
/// thread that started them.
static void testRoundingMode() {
  Context context(3);
  for (int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    rendezvous(context, 3, [&] { EXPECT(std::fegetround() == mode); });
  }
}

static void testLowestFailure() {
  Context context(5);
  auto body = [] {
    launch(1000, 0, [](int64_t index, char *) {
      if (index == 190)
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      if (index >= 190 && !autodiffRtFailed())
        autodiffRtFail("f.mlir:9:1", "task {}", &index, 1);
    });
    EXPECT(autodiffRtFailed());
  };
  expectFailure(context, context.call(body), AutodiffCheckFailed);
  runLaunches(context);
}

template <typename Body>
static void runInChild(Body body) {
  pid_t child = fork();
  if (!child) {
    alarm(120);
    body();
    std::_Exit(0);
  }
  int status = -1;
  EXPECT(waitpid(child, &status, 0) == child && status == 0);
}

/// A child gets workers of its own, whether the parent's were asleep, spinning
/// or at work.
static void testFork() {
  Context context(3);
  auto forkOften = [&] {
    for (int round = 0; round < 30; ++round) {
      context.call([] { launch(100, 256, [](int64_t, char *) {}); });
      std::this_thread::sleep_for(std::chrono::microseconds(100 * round));
      runInChild([&] {
        rendezvous(context, 3);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        rendezvous(context, 3);
      });
    }
  };
  forkOften();
  // AddressSanitizer and ThreadSanitizer have locks of their own, which another
  // thread could hold during the fork.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
  std::jthread other([](const std::stop_token &stop) {
    while (!stop.stop_requested())
      Context(4).call([] { launch(100, 256, [](int64_t, char *) {}); });
  });
  forkOften();
#endif
}

/// ThreadSanitizer would end a child that starts a thread.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const char *__tsan_default_options() { return "die_after_fork=0"; }

/// A context of the default size obeys the affinity mask.
static void testAffinity() {
  cpu_set_t mask = {};
  CPU_SET(sched_getcpu(), &mask);
  EXPECT(sched_setaffinity(0, sizeof mask, &mask) == 0);
  Context(0).call([] {
    launch(4, 0, [](int64_t, char *) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      EXPECT(gettid() == getpid());
    });
  });
}

/// A library of the first release may have created the context. It has no
/// fields after the error, and the others are where that release has them.
static void testFormerContext() {
  constexpr size_t kMark = 52, kInterruption = 3632, kError = 3633, kEnd = 5681;
  Context context(1);
  auto *bytes =
      reinterpret_cast<char *>(static_cast<AutodiffContext *>(context));
  EXPECT(autodiffContextError(context) == bytes + kError);
  autodiffContextInterrupt(context);
  EXPECT(bytes[kInterruption] == 1);

  std::string mark(bytes + kMark, 4), later(bytes + kEnd, 64);
  std::fill_n(bytes + kMark, mark.size(), 0);
  std::fill_n(bytes + kEnd, later.size(), 'x');
  autodiffContextSetPlacement(context, nullptr);
  EXPECT(context.call([] {}) == AutodiffSuccess);
  EXPECT(std::string(bytes + kEnd, later.size()) ==
         std::string(later.size(), 'x'));
  std::ranges::copy(mark, bytes + kMark);
  std::ranges::copy(later, bytes + kEnd);
}

/// The choice follows whichever way is faster, as that changes.
static void testSmallLaunches() {
  autodiff::runtime::SmallLaunches launches;
  for (int64_t best : {1, 16, 4, 1}) {
    int slowCalls = 0;
    for (int call = 0; call < 2000; ++call) {
      bool isSlow = launches.askForThreads(0, 4) != (best < 4) ||
                    launches.askForThreads(0, 16) != (best < 16);
      launches.record(isSlow ? 1200 : 1000);
      slowCalls += isSlow && call >= 1000;
    }
    EXPECT(slowCalls > 0 && slowCalls <= 10);
  }
}

/// A trial on one thread leaves out the launches that mostly take long.
static void testLongLaunches() {
  constexpr int64_t kShort = 5'000, kLong = 2'000'000;
  autodiff::runtime::SmallLaunches launches;
  int trials = 0;
  for (int call = 0; call < 100; ++call) {
    trials += !launches.askForThreads(0, 2);
    EXPECT(launches.askForThreads(1, 2));
    launches.recordLaunch(0, call % 4 == 3 ? kLong : kShort);
    launches.recordLaunch(1, call % 4 == 3 ? kShort : kLong);
    launches.record(1000);
  }
  EXPECT(trials > 0);
}

int main() {
  alarm(120);
  testArguments();
  testBadAllocations();
  testReferences();
  testResults();
  testLentResults();
  testNestedCalls();
  if (kReusesBlocks)
    testGrowth();
  testInterruption();
  testSharedThreads();
  testHostThreads();
  testConcurrentCallers();
  testBusyPool();
  testSmallLaunches();
  testLongLaunches();
  testRoundingMode();
  testLowestFailure();
  testFork();
  testFormerContext();
  runInChild(testAffinity);
}
