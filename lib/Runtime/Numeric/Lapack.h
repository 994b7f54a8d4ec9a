//===- Lapack.h - The LAPACK that the machine has ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_NUMERIC_LAPACK_H
#define AUTODIFF_LIB_RUNTIME_NUMERIC_LAPACK_H

#include <cstdint>

namespace autodiff::runtime {

/// The use of LAPACK by one routine. The library is loaded at first use. While
/// any session lives, OpenBLAS is limited to one thread, because its own
/// threads would go on spinning beside ours.
class LapackSession {
public:
  LapackSession();
  LapackSession(const LapackSession &) = delete;
  LapackSession &operator=(const LapackSession &) = delete;
  ~LapackSession();

  /// Whether there is a LAPACK, and it can index `m` by `n` matrices and their
  /// workspaces.
  static bool takes(int64_t m, int64_t n);

  /// Calls the routine for `type`, an `AutodiffElementType`, whose name after
  /// its first letter is `name`. An argument is a pointer or an `int64_t`, and
  /// `info` is left out. Returns whether that is 0.
  template <typename... Arguments>
  bool call(int64_t type, const char *name, Arguments... arguments) const {
    int64_t info = 0;
    // Fortran also takes the length of each string.
    using Routine =
        void(decltype(pass(arguments))..., int64_t *, int64_t, int64_t);
    if (auto *routine = reinterpret_cast<Routine *>(find(type, name)))
      return routine(pass(arguments)..., &info, 1, 1), info == 0;
    return false;
  }

private:
  /// Fails the call if the library lacks the routine.
  static void *find(int64_t type, const char *name);

  /// On a little-endian machine, this serves libraries with integers of either
  /// 32 or 64 bits.
  static const void *pass(const int64_t &number) { return &number; }
  static const void *pass(const void *address) { return address; }
};

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_NUMERIC_LAPACK_H
