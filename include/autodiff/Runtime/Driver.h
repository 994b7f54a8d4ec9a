//===- Driver.h - The part of CUDA's driver API in use ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// These are declared here so that the project builds without CUDA. The runtime
// finds them with dlsym, and the emulator defines them.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RUNTIME_DRIVER_H
#define AUTODIFF_RUNTIME_DRIVER_H

#include <cstddef>
#include <cstdint>

namespace autodiff::cuda {

enum Result : int32_t { // NOLINT(performance-enum-size)
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  StubLibrary = 34,
  NoDevice = 100,
  InvalidImage = 200,
  InvalidContext = 201,
  NoBinaryForGpu = 209,
  InvalidPtx = 218,
  UnsupportedPtxVersion = 222,
  NotFound = 500,
  IllegalAddress = 700,
  MisalignedAddress = 716,
  LaunchFailed = 719,
  CaptureUnsupported = 900,
};

using Address = uint64_t;
/// A context, stream, event, graph, module or function.
using Handle = void *;

constexpr unsigned kNonBlockingStream = 1;
constexpr int kRelaxedCapture = 2;
constexpr int64_t kMaxBlocks = INT32_MAX, kMaxThreads = 1024;
constexpr size_t kMaxStaticSharedBytes = 48 << 10;

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
Result cuInit(unsigned flags);
Result cuGetErrorString(Result error, const char **text);
Result cuDeviceGet(int *device, int ordinal);
Result cuDevicePrimaryCtxRetain(Handle *context, int device);
Result cuDevicePrimaryCtxRelease_v2(int device);
Result cuCtxPushCurrent_v2(Handle context);
Result cuCtxPopCurrent_v2(Handle *context);
Result cuCtxSynchronize();
Result cuStreamCreate(Handle *stream, unsigned flags);
Result cuStreamDestroy_v2(Handle stream);
/// A driver has this from CUDA 12 on.
Result cuStreamGetId(Handle stream, unsigned long long *id);
Result cuStreamSynchronize(Handle stream);
Result cuStreamWaitEvent(Handle stream, Handle event, unsigned flags);
Result cuEventCreate(Handle *event, unsigned flags);
Result cuEventDestroy_v2(Handle event);
Result cuEventRecord(Handle event, Handle stream);
Result cuEventElapsedTime(float *milliseconds, Handle start, Handle end);
Result cuStreamBeginCapture_v2(Handle stream, int mode);
Result cuStreamEndCapture(Handle stream, Handle *graph);
Result cuGraphInstantiateWithFlags(Handle *executable, Handle graph,
                                   unsigned long long flags);
Result cuGraphDestroy(Handle graph);
Result cuGraphExecDestroy(Handle executable);
Result cuGraphLaunch(Handle executable, Handle stream);
Result cuMemAllocHost_v2(void **memory, size_t bytes);
Result cuMemFreeHost(void *memory);
Result cuMemAlloc_v2(Address *address, size_t bytes);
Result cuMemFree_v2(Address address);
Result cuMemcpyHtoDAsync_v2(Address to, const void *from, size_t bytes,
                            Handle stream);
Result cuMemcpyDtoHAsync_v2(void *to, Address from, size_t bytes,
                            Handle stream);
Result cuMemcpyDtoDAsync_v2(Address to, Address from, size_t bytes,
                            Handle stream);
Result cuMemsetD8Async(Address to, unsigned char value, size_t bytes,
                       Handle stream);
Result cuModuleLoadData(Handle *module, const void *image);
Result cuModuleUnload(Handle module);
Result cuModuleGetFunction(Handle *function, Handle module, const char *name);
Result cuLaunchKernel(Handle function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, Handle stream,
                      void **parameters, void **extra);

/// Only the emulator has this. It learns how much of an allocation an arena has
/// lent from this point of `stream` on, and scrambles that much.
Result autodiffEmulatorLend(Address address, size_t bytes, Handle stream);
/// Makes the emulator usable again after a fault, as a GPU never is.
void autodiffEmulatorRecover();
}
// NOLINTEND(readability-identifier-naming)

} // namespace autodiff::cuda

#endif // AUTODIFF_RUNTIME_DRIVER_H
