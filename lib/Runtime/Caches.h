//===- Caches.h - What a context keeps between calls ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CACHES_H
#define AUTODIFF_LIB_RUNTIME_CACHES_H

#include "Call.h"

namespace autodiff::runtime {

/// The address of this function also tells which type a cache has.
template <typename T>
void destroyCache(Cache *cache) {
  dispose(static_cast<T *>(cache));
}

/// Runs the body of a library function on the current context's `T`, which
/// derives from `Cache` and is created at first use. Only programs that use a
/// cache link its code, and each copy of the runtime has its own.
template <typename T, typename Body>
void withCache(Body body) {
  runLibrary([&] {
    void (*destroy)(Cache *) = destroyCache<T>;
    Cache **link = &Frame::current().call.context->getExtension().caches;
    while (*link && (*link)->destroy != destroy)
      link = &(*link)->next;
    if (!*link)
      *link = create<T>();
    if (!*link)
      return;
    (*link)->destroy = destroy;
    body(*static_cast<T *>(*link));
  });
}

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CACHES_H
