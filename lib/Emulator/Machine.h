//===- Machine.h - The emulated device and its streams ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EMULATOR_MACHINE_H
#define AUTODIFF_LIB_EMULATOR_MACHINE_H

#include "Memory.h"

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/Twine.h"

#include <deque>
#include <functional>
#include <mutex>
#include <vector>

namespace autodiff::emulator {

/// A piece of a stream. It returns the fault that it has found, or nothing.
using Work = std::function<std::string()>;

/// Work runs as late as it may: when the host waits for it.
struct Stream {
  /// Runs the first `count` pieces that were ever put in the stream.
  void runUpTo(uint64_t count);

  std::deque<Work> pending;
  uint64_t numStarted = 0, id = 0;
  /// Whether a new stream may take over the handle.
  bool isDestroyed = false;
  /// Where new work goes instead, during a capture.
  std::unique_ptr<std::vector<Work>> graph;
};

struct Machine {
  static Machine &get();

  /// Null is the default stream.
  Stream &getStream(cuda::Handle handle) {
    return handle ? *static_cast<Stream *>(handle) : streams.front();
  }
  cuda::Result enqueue(cuda::Handle stream, Work work);
  cuda::Result synchronize(cuda::Handle stream);
  cuda::Result synchronizeAll();

  /// The host's pointer to `bytes` of device memory. If they are out of range,
  /// it is null and `fault` says so.
  char *access(cuda::Address start, size_t bytes, std::string &fault);
  bool isPinned(const void *pointer) const;

  std::mutex mutex;
  Memory memory;
  /// They are never freed, so that events may outlive them.
  std::deque<Stream> streams{1};
  uint64_t lastStreamId = 0;
  std::map<const char *, size_t> pinned;
  /// Once work has faulted, every call fails.
  std::string fault;
  bool traces = std::getenv("AUTODIFF_EMULATOR_TRACE");
  static inline thread_local unsigned numCurrentContexts = 0;
};

/// Returns `result`, and keeps `why` for `cuGetErrorString`.
cuda::Result fail(cuda::Result result, const llvm::Twine &why);
const char *getLastError();
void trace(const llvm::Twine &event);

/// Runs the body of a call that needs a current context.
cuda::Result inContext(llvm::function_ref<cuda::Result(Machine &)> body);

} // namespace autodiff::emulator

#endif // AUTODIFF_LIB_EMULATOR_MACHINE_H
