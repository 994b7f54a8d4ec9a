//===- HostSymbols.cpp - What compiled code is linked against -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostSymbols.h"

#include "Errors.h"
#include "autodiff/Runtime/Library.h"
#include "autodiff/Runtime/Support.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/bit.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>
#include <dlfcn.h>

using namespace mlir;
using namespace mlir::autodiff;

// LLVM calls these two to round to bf16, and libgcc has them only from version
// 13. The result is the low half of a float register.

static float floatToBFloat(float value) {
  auto bits = llvm::bit_cast<uint32_t>(value);
  constexpr uint32_t quiet = 1U << 22;
  bits = std::isnan(value) ? bits | quiet : bits + 0x7FFF + (bits >> 16 & 1);
  return llvm::bit_cast<float>(bits >> 16);
}

static float doubleToBFloat(double value) {
  // Rounding to odd first keeps the second rounding from meeting a false tie.
  auto narrow = static_cast<float>(value);
  auto bits = llvm::bit_cast<uint32_t>(narrow);
  if (narrow != value)
    bits = (bits - (std::abs(narrow) > std::abs(value))) | 1;
  return floatToBFloat(llvm::bit_cast<float>(bits));
}

static void *findInRuntime(StringRef name) {
#define ENTRY(function)                                                        \
  {                                                                            \
    #function, reinterpret_cast<void *>(&(function))                           \
  }
  static const std::pair<StringRef, void *> table[] = {
      ENTRY(autodiffRtAllocate),
      ENTRY(autodiffRtContract),
      ENTRY(autodiffRtEndKernel),
      ENTRY(autodiffRtFail),
      ENTRY(autodiffRtFailed),
      ENTRY(autodiffRtInvoke),
      ENTRY(autodiffRtLaunch),
      ENTRY(autodiffRtLocate),
      ENTRY(autodiffRtMakeUnique),
      ENTRY(autodiffRtRankPlaces),
      ENTRY(autodiffRtRelease),
      ENTRY(autodiffRtRetain),
      ENTRY(autodiffRtTransposePattern),
      {"__truncdfbf2", reinterpret_cast<void *>(&doubleToBFloat)},
      {"__truncsfbf2", reinterpret_cast<void *>(&floatToBFloat)}};
#undef ENTRY
  for (auto [candidate, address] : table)
    if (candidate == name)
      return address;
  return nullptr;
}

llvm::Error HostSymbols::addLibrary(StringRef path) {
  // The loader would not look for a bare name in the current directory.
  SmallString<128> name(path);
  if (llvm::sys::fs::exists(name))
    std::ignore = llvm::sys::fs::make_absolute(name);
  void *handle = dlopen(name.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (!handle)
    return makeError("cannot load the library '{0}': {1}", path, dlerror());
  userLibraries.emplace_back(handle, dlclose);
  return llvm::Error::success();
}

void *HostSymbols::find(StringRef name) {
  if (void *address = findInRuntime(name))
    return address;
  if (systemLibraries.empty())
    for (const char *library : {"libm.so.6", "libmvec.so.1", "libgcc_s.so.1"})
      if (void *handle = dlopen(library, RTLD_LAZY))
        systemLibraries.emplace_back(handle, dlclose);
  for (Library &library : llvm::concat<Library>(userLibraries, systemLibraries))
    if (void *address = dlsym(library.get(), name.str().c_str()))
      return address;
  return nullptr;
}
