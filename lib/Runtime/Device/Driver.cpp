//===- Driver.cpp - CUDA's driver, loaded at run time ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include "../Call.h"

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>

using namespace autodiff;
using namespace autodiff::runtime;

static bool fail(const Message &cause) {
  Frame::current().fail(AutodiffSystemError, nullptr, cause);
  return false;
}

bool runtime::isDisabled(const char *feature) {
  const char *list = std::getenv("AUTODIFF_CUDA_DISABLE");
  return list && std::strstr(list, feature);
}

void *Library::findSymbol(const char *name) {
  void *symbol = handle ? dlsym(handle, name) : nullptr;
  if (!symbol && !missing)
    missing = name;
  return symbol;
}

bool runtime::checkStatus(int status, const char *library,
                          const char *location) {
  if (status)
    Frame::current().fail(AutodiffSystemError, location,
                          Message() << library << " failed with status "
                                    << int64_t(status)
                                    << "; to do without it, set "
                                       "AUTODIFF_CUDA_DISABLE="
                                    << library);
  return !status;
}

Library Driver::open(const char *name, int newest, int oldest) const {
  if (isDisabled(name))
    return Library(nullptr);
  if (lend)
    return Library(handle);
  const char *toolkit = std::getenv("CUDA_HOME");
  for (int64_t version = newest; version >= oldest; --version) {
    Message file, path;
    file << "lib" << name << ".so." << version;
    path << (toolkit ? toolkit : "/usr/local/cuda") << "/lib64/" << file.text;
    for (const char *candidate : {file.text, path.text})
      if (void *library = dlopen(candidate, RTLD_NOW | RTLD_LOCAL))
        return Library(library);
  }
  return Library(nullptr);
}

bool Driver::load(const char *path) {
  handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return fail(Message() << "there is no CUDA driver (" << dlerror()
                          << "); install NVIDIA's, or use another target");
  Library library(handle);
  decltype(&cuda::cuInit) start = nullptr;
  library.find(start, "cuInit");
#define FIND(name, symbol) library.find(name, #symbol);
  AUTODIFF_DRIVER_FUNCTIONS(FIND)
#undef FIND
  Library(handle).find(getStreamId, "cuStreamGetId");
  Library(handle).find(lend, "autodiffEmulatorLend");

  cuda::Result result = start ? start(0) : cuda::Success;
  if (result == cuda::NoDevice)
    return fail(Message() << "the CUDA driver finds no GPU; check nvidia-smi "
                             "and CUDA_VISIBLE_DEVICES");
  if (result == cuda::StubLibrary)
    return fail(Message() << "there is no CUDA driver (" << path
                          << " is only the toolkit's stub)");
  if (library.missing)
    return fail(
        Message() << path
                  << " is no CUDA driver of version 11.8 or later: it lacks "
                  << library.missing);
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
  if (result == cuda::IllegalAddress || result == cuda::MisalignedAddress ||
      result == cuda::LaunchFailed)
    cause << "; this process can no longer use the GPU";
  Frame::current().fail(result == cuda::OutOfMemory ? AutodiffOutOfMemory
                                                    : AutodiffSystemError,
                        location, cause);
  return false;
}
