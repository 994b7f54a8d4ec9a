//===- Driver.cpp - CUDA's driver API, emulated ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A module is NVVM bitcode that follows an AutodiffDeviceImage.
// `cuGetErrorString` describes the last error on the calling thread.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Driver.h"

#include "Machine.h"
#include "Program.h"
#include "autodiff/Runtime/Device.h"

#include <chrono>
#include <cstring>

using namespace autodiff;
using namespace autodiff::cuda;
using namespace autodiff::emulator;
using llvm::Twine;

//===----------------------------------------------------------------------===//
// Contexts
//===----------------------------------------------------------------------===//

Result cuda::cuInit(unsigned) {
  Machine::get();
  return Success;
}

Result cuda::cuGetErrorString(Result, const char **text) {
  *text = getLastError();
  return Success;
}

Result cuda::cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return ordinal ? fail(InvalidValue, "the emulator has one device") : Success;
}

Result cuda::cuDevicePrimaryCtxRetain(Handle *context, int) {
  *context = &Machine::get();
  return Success;
}

Result cuda::cuDevicePrimaryCtxRelease_v2(int) { return Success; }

void cuda::autodiffEmulatorRecover() {
  std::scoped_lock lock(Machine::get().mutex);
  Machine::get().synchronizeAll();
  Machine::get().fault.clear();
}

Result cuda::cuCtxPushCurrent_v2(Handle context) {
  if (context != &Machine::get())
    return fail(InvalidContext, "that is no context");
  ++Machine::numCurrentContexts;
  return Success;
}

Result cuda::cuCtxPopCurrent_v2(Handle *context) {
  *context = &Machine::get();
  if (!Machine::numCurrentContexts)
    return fail(InvalidContext, "no context is current on this thread");
  --Machine::numCurrentContexts;
  return Success;
}

Result cuda::cuCtxSynchronize() {
  return inContext([](Machine &machine) { return machine.synchronizeAll(); });
}

//===----------------------------------------------------------------------===//
// Streams, events and graphs
//===----------------------------------------------------------------------===//

namespace {
struct Event {
  using Time = std::optional<std::chrono::steady_clock::time_point>;

  /// It follows the first `position` pieces of `stream`.
  Stream *stream = nullptr;
  uint64_t position = 0;
  std::shared_ptr<Time> time;
};

using Graph = std::vector<Work>;
} // namespace

Result cuda::cuStreamCreate(Handle *stream, unsigned) {
  return inContext([&](Machine &machine) {
    auto old = std::ranges::find_if(machine.streams, &Stream::isDestroyed);
    Stream &fresh =
        old == machine.streams.end() ? machine.streams.emplace_back() : *old;
    fresh.id = ++machine.lastStreamId;
    fresh.isDestroyed = false;
    *stream = &fresh;
    return Success;
  });
}

Result cuda::cuStreamDestroy_v2(Handle stream) {
  return inContext([&](Machine &machine) {
    machine.getStream(stream).isDestroyed = true;
    return machine.synchronize(stream);
  });
}

Result cuda::cuStreamGetId(Handle stream, unsigned long long *id) {
  return inContext([&](Machine &machine) {
    *id = machine.getStream(stream).id;
    return Success;
  });
}

Result cuda::cuStreamSynchronize(Handle stream) {
  return inContext([&](Machine &machine) {
    trace("synchronize");
    return machine.synchronize(stream);
  });
}

Result cuda::cuEventCreate(Handle *event, unsigned) {
  *event = new Event;
  return Success;
}

Result cuda::cuEventDestroy_v2(Handle event) {
  delete static_cast<Event *>(event);
  return Success;
}

Result cuda::cuEventRecord(Handle event, Handle handle) {
  return inContext([&](Machine &machine) {
    Stream &stream = machine.getStream(handle);
    auto time = std::make_shared<Event::Time>();
    *static_cast<Event *>(event) = {
        &stream, stream.numStarted + stream.pending.size() + 1, time};
    return machine.enqueue(handle, [time] {
      *time = std::chrono::steady_clock::now();
      return "";
    });
  });
}

Result cuda::cuStreamWaitEvent(Handle stream, Handle event, unsigned) {
  return inContext([&](Machine &machine) {
    return machine.enqueue(stream, [awaited = *static_cast<Event *>(event)] {
      if (awaited.stream)
        awaited.stream->runUpTo(awaited.position);
      return "";
    });
  });
}

Result cuda::cuEventElapsedTime(float *milliseconds, Handle start, Handle end) {
  return inContext([&](Machine &) {
    const auto &first = static_cast<Event *>(start)->time,
               &last = static_cast<Event *>(end)->time;
    if (!first || !last || !*first || !*last)
      return fail(InvalidValue, "an event has not happened yet");
    *milliseconds =
        std::chrono::duration<float, std::milli>(**last - **first).count();
    return Success;
  });
}

Result cuda::cuStreamBeginCapture_v2(Handle stream, int) {
  return inContext([&](Machine &machine) {
    if (!stream || machine.getStream(stream).graph)
      return fail(CaptureUnsupported, "that stream cannot begin a capture");
    machine.getStream(stream).graph = std::make_unique<Graph>();
    return Success;
  });
}

Result cuda::cuStreamEndCapture(Handle stream, Handle *graph) {
  return inContext([&](Machine &machine) {
    *graph = machine.getStream(stream).graph.release();
    return *graph ? Success
                  : fail(InvalidValue, "that stream is not capturing");
  });
}

Result cuda::cuGraphInstantiateWithFlags(Handle *executable, Handle graph,
                                         unsigned long long) {
  *executable = new Graph(*static_cast<Graph *>(graph));
  return Success;
}

Result cuda::cuGraphDestroy(Handle graph) {
  delete static_cast<Graph *>(graph);
  return Success;
}

Result cuda::cuGraphExecDestroy(Handle executable) {
  return cuGraphDestroy(executable);
}

Result cuda::cuGraphLaunch(Handle executable, Handle stream) {
  return inContext([&](Machine &machine) {
    trace("graph");
    for (const Work &work : *static_cast<Graph *>(executable))
      machine.enqueue(stream, work);
    return Success;
  });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Result cuda::cuMemAlloc_v2(Address *address, size_t bytes) {
  return inContext([&](Machine &machine) {
    if (!bytes)
      return fail(InvalidValue, "an allocation has no bytes");
    Allocation *allocation = machine.memory.allocate(bytes, /*isShared=*/false);
    if (!allocation)
      return fail(OutOfMemory, "out of memory");
    trace("allocate " + Twine(bytes));
    *address = allocation->address;
    return Success;
  });
}

Result cuda::cuMemFree_v2(Address address) {
  return inContext([&](Machine &machine) {
    return machine.memory.free(address)
               ? Success
               : fail(InvalidValue, "that was not allocated");
  });
}

Result cuda::cuMemAllocHost_v2(void **memory, size_t bytes) {
  return inContext([&](Machine &machine) {
    *memory = std::malloc(bytes);
    if (!*memory)
      return fail(OutOfMemory, "out of memory");
    machine.pinned[static_cast<char *>(*memory)] = bytes;
    return Success;
  });
}

Result cuda::cuMemFreeHost(void *memory) {
  return inContext([&](Machine &machine) {
    if (!machine.pinned.erase(static_cast<char *>(memory)))
      return fail(InvalidValue, "that was not allocated");
    std::free(memory);
    return Success;
  });
}

Result cuda::autodiffEmulatorLend(Address address, size_t bytes,
                                  Handle stream) {
  return inContext([&](Machine &machine) {
    return machine.enqueue(stream, [=, &machine] {
      if (Allocation *allocation = machine.memory.find(address))
        allocation->lend(std::min(bytes, allocation->capacity));
      return "";
    });
  });
}

/// Puts in `stream` a copy between `device` and `host`.
static Result copyWithHost(Address device, void *host, size_t bytes,
                           bool toDevice, Handle stream) {
  return inContext([&](Machine &machine) {
    if (Memory::isDeviceAddress(host))
      return fail(InvalidValue, "the emulator found device memory in place of "
                                "the host's in a copy");
    if (machine.getStream(stream).graph && !machine.isPinned(host))
      return fail(CaptureUnsupported, "a graph cannot copy pageable memory");
    return machine.enqueue(stream, [=, &machine] {
      trace(Twine(toDevice ? "write " : "read ") + Twine(bytes));
      std::string fault;
      if (void *real = machine.access(device, bytes, fault))
        std::memcpy(toDevice ? real : host, toDevice ? host : real, bytes);
      return fault;
    });
  });
}

Result cuda::cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes,
                                  Handle stream) {
  return copyWithHost(to, const_cast<void *>(from), bytes, /*toDevice=*/true,
                      stream);
}

Result cuda::cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes,
                                  Handle stream) {
  return copyWithHost(from, to, bytes, /*toDevice=*/false, stream);
}

Result cuda::cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes,
                                  Handle stream) {
  return inContext([&](Machine &machine) {
    return machine.enqueue(stream, [=, &machine] {
      trace("copy " + Twine(bytes));
      std::string fault;
      char *source = machine.access(from, bytes, fault);
      if (char *target = source ? machine.access(to, bytes, fault) : nullptr)
        std::memmove(target, source, bytes);
      return fault;
    });
  });
}

Result cuda::cuMemsetD8Async(Address to, unsigned char value, size_t bytes,
                             Handle stream) {
  return inContext([&](Machine &machine) {
    return machine.enqueue(stream, [=, &machine] {
      trace("fill " + Twine(bytes));
      std::string fault;
      if (char *real = machine.access(to, bytes, fault))
        std::memset(real, value, bytes);
      return fault;
    });
  });
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

Result cuda::cuModuleLoadData(Handle *module, const void *image) {
  return inContext([&](Machine &machine) {
    const auto *bitcode = static_cast<const char *>(image);
    if (!llvm::StringRef(bitcode).starts_with("BC\xC0\xDE"))
      return fail(InvalidImage, "the emulator runs only code that was compiled "
                                "with --target=cuda-emulated");
    auto program = Program::compile(
        {bitcode, static_cast<const AutodiffDeviceImage *>(image)[-1].bytes},
        machine.memory);
    if (!program)
      return fail(InvalidImage, llvm::toString(program.takeError()));
    *module = program->release();
    return Success;
  });
}

Result cuda::cuModuleUnload(Handle module) {
  return inContext([&](Machine &) {
    delete static_cast<Program *>(module);
    return Success;
  });
}

Result cuda::cuModuleGetFunction(Handle *function, Handle module,
                                 const char *name) {
  llvm::StringMap<Kernel> &kernels = static_cast<Program *>(module)->kernels;
  if (!kernels.contains(name))
    return fail(NotFound, Twine("there is no kernel ") + name);
  *function = &kernels.find(name)->second;
  return Success;
}

Result cuda::cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                            unsigned gridZ, unsigned blockX, unsigned blockY,
                            unsigned blockZ, unsigned sharedBytes,
                            Handle stream, void **parameters, void **) {
  return inContext([&](Machine &machine) {
    const Kernel &kernel = *static_cast<Kernel *>(function);
    if (gridY != 1 || gridZ != 1 || blockY != 1 || blockZ != 1 || sharedBytes)
      return fail(
          InvalidValue,
          "the emulator has only one dimension, and only static shared memory");
    size_t staticBytes = 0;
    for (Allocation *allocation : kernel.shared)
      staticBytes += allocation->capacity;
    if (!gridX || gridX > kMaxBlocks || !blockX || blockX > kMaxThreads ||
        staticBytes > kMaxStaticSharedBytes)
      return fail(InvalidValue, "a GPU cannot launch " + Twine(gridX) +
                                    " blocks of " + Twine(blockX) +
                                    " threads and " + Twine(staticBytes) +
                                    " shared bytes");

    std::vector<std::vector<char>> arguments;
    for (auto [position, parameter] : llvm::enumerate(kernel.parameters))
      std::memcpy(arguments.emplace_back(parameter.bytes).data(),
                  parameters[position], parameter.bytes);
    return machine.enqueue(stream, [=, &machine, &kernel]() mutable {
      trace("launch " + kernel.name + " " + Twine(gridX) + " x " +
            Twine(blockX));
      std::vector<void *> pointers;
      for (auto &argument : arguments)
        pointers.push_back(argument.data());
      return runGrid(kernel, gridX, blockX, pointers.data(), machine.memory);
    });
  });
}
