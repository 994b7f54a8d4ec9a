//===- Machine.cpp - The emulated device and its streams ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

#include "llvm/Support/raw_ostream.h"

#include <pthread.h>

using namespace autodiff;
using namespace autodiff::emulator;

static thread_local std::string lastError;

/// The machine is never destroyed, because a context may outlive the static
/// destructors.
Machine &Machine::get() {
  static auto *machine = new Machine;
  return *machine;
}

/// Makes `fork` wait for a running driver call, so that the child gets a
/// consistent machine.
[[gnu::constructor]] static void lockAroundForks() {
  auto unlock = [] { Machine::get().mutex.unlock(); };
  pthread_atfork([] { Machine::get().mutex.lock(); }, unlock, unlock);
}

cuda::Result emulator::fail(cuda::Result result, const llvm::Twine &why) {
  lastError = why.str();
  return result;
}

const char *emulator::getLastError() { return lastError.c_str(); }

void emulator::trace(const llvm::Twine &event) {
  if (Machine::get().traces)
    llvm::errs() << "emulator: " << event << "\n";
}

cuda::Result
emulator::inContext(llvm::function_ref<cuda::Result(Machine &)> body) {
  Machine &machine = Machine::get();
  std::scoped_lock lock(machine.mutex);
  if (!Machine::numCurrentContexts)
    return fail(cuda::InvalidContext, "no context is current on this thread");
  if (Memory::takeHostAccess())
    return fail(cuda::IllegalAddress,
                "the emulator found a host access to device memory");
  cuda::Result result = machine.fault.empty() ? body(machine) : cuda::Success;
  if (llvm::StringRef(machine.fault).contains(kNoShadowMemory)) {
    machine.synchronizeAll();
    return fail(cuda::OutOfMemory, std::exchange(machine.fault, {}));
  }
  return machine.fault.empty() ? result
                               : fail(cuda::LaunchFailed, machine.fault);
}

void Stream::runUpTo(uint64_t count) {
  std::string &fault = Machine::get().fault;
  while (numStarted < count && !pending.empty()) {
    Work work = std::move(pending.front());
    pending.pop_front();
    ++numStarted;
    if (std::string found = fault.empty() ? work() : ""; !found.empty())
      fault = std::move(found);
  }
}

cuda::Result Machine::enqueue(cuda::Handle handle, Work work) {
  Stream &stream = getStream(handle);
  if (stream.graph) {
    stream.graph->push_back(std::move(work));
    return cuda::Success;
  }
  // As on a GPU, the host can be only so far ahead.
  constexpr size_t kMaxPending = 1024;
  stream.pending.push_back(std::move(work));
  if (stream.pending.size() > kMaxPending)
    stream.runUpTo(stream.numStarted + 1);
  return cuda::Success;
}

cuda::Result Machine::synchronize(cuda::Handle handle) {
  Stream &stream = getStream(handle);
  if (stream.graph)
    return fail(cuda::CaptureUnsupported, "the stream is capturing");
  stream.runUpTo(UINT64_MAX);
  return cuda::Success;
}

cuda::Result Machine::synchronizeAll() {
  for (Stream &stream : streams)
    stream.runUpTo(UINT64_MAX);
  return cuda::Success;
}

char *Machine::access(cuda::Address start, size_t bytes, std::string &fault) {
  Allocation *allocation = memory.find(start);
  if (allocation && allocation->contains(start, bytes))
    return allocation->getBytes(start);
  fault = "the emulator found an out-of-range copy, fill or library call on " +
          memory.describe(start, bytes);
  return nullptr;
}

bool Machine::isPinned(const void *pointer) const {
  const auto *byte = static_cast<const char *>(pointer);
  auto next = pinned.upper_bound(byte);
  return next != pinned.begin() &&
         byte < std::prev(next)->first + std::prev(next)->second;
}
