//===- Device.h - What host code calls to use a GPU -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Like the functions of Support.h, these act on the current call, and may fail
// it. The first of them loads the driver. Work goes to the context's one
// stream.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RUNTIME_DEVICE_H
#define AUTODIFF_RUNTIME_DEVICE_H

#include <cstdint>

/// The most values that the message of a kernel's check can show.
#define AUTODIFF_DEVICE_VALUES 12

extern "C" {

/// In device memory: the first check that has failed. It starts as all ones.
struct AutodiffDeviceFailure {
  /// 0 while a thread writes the fields after `point`.
  int64_t lock;
  uint64_t launch, point;
  int64_t check, values[AUTODIFF_DEVICE_VALUES];
};

/// A module's kernels. `bytes` of PTX, cubin or bitcode follow, and a null.
struct AutodiffDeviceImage {
  uint64_t hash, bytes;
};

/// As `autodiffRtAllocate` and `autodiffRtMakeUnique`, but the block holds only
/// the address of the elements on the device.
void *autodiffRtDeviceAllocate(const char *location, int64_t elementSize,
                               const int64_t *extents, int64_t rank);
void *autodiffRtDeviceMakeUnique(const char *location, void *block,
                                 const void *data, int64_t bytes);

void autodiffRtDeviceWrite(const void *host, void *device, int64_t bytes);
/// Waits for the stream, and fails the call if a kernel has failed a check.
void autodiffRtDeviceRead(const void *device, void *host, int64_t bytes);
void autodiffRtDeviceClear(void *device, int64_t bytes);

/// These two wait likewise. They bracket all work but the copying of arguments
/// and results.
void autodiffRtDeviceBegin();
void autodiffRtDeviceEnd();

/// Sets the first two of `parameters`. `checks` has the location and then the
/// message of each check of the kernel, each ended by a null. It is null if
/// there is none.
void autodiffRtDeviceLaunch(const char *location,
                            const AutodiffDeviceImage *image,
                            const char *kernel, const char *checks,
                            int64_t numBlocks, int64_t numThreads,
                            void **parameters);

} // extern "C"

#endif // AUTODIFF_RUNTIME_DEVICE_H
