//===- Cores.h - The cores that a process may use ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RUNTIME_CORES_H
#define AUTODIFF_LIB_RUNTIME_CORES_H

namespace autodiff::runtime {

/// The cores that the affinity mask and the control groups' quotas allow.
int countUsableCores();

/// The least quota of the process's control groups and their ancestors, rounded
/// up to whole cores, or `LONG_MAX`. `/proc` and `/sys` are sought in `root`.
long readCpuQuota(const char *root = "");

} // namespace autodiff::runtime

#endif // AUTODIFF_LIB_RUNTIME_CORES_H
