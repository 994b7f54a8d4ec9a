//===- Lapack.cpp - The LAPACK that the machine has -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lapack.h"

#include "../Call.h"

#include <bit>
#include <cstring>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

using namespace autodiff::runtime;

static_assert(std::endian::native == std::endian::little);

namespace {
struct Lapack {
  void *findSymbol(const char *name, const char *tail = "") const {
    return dlsym(handle, (Message() << prefix << name << tail << suffix).text);
  }

  bool open(const char *path);

  void *handle = nullptr;
  const char *prefix = "", *suffix = "";
  /// Null unless the library is OpenBLAS.
  int (*getNumThreads)() = nullptr;
  void (*setNumThreads)(int) = nullptr;

  /// Guards the other two.
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  int numSessions = 0, hostThreads = 1;
};
} // namespace

static constinit Lapack lapack;

bool Lapack::open(const char *path) {
  handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return false;
  // The builds in SciPy's and NumPy's wheels rename their symbols.
  for (auto spelling : {std::pair("", ""), {"scipy_", ""}, {"scipy_", "64_"}}) {
    prefix = spelling.first;
    suffix = spelling.second;
    if (!findSymbol("dsyevd_"))
      continue;
    getNumThreads =
        reinterpret_cast<int (*)()>(findSymbol("openblas_get_num_threads"));
    setNumThreads =
        reinterpret_cast<void (*)(int)>(findSymbol("openblas_set_num_threads"));
    return true;
  }
  dlclose(std::exchange(handle, nullptr));
  return false;
}

static void load() {
  pthread_atfork([] { pthread_mutex_lock(&lapack.mutex); },
                 [] { pthread_mutex_unlock(&lapack.mutex); },
                 [] { pthread_mutex_unlock(&lapack.mutex); });
  if (const char *chosen = std::getenv("AUTODIFF_LAPACK"); chosen && *chosen) {
    lapack.open(chosen);
    return;
  }
  // An OpenBLAS that the host has loaded, as NumPy does, starts no more
  // threads.
  Message loaded;
  dl_iterate_phdr(
      [](dl_phdr_info *object, size_t, void *path) {
        const char *name = std::strrchr(object->dlpi_name, '/');
        if (!name || !std::strstr(name, "openblas"))
          return 0;
        *static_cast<Message *>(path) << object->dlpi_name;
        return 1;
      },
      &loaded);
  for (const char *path :
       {static_cast<const char *>(loaded.text), "libscipy_openblas.so",
        "libopenblas.so.0", "liblapack.so.3"})
    if (*path && lapack.open(path))
      return;
}

bool LapackSession::takes(int64_t m, int64_t n) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  const char *chosen = std::getenv("AUTODIFF_LAPACK");
  if (!lapack.handle && chosen && *chosen && std::strcmp(chosen, "none") != 0)
    Frame::current().fail(AutodiffSystemError, nullptr,
                          Message() << "AUTODIFF_LAPACK is '" << chosen
                                    << "', which is neither 'none' nor a "
                                       "LAPACK library that can be loaded");
  return lapack.handle && m * n < INT32_MAX / 8;
}

LapackSession::LapackSession() {
  pthread_mutex_lock(&lapack.mutex);
  if (lapack.numSessions++ == 0 && lapack.getNumThreads &&
      lapack.setNumThreads) {
    lapack.hostThreads = lapack.getNumThreads();
    lapack.setNumThreads(1);
  }
  pthread_mutex_unlock(&lapack.mutex);
}

LapackSession::~LapackSession() {
  pthread_mutex_lock(&lapack.mutex);
  if (--lapack.numSessions == 0 && lapack.hostThreads > 1)
    lapack.setNumThreads(lapack.hostThreads);
  pthread_mutex_unlock(&lapack.mutex);
}

void *LapackSession::find(int64_t type, const char *name) {
  Message whole;
  whole << std::span(&"sdcz"[type - AutodiffF32], 1) << name;
  void *routine = lapack.findSymbol(whole.text, "_");
  if (!routine)
    Frame::current().fail(AutodiffSystemError, nullptr,
                          Message() << "LAPACK lacks " << whole.text
                                    << "; name another in AUTODIFF_LAPACK");
  return routine;
}
