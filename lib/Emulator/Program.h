//===- Program.h - NVVM kernels, compiled for the host ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each kernel becomes a resumable function, which runs one thread up to its
// next synchronization point: a barrier, a shuffle or a ballot. All its loads
// and stores pass through the emulator.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_EMULATOR_PROGRAM_H
#define AUTODIFF_LIB_EMULATOR_PROGRAM_H

#include "Memory.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace llvm::orc {
class LLJIT;
} // namespace llvm::orc

namespace autodiff::emulator {

enum class SyncPoint : uint8_t {
  Start,
  End,
  Barrier,
  CountingBarrier,
  WarpBarrier,
  ShuffleButterfly,
  ShuffleUp,
  ShuffleDown,
  Ballot
};

/// A thread's operands and result at a synchronization point.
struct Exchange {
  /// The lanes that take part, unless the whole block does.
  uint32_t mask;
  uint32_t value, distance, result;
};

struct Kernel {
  /// Resumes a thread at `syncPoints[from]`, and returns the index of the next
  /// synchronization point that it reaches.
  uint32_t (*step)(void **parameters, char *frame, Exchange *exchange,
                   uint32_t from, uint32_t thread, uint32_t block,
                   uint32_t numThreads, uint32_t numBlocks) = nullptr;
  std::string name;
  std::vector<SyncPoint> syncPoints = {SyncPoint::Start, SyncPoint::End};
  /// The size of each thread's variables.
  size_t frameBytes = 0;
  std::vector<Allocation *> shared;
  /// What the kernel declares of each parameter.
  struct Parameter {
    size_t bytes, alignment;
  };
  std::vector<Parameter> parameters;
};

class Program {
public:
  static llvm::Expected<std::unique_ptr<Program>>
  compile(llvm::StringRef bitcode, Memory &memory);
  explicit Program(Memory &memory);
  ~Program();

  llvm::StringMap<Kernel> kernels;

private:
  Memory &memory;
  std::vector<Allocation *> shared;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

/// Runs every block of a launch. Returns the first fault, or nothing.
std::string runGrid(const Kernel &kernel, unsigned numBlocks,
                    unsigned numThreads, void **parameters, Memory &memory);

/// Translates a device address to a host pointer. Kernels call this for each
/// access. If the access faults, this does not return.
char *translateAddress(cuda::Address address, uint64_t bytes,
                       uint64_t alignment, uint64_t use);

} // namespace autodiff::emulator

#endif // AUTODIFF_LIB_EMULATOR_PROGRAM_H
