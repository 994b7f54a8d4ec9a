//===- Driver.cpp - CUDA's driver API, emulated ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every driver call is synchronous. A module is NVVM bitcode that follows an
// AutodiffDeviceImage. `cuGetErrorString` describes the last error on the
// calling thread.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Driver.h"

#include "Program.h"
#include "autodiff/Runtime/Device.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/raw_ostream.h"

#include <cstring>
#include <mutex>
#include <pthread.h>

using namespace autodiff;
using namespace autodiff::cuda;
using namespace autodiff::emulator;
using llvm::Twine;

namespace {
struct Machine {
  std::mutex mutex;
  Memory memory;
  bool traces = std::getenv("AUTODIFF_EMULATOR_TRACE");
};
} // namespace

static thread_local std::string lastError;
static thread_local unsigned numCurrentContexts;

/// The machine is never destroyed, because a context may outlive the static
/// destructors.
static Machine &getMachine() {
  static auto *machine = new Machine;
  return *machine;
}

/// Makes `fork` wait for a running driver call, so that the child gets a
/// consistent machine.
[[gnu::constructor]] static void lockAroundForks() {
  auto unlock = [] { getMachine().mutex.unlock(); };
  pthread_atfork([] { getMachine().mutex.lock(); }, unlock, unlock);
}

static Result fail(Result result, const Twine &why) {
  lastError = why.str();
  return result;
}

static void trace(const Twine &event) {
  if (getMachine().traces)
    llvm::errs() << "emulator: " << event << "\n";
}

/// Runs the body of a call that needs a current context.
static Result inContext(llvm::function_ref<Result(Memory &)> body) {
  std::scoped_lock lock(getMachine().mutex);
  if (!numCurrentContexts)
    return fail(InvalidContext, "no context is current on this thread");
  if (Memory::takeHostAccess())
    return fail(IllegalAddress,
                "the emulator found a host access to device memory");
  return body(getMachine().memory);
}

static Result withBytes(Memory &memory, Address start, size_t bytes,
                        llvm::function_ref<Result(char *)> body) {
  Allocation *allocation = memory.find(start);
  if (!allocation || !allocation->contains(start, bytes))
    return fail(InvalidValue,
                "the emulator found an out-of-range copy or fill of " +
                    memory.describe(start, bytes));
  return body(allocation->getBytes(start));
}

static Result copy(void *to, const void *from, size_t bytes, const char *kind) {
  if (Memory::isDeviceAddress(to) || Memory::isDeviceAddress(from))
    return fail(
        InvalidValue,
        "the emulator found device memory in place of the host's in a copy");
  trace(Twine(kind) + " " + Twine(bytes));
  std::memmove(to, from, bytes);
  return Success;
}

//===----------------------------------------------------------------------===//
// Contexts and streams
//===----------------------------------------------------------------------===//

Result cuda::cuInit(unsigned) {
  getMachine();
  return Success;
}

Result cuda::cuGetErrorString(Result, const char **text) {
  *text = lastError.c_str();
  return Success;
}

Result cuda::cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return ordinal ? fail(InvalidValue, "the emulator has one device") : Success;
}

Result cuda::cuDevicePrimaryCtxRetain(Handle *context, int) {
  *context = &getMachine();
  return Success;
}

Result cuda::cuDevicePrimaryCtxRelease_v2(int) { return Success; }

Result cuda::cuCtxPushCurrent_v2(Handle context) {
  if (context != &getMachine())
    return fail(InvalidContext, "that is no context");
  ++numCurrentContexts;
  return Success;
}

Result cuda::cuCtxPopCurrent_v2(Handle *context) {
  *context = &getMachine();
  if (!numCurrentContexts)
    return fail(InvalidContext, "no context is current on this thread");
  --numCurrentContexts;
  return Success;
}

Result cuda::cuStreamCreate(Handle *stream, unsigned) {
  *stream = &getMachine();
  return cuStreamSynchronize(*stream);
}

Result cuda::cuStreamDestroy_v2(Handle stream) {
  return cuStreamSynchronize(stream);
}

Result cuda::cuStreamSynchronize(Handle) {
  return inContext([](Memory &) { return Success; });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Result cuda::cuMemAlloc_v2(Address *address, size_t bytes) {
  return inContext([&](Memory &memory) {
    if (!bytes)
      return fail(InvalidValue, "an allocation has no bytes");
    Allocation *allocation = memory.allocate(bytes, /*isShared=*/false);
    if (!allocation)
      return fail(OutOfMemory, "out of memory");
    trace("allocate " + Twine(bytes));
    *address = allocation->address;
    return Success;
  });
}

Result cuda::cuMemFree_v2(Address address) {
  return inContext([&](Memory &memory) {
    return memory.free(address) ? Success
                                : fail(InvalidValue, "that was not allocated");
  });
}

void cuda::autodiffEmulatorLend(Address address, size_t bytes) {
  std::scoped_lock lock(getMachine().mutex);
  if (Allocation *allocation = getMachine().memory.find(address))
    allocation->lend(std::min(bytes, allocation->capacity));
}

Result cuda::cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes,
                                  Handle) {
  return inContext([&](Memory &memory) {
    return withBytes(memory, to, bytes, [&](char *real) {
      return copy(real, from, bytes, "write");
    });
  });
}

Result cuda::cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes,
                                  Handle) {
  return inContext([&](Memory &memory) {
    return withBytes(memory, from, bytes,
                     [&](char *real) { return copy(to, real, bytes, "read"); });
  });
}

Result cuda::cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes,
                                  Handle) {
  return inContext([&](Memory &memory) {
    return withBytes(memory, from, bytes, [&](char *source) {
      return withBytes(memory, to, bytes, [&](char *target) {
        return copy(target, source, bytes, "copy");
      });
    });
  });
}

Result cuda::cuMemsetD8Async(Address to, unsigned char value, size_t bytes,
                             Handle) {
  return inContext([&](Memory &memory) {
    return withBytes(memory, to, bytes, [&](char *real) {
      trace("fill " + Twine(bytes));
      std::memset(real, value, bytes);
      return Success;
    });
  });
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

Result cuda::cuModuleLoadData(Handle *module, const void *image) {
  return inContext([&](Memory &memory) {
    const auto *bitcode = static_cast<const char *>(image);
    if (!llvm::StringRef(bitcode).starts_with("BC\xC0\xDE"))
      return fail(InvalidImage, "the emulator runs only code that was compiled "
                                "with --target=cuda-emulated");
    auto program = Program::compile(
        {bitcode, static_cast<const AutodiffDeviceImage *>(image)[-1].bytes},
        memory);
    if (!program)
      return fail(InvalidImage, llvm::toString(program.takeError()));
    *module = program->release();
    return Success;
  });
}

Result cuda::cuModuleUnload(Handle module) {
  return inContext([&](Memory &) {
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
                            unsigned blockZ, unsigned sharedBytes, Handle,
                            void **parameters, void **) {
  return inContext([&](Memory &memory) {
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
    trace("launch " + kernel.name + " " + Twine(gridX) + " x " + Twine(blockX));
    std::string fault = runGrid(kernel, gridX, blockX, parameters, memory);
    return fault.empty() ? Success : fail(LaunchFailed, fault);
  });
}
