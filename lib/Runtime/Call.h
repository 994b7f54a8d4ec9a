//===- Call.h - The state of a running call ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CALL_H
#define AUTODIFF_LIB_RUNTIME_CALL_H

#include "Arena.h"
#include "ThreadPool.h"
#include "autodiff/Runtime/Support.h"

#include <span>

namespace autodiff::runtime {
/// A context's hold on a GPU. Only programs that use one link what is behind
/// it.
struct DeviceHandle {
  /// Fails the call if a kernel that was launched earlier fails.
  void (*catchUp)(DeviceHandle *self);
  /// Gives the most bytes that the call had on the device.
  size_t (*endCall)(DeviceHandle *self);
  void (*destroy)(DeviceHandle *self);
};
} // namespace autodiff::runtime

struct AutodiffContext {
  explicit AutodiffContext(int threads) : pool(threads) {}

  autodiff::runtime::PoolClient pool;
  autodiff::runtime::Arena arena;
  /// The results that the host has not released.
  autodiff::runtime::Block *results = nullptr;
  size_t peakBytes = 0;
  AutodiffObserver observer = nullptr;
  void *observerClosure = nullptr;
  autodiff::runtime::DeviceHandle *device = nullptr;
  const char *driver = nullptr;
  double deviceSeconds = 0;
  std::atomic<bool> isInterrupted = false;
  char error[2048] = "";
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
};

/// One thread's part in a call. It is current on that thread while it lives,
/// and frees the blocks that are left at its end.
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

  /// A task overlooks the failure of later ones, as it may yet find an error
  /// that comes before theirs.
  bool hasFailed() const {
    return call.failedTask.load(std::memory_order_relaxed) <= task;
  }

  void fail(AutodiffStatus status, const char *location, const Message &cause);

  /// The data of a new block. Null if the call fails.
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
  /// Whether other threads are running tasks beside this one, and which it is.
  bool isInTask = false;
  int64_t task = 0;

private:
  void failToAllocate(size_t bytes, const char *location);

  static inline constinit thread_local Frame *innermost = nullptr;
  Arena &arena;
  Frame *outer;
  Block *blocks = nullptr;
};

/// The bytes of an array. Fails the call and gives -1 if there can be none
/// such.
int64_t getArrayBytes(const char *location, int64_t elementSize,
                      std::span<const int64_t> shape);

void runInOwnCall(void (*body)(void *), void *closure);

/// Runs the body of a library function. Code from another back end has no call
/// under way; it gets one thread, and failures on standard error.
template <typename Body>
void runLibrary(Body body) {
  if (Frame::exists())
    return body();
  runInOwnCall([](void *closure) { (*static_cast<Body *>(closure))(); }, &body);
}

/// Uninitialized elements that the current frame lends. Null if the call fails.
template <typename T>
class Temporary {
public:
  explicit Temporary(int64_t count)
      : elements(static_cast<T *>(
            autodiffRtAllocate(nullptr, sizeof(T), &count, 1))) {}
  Temporary(const Temporary &) = delete;
  Temporary &operator=(const Temporary &) = delete;
  ~Temporary() { autodiffRtRelease(elements); }

  operator T *() const { return elements; }

private:
  T *elements;
};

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
