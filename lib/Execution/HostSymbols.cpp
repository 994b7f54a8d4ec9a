//===- HostSymbols.cpp - What compiled code is linked against -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostSymbols.h"

#include "autodiff/Runtime/Support.h"
#include "autodiff/Support/Errors.h"
#include "autodiff/Target/Host/Routines.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/bit.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>
#include <dlfcn.h>

using namespace mlir;
using namespace mlir::autodiff;

// The system's libgcc has these only from GCC 12 on, so they are linked in.
void extendHalf() asm("__extendhfsf2");
void floatToHalf() asm("__truncsfhf2");
void doubleToHalf() asm("__truncdfhf2");

static void *findInRuntime(StringRef name) {
  if (const kernel::Routine *routine = kernel::findRoutine(name))
    return routine->address;
  // LLVM calls these by itself, and an older libgcc lacks them.
  static const std::pair<StringRef, void *> table[] = {
#ifdef __x86_64__
      {"__extendhfsf2", reinterpret_cast<void *>(&extendHalf)},
      {"__truncsfhf2", reinterpret_cast<void *>(&floatToHalf)},
      {"__truncdfhf2", reinterpret_cast<void *>(&doubleToHalf)},
      {"__trunctfbf2", reinterpret_cast<void *>(&autodiffRtQuadToBFloat)},
      {"__truncxfbf2", reinterpret_cast<void *>(&autodiffRtExtendedToBFloat)},
#endif
      {"__truncdfbf2", reinterpret_cast<void *>(&autodiffRtDoubleToBFloat)},
      {"__truncsfbf2", reinterpret_cast<void *>(&autodiffRtFloatToBFloat)}};
  for (auto [candidate, address] : table)
    if (candidate == name)
      return address;
  if (LLVM_ADDRESS_SANITIZER_BUILD && name.starts_with("__asan_"))
    return dlsym(RTLD_DEFAULT, name.str().c_str());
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
    for (const char *library : {"libm.so.6", "libgcc_s.so.1"})
      if (void *handle = dlopen(library, RTLD_LAZY))
        systemLibraries.emplace_back(handle, dlclose);
  for (Library &library : llvm::concat<Library>(userLibraries, systemLibraries))
    if (void *address = dlsym(library.get(), name.str().c_str()))
      return address;
  // These have `printMemrefF32` and the other functions that upstream's tests
  // call.
  for (StringRef stem : {"runner_utils", "c_runner_utils"}) {
    std::string path = llvm::formatv("libmlir_{0}.so.{1}.{2}", stem,
                                     LLVM_VERSION_MAJOR, LLVM_VERSION_MINOR);
    Library library(dlopen(path.c_str(), RTLD_LAZY), dlclose);
    if (void *address =
            library ? dlsym(library.get(), name.str().c_str()) : nullptr) {
      systemLibraries.push_back(std::move(library));
      return address;
    }
  }
  return nullptr;
}
