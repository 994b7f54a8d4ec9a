//===- Mpi.h - MPI, loaded at run time --------------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// MPI is loaded at the first collective, and only if the host has started it,
// or a launcher may have started several processes.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_MPI_H
#define AUTODIFF_LIB_RUNTIME_MPI_H

#include "autodiff/Runtime/Runtime.h"

namespace autodiff::runtime {

struct Mpi {
  /// A number in MPICH, and an address in Open MPI.
  using Handle = uintptr_t;

  /// Keeps other threads away from MPI, and starts it at the first use.
  class Lock {
  public:
    Lock();
    Lock(const Lock &) = delete;
    Lock &operator=(const Lock &) = delete;
    ~Lock();

    const Mpi &get() const;
  };

  /// Why this process can take part in no collective, or null.
  const char *findProblem() const;

  /// Whether every member of `communicator` has come with the same `purpose`.
  bool agree(Handle communicator, uint64_t purpose) const;

  /// A process that is alone has neither handles nor functions.
  int rank = 0, size = 1;
  Handle world = 0, sum = 0, max = 0, types[AutodiffF64 + 1] = {};
  int (*allReduce)(const void *, void *, int, Handle, Handle, Handle) = nullptr;
  int (*split)(Handle, int, int, Handle *) = nullptr;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_MPI_H
