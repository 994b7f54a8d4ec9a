//===- Call.h - The state of a running call ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CALL_H
#define AUTODIFF_LIB_RUNTIME_CALL_H

#include "Arena.h"
#include "SmallLaunches.h"
#include "ThreadPool.h"
#include "autodiff/Runtime/Support.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <span>

namespace autodiff::runtime {
/// A context's handle on a GPU. It holds function pointers, so that only
/// programs that use a GPU link the code for it.
struct DeviceHandle {
  /// Waits for the kernels launched so far that have run-time checks, and fails
  /// the call if one of them has failed.
  void (*waitForChecks)(DeviceHandle *self);
  /// Ends the call on the device, and returns its peak device memory in bytes.
  size_t (*endCall)(DeviceHandle *self);
  void (*destroy)(DeviceHandle *self);
  /// Queues a copy within the device, which `endCall` sends.
  void (*copyWithin)(void *to, const void *from, size_t bytes);
};

/// What a context keeps for one family of routines. See Caches.h.
struct Cache {
  void (*destroy)(Cache *self) = nullptr;
  Cache *next = nullptr;
};

/// The state that contexts have gained since the first release.
struct Extension {
  /// Destroys the device and the caches.
  void clear();

  /// How many calls have begun.
  uint64_t numCalls = 0;
  Cache *caches = nullptr;
  AutodiffCallback callback = nullptr;
  void *callbackClosure = nullptr;
  DeviceHandle *device = nullptr;
  /// What `autodiffContextSetStream` and `autodiffContextSetPlacement` gave.
  int32_t deviceNumber = 0;
  std::optional<void *> stream;
  bool isAsynchronous = false;
  const uint8_t *isOnDevice = nullptr;
  /// Whether the function that is being called was compiled to honour those.
  bool takesPlacement = false;
  SmallLaunches smallLaunches;
  /// The arrays that the next call may use for its results.
  std::span<const AutodiffTensor> lent;
};

/// The current thread's own extension, which lasts until the thread ends.
Extension &getThreadExtension();
} // namespace autodiff::runtime

/// Each library from autodiff-compile has its own copy of the runtime, and may
/// be given a context that another release created. The fields up to `error`
/// therefore never move, and the others exist only if `pool.isCurrent()`.
struct AutodiffContext {
  explicit AutodiffContext(int threads) : pool(threads) {}

  /// A context that has no extension, or that lasts for one routine only, uses
  /// that of the calling thread.
  autodiff::runtime::Extension &getExtension() {
    return pool.isCurrent() && !isTemporary
               ? extension
               : autodiff::runtime::getThreadExtension();
  }

  autodiff::runtime::PoolClient pool;
  autodiff::runtime::Arena arena;
  /// The results that the host has not released.
  autodiff::runtime::Block *results = nullptr;
  size_t peakBytes = 0;
  AutodiffObserver observer = nullptr;
  void *observerClosure = nullptr;
  /// The device on which code of the first release runs.
  autodiff::runtime::DeviceHandle *formerDevice = nullptr;
  const char *driver = nullptr;
  double deviceSeconds = 0;
  std::atomic<bool> isInterrupted = false;
  char error[2048] = "";

  bool isTemporary = false;
  autodiff::runtime::Extension extension;
};

namespace autodiff::runtime {

/// Text in a buffer of fixed size. What does not fit is dropped.
class Message {
public:
  Message &operator<<(std::span<const char> part);
  Message &operator<<(const char *part);
  Message &operator<<(int64_t value);

  char text[sizeof AutodiffContext::error] = "";

private:
  size_t size = 0;
};

/// What the threads of a call share.
struct Call {
  AutodiffContext *context;
  const char *location;
  /// Guards `status` and the context's error.
  std::atomic_flag isReporting = {};
  AutodiffStatus status = AutodiffSuccess;
  /// The lowest task that has failed.
  std::atomic<int64_t> failedTask = INT64_MAX;
  /// The arrays that the caller has lent for the results.
  std::span<const AutodiffTensor> lent = {};
};

/// One thread's state during a call. A frame is the thread's current one while
/// it lives, and its destructor frees the blocks that it still owns.
class Frame {
public:
  Frame(Call &call, Arena &arena) : call(call), arena(arena), outer(innermost) {
    innermost = this;
  }
  Frame(const Frame &) = delete;
  Frame &operator=(const Frame &) = delete;
  ~Frame() {
    arena.freeAll(blocks);
    innermost = outer;
  }

  static bool exists() { return innermost; }
  static Frame &current() { return *innermost; }

  /// A task ignores the failure of tasks with a higher index. It may still find
  /// an error itself, and the error with the lowest index is reported.
  bool hasFailed() const {
    return call.failedTask.load(std::memory_order_relaxed) <= task;
  }

  void fail(AutodiffStatus status, const char *location, const Message &cause);

  /// Returns the data of a new block, or fails the call and returns null.
  void *allocate(size_t bytes, const char *location) {
    if (Block *block = arena.allocate(bytes, blocks))
      return block->data();
    failToAllocate(bytes, location);
    return nullptr;
  }

  void free(void *data) { arena.free(Block::of(data)); }

  /// How many threads a launch from here would have.
  int getNumThreads() const {
    return isInTask ? 1 : call.context->pool.getNumThreads();
  }

  Call &call;
  /// Whether this frame runs tasks of a parallel launch, and the index of the
  /// current task.
  bool isInTask = false;
  int64_t task = 0;

private:
  void failToAllocate(size_t bytes, const char *location);

  static inline constinit thread_local Frame *innermost = nullptr;
  Arena &arena;
  Frame *outer;
  Block *blocks = nullptr;
};

/// Returns the size of an array in bytes. If an extent is negative or the size
/// overflows, fails the call and returns -1.
int64_t getArrayBytes(const char *location, int64_t elementSize,
                      std::span<const int64_t> shape);

/// The size of a tensor whose shape has been checked.
int64_t getTensorBytes(const AutodiffTensor &tensor);

void runInOwnCall(void (*body)(void *), void *closure);

/// Runs the body of a library function. Code from another back end has no
/// current frame. In that case the body runs on one thread, in a call of its
/// own, and failures are printed to standard error.
template <typename Body>
void runLibrary(Body body) {
  if (Frame::exists())
    return body();
  runInOwnCall([](void *closure) { (*static_cast<Body *>(closure))(); }, &body);
}

/// Resizes an array on the C library's heap, which unlike a frame's arena
/// outlasts a task or a call. If memory has run out, it fails the call and
/// returns null.
void *reallocate(void *memory, size_t count, size_t elementSize);

/// Constructs a `T` on the heap, or fails the call and returns null.
template <typename T, typename... Arguments>
T *create(Arguments &...arguments) {
  void *memory = reallocate(nullptr, 1, sizeof(T));
  return memory ? std::construct_at(static_cast<T *>(memory), arguments...)
                : nullptr;
}

/// Undoes `create`.
template <typename T>
void dispose(T *object) {
  std::destroy_at(object);
  std::free(object);
}

/// An uninitialized array from the current frame's arena. It is null if the
/// allocation has failed the call.
template <typename T>
class Temporary {
public:
  explicit Temporary(int64_t count)
      : elements(static_cast<T *>(
            autodiffRtAllocate(nullptr, sizeof(T), &count, 1))) {}
  Temporary(const Temporary &) = delete;
  Temporary &operator=(const Temporary &) = delete;
  ~Temporary() { autodiffRtRelease(elements); }

  T *data() const { return elements; }
  operator T *() const { return elements; }

private:
  T *elements;
};

/// As `memcpy`, on all threads.
void copyBytes(void *to, const void *from, int64_t bytes);

/// Runs `task(index, scratch)` as autodiffRtLaunch does.
template <typename Task>
void launch(int64_t count, int64_t scratchBytes, Task task) {
  autodiffRtLaunch(
      [](void *closure, int64_t index, void *scratch) {
        (*static_cast<Task *>(closure))(index, scratch);
      },
      &task, count, scratchBytes);
}

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CALL_H
