//===- quota-test.cpp - The quotas of control groups ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Treats each folder that is named as the root of the file system, and prints
// the CPU quota that it finds there.
//
//===----------------------------------------------------------------------===//

#include "../../lib/Runtime/Cores.h"

#include <climits>
#include <cstdio>

int main(int argc, char **argv) {
  for (int i = 1; i < argc; ++i) {
    if (long cores = autodiff::runtime::readCpuQuota(argv[i]); cores < LONG_MAX)
      std::printf("%ld\n", cores);
    else
      std::puts("none");
  }
}
