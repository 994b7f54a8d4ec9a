//===- Launcher.cpp - What an MPI launcher tells a process ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Runtime/Launcher.h"

#include <cstdlib>
#include <cstring>

using namespace autodiff::runtime;

static int readNumber(const char *variable) {
  const char *text = std::getenv(variable);
  return text ? std::atoi(text) : 0;
}

Launcher Launcher::detect() {
  if (std::getenv("OMPI_COMM_WORLD_RANK") ||
      std::getenv("OMPI_COMM_WORLD_SIZE"))
    return {OpenMpi, readNumber("OMPI_COMM_WORLD_RANK"),
            readNumber("OMPI_COMM_WORLD_SIZE")};
  if (std::getenv("PMI_RANK") || std::getenv("PMI_SIZE"))
    return {Pmi, readNumber("PMI_RANK"), readNumber("PMI_SIZE")};
  // MPICH's launcher sets only these two under `-pmi-port`.
  if (std::getenv("PMI_ID") && std::getenv("PMI_PORT"))
    return {Pmi, readNumber("PMI_ID"), 0};
  if (!std::getenv("PMIX_RANK"))
    return {};
  // Another launcher that runs within a step of Slurm inherits its variables.
  const char *job = std::getenv("PMIX_NAMESPACE");
  bool isSlurm = job && std::strstr(job, "slurm.") == job;
  return {Pmix, readNumber("PMIX_RANK"),
          isSlurm ? readNumber("SLURM_STEP_NUM_TASKS") : 0};
}
