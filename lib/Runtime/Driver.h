//===- Driver.h - CUDA's driver, loaded at run time -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_DRIVER_H
#define AUTODIFF_LIB_RUNTIME_DRIVER_H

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

namespace autodiff::runtime {

struct Driver {
  /// Loads and initializes the library at `path`, which stays loaded. On an
  /// error, fails the current call and returns false.
  bool load(const char *path);

  /// Fails the current call unless `result` is a success. In the message,
  /// `action` follows the words "the GPU failed".
  bool check(cuda::Result result, const char *action,
             const char *location = nullptr) const;

#define DECLARE(name, symbol) decltype(&cuda::symbol) name = nullptr; // NOLINT
  AUTODIFF_DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
  /// Tells the emulator how many bytes of a cached buffer are in use. It is
  /// null on a real GPU.
  decltype(&cuda::autodiffEmulatorLend) lend = nullptr;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_DRIVER_H
