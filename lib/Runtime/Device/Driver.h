//===- Driver.h - CUDA's driver, loaded at run time -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DEVICE_DRIVER_H
#define AUTODIFF_LIB_RUNTIME_DEVICE_DRIVER_H

#include "autodiff/Runtime/Driver.h"

/// Each function's name in `Driver`, and in the library.
#define AUTODIFF_DRIVER_FUNCTIONS(X)                                           \
  X(getErrorString, cuGetErrorString)                                          \
  X(getDevice, cuDeviceGet)                                                    \
  X(retainContext, cuDevicePrimaryCtxRetain)                                   \
  X(releaseContext, cuDevicePrimaryCtxRelease_v2)                              \
  X(pushContext, cuCtxPushCurrent_v2)                                          \
  X(popContext, cuCtxPopCurrent_v2)                                            \
  X(createStream, cuStreamCreate)                                              \
  X(destroyStream, cuStreamDestroy_v2)                                         \
  X(synchronize, cuStreamSynchronize)                                          \
  X(synchronizeAll, cuCtxSynchronize)                                          \
  X(waitForEvent, cuStreamWaitEvent)                                           \
  X(createEvent, cuEventCreate)                                                \
  X(destroyEvent, cuEventDestroy_v2)                                           \
  X(recordEvent, cuEventRecord)                                                \
  X(getElapsedTime, cuEventElapsedTime)                                        \
  X(beginCapture, cuStreamBeginCapture_v2)                                     \
  X(endCapture, cuStreamEndCapture)                                            \
  X(instantiate, cuGraphInstantiateWithFlags)                                  \
  X(destroyGraph, cuGraphDestroy)                                              \
  X(destroyExecutable, cuGraphExecDestroy)                                     \
  X(launchGraph, cuGraphLaunch)                                                \
  X(allocatePinned, cuMemAllocHost_v2)                                         \
  X(freePinned, cuMemFreeHost)                                                 \
  X(allocate, cuMemAlloc_v2)                                                   \
  X(free, cuMemFree_v2)                                                        \
  X(write, cuMemcpyHtoDAsync_v2)                                               \
  X(read, cuMemcpyDtoHAsync_v2)                                                \
  X(copy, cuMemcpyDtoDAsync_v2)                                                \
  X(fill, cuMemsetD8Async)                                                     \
  X(loadModule, cuModuleLoadData)                                              \
  X(unloadModule, cuModuleUnload)                                              \
  X(getFunction, cuModuleGetFunction)                                          \
  X(launch, cuLaunchKernel)

#include <optional>

namespace autodiff::runtime {

/// Identifies a stream, if the driver can. A handle does not, since the driver
/// may reuse that of a destroyed stream whose work has not ended.
using StreamId = std::optional<uint64_t>;

/// Whether `AUTODIFF_CUDA_DISABLE` lists `feature`.
bool isDisabled(const char *feature);

/// A shared library, and whether it has all the functions that were asked for.
class Library {
public:
  explicit Library(void *handle) : handle(handle) {}

  template <typename Function>
  void find(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(findSymbol(name));
  }
  /// The first name that was not found, or null.
  const char *missing = nullptr;

private:
  void *findSymbol(const char *name);
  void *handle;
};

/// Fails the current call unless `status`, from `library`, is a success.
bool checkStatus(int status, const char *library, const char *location);

struct Driver {
  /// Loads and initializes the library at `path`, which stays loaded. On an
  /// error, fails the current call and returns false.
  bool load(const char *path);

  /// Opens `lib<name>.so.<version>`, of the newest version from `newest` down
  /// to `oldest` that the loader or `CUDA_HOME` has. If it is missing or
  /// disabled, the result has no functions. The emulator stands in for every
  /// library.
  Library open(const char *name, int newest, int oldest) const;

  /// Fails the current call unless `result` is a success. In the message,
  /// `action` follows the words "the GPU failed".
  bool check(cuda::Result result, const char *action,
             const char *location = nullptr) const;

#define DECLARE(name, symbol) decltype(&cuda::symbol) name = nullptr; // NOLINT
  AUTODIFF_DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
  /// This is null before CUDA 12.
  decltype(&cuda::cuStreamGetId) getStreamId = nullptr;
  /// Tells the emulator how many bytes of a cached buffer are in use. It is
  /// null on a real GPU.
  decltype(&cuda::autodiffEmulatorLend) lend = nullptr;
  void *handle = nullptr;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DEVICE_DRIVER_H
