//===- Launcher.h - What an MPI launcher tells a process --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RUNTIME_LAUNCHER_H
#define AUTODIFF_RUNTIME_LAUNCHER_H

namespace autodiff::runtime {

/// The launcher that started this process, as the environment describes it.
struct Launcher {
  enum Kind {
    None,
    /// Open MPI's `mpirun`.
    OpenMpi,
    /// One that speaks PMI, as MPICH's `mpirun` does.
    Pmi,
    /// One that speaks PMIx, such as `prterun` or `srun --mpi=pmix`.
    Pmix,
  };

  static Launcher detect();

  Kind kind = None;
  int rank = 0;
  /// The number of processes, or 0 if only MPI can tell.
  int size = 1;
};

} // namespace autodiff::runtime

#endif // AUTODIFF_RUNTIME_LAUNCHER_H
