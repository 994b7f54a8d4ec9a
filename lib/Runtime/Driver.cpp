//===- Driver.cpp - CUDA's driver, loaded at run time ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include "Call.h"

#include <dlfcn.h>

using namespace autodiff;
using namespace autodiff::runtime;

static bool fail(const Message &cause) {
  Frame::current().fail(AutodiffSystemError, nullptr, cause);
  return false;
}

bool Driver::load(const char *path) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(Message() << "there is no CUDA driver (" << dlerror()
                          << "); install NVIDIA's, or use another target");
  const char *missing = nullptr;
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    missing = missing || function ? missing : name;
  };
  decltype(&cuda::cuInit) start = nullptr;
  find(start, "cuInit");
#define FIND(name, symbol) find(name, #symbol);
  AUTODIFF_DRIVER_FUNCTIONS(FIND)
#undef FIND
  lend =
      reinterpret_cast<decltype(lend)>(dlsym(library, "autodiffEmulatorLend"));

  cuda::Result result = start ? start(0) : cuda::Success;
  if (result == cuda::NoDevice)
    return fail(Message() << "the CUDA driver finds no GPU; check nvidia-smi "
                             "and CUDA_VISIBLE_DEVICES");
  if (result == cuda::StubLibrary)
    return fail(Message() << "there is no CUDA driver (" << path
                          << " is only the toolkit's stub)");
  if (missing)
    return fail(
        Message() << path
                  << " is no CUDA driver of version 11.8 or later: it lacks "
                  << missing);
  return check(result, "to start");
}

bool Driver::check(cuda::Result result, const char *action,
                   const char *location) const {
  if (result == cuda::Success)
    return true;
  const char *text = nullptr;
  getErrorString(result, &text);
  Message cause;
  cause << "the GPU failed " << action << ": "
        << (text ? text : "unknown error") << " (CUDA error " << int64_t(result)
        << ")";
  if (result == cuda::NoBinaryForGpu || result == cuda::InvalidPtx ||
      result == cuda::UnsupportedPtxVersion)
    cause << "; --chip may be newer than the GPU or its driver";
  Frame::current().fail(result == cuda::OutOfMemory ? AutodiffOutOfMemory
                                                    : AutodiffSystemError,
                        location, cause);
  return false;
}
