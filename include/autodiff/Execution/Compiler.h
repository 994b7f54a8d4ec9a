//===- Compiler.h - From a module to machine code ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_EXECUTION_COMPILER_H
#define AUTODIFF_EXECUTION_COMPILER_H

#include "autodiff/Execution/Source.h"
#include "autodiff/Pipelines/Backend.h"
#include "llvm/ADT/StringMap.h"

#include <functional>

namespace mlir {
class PassManager;
} // namespace mlir

namespace mlir::autodiff {

enum class Target : uint8_t {
  CPU,
  CUDA,
  /// The same kernels as bitcode, for the emulator in place of CUDA's driver.
  EmulatedCUDA
};

struct CompileOptions {
  Target target = Target::CPU;
  /// The oldest GPU to run on.
  std::string chip = "sm_80";
  /// Whether to assemble kernels for that chip alone, in place of keeping PTX.
  bool cubin = false;
  /// False selects the plain lowering: no fusion, vectors or threads.
  bool tuned = true;
  /// The processor, by LLVM's name.
  std::string cpu = "native";
  /// Whether the code tells its context's observer of each kernel.
  bool profile = false;
  /// Whether to verify the IR after every pass, and not just the last.
  bool verifyEach = false;
  /// May add instrumentation before the passes run.
  std::function<LogicalResult(PassManager &)> configurePasses;
  /// Where to print the final LLVM IR and the assembly, if anywhere.
  raw_ostream *llvmIR = nullptr, *assembly = nullptr;
  Backend backend = Backend::Native;
  /// A folder that keeps machine code for the CPU, or empty for none. Code that
  /// is found there is not compiled, so no pass runs and none warns.
  std::string cacheDirectory = "";
  /// The machine to compile for, such as `aarch64-linux-gnu`, or empty for this
  /// one. For another architecture, a `cpu` of `native` means any processor.
  std::string triple = "";
  /// Whether a compile of over two seconds shows its progress on standard
  /// error, if that is a terminal.
  bool showsProgress = false;

  /// Whether `triple` names another architecture than this machine's.
  bool isCross() const;
  /// `cpu`, with LLVM's name in place of `native`.
  StringRef getProcessorName() const;
};

/// A position-independent object file, in which each
/// entry `@f` is the `AutodiffFunction` named `autodiff_f`.
struct ObjectCode {
  SmallVector<char, 0> bytes;
  /// A copy of the GPU's kernels, which `bytes` holds too.
  std::string kernels;
  llvm::StringMap<Signature> entries;
  /// Where the module declares each function that it does not define.
  llvm::StringMap<LocationAttr> declarations;
};

/// The version of this library, such as `1.2.3`.
StringRef getVersion();

/// Adds every dialect, extension and translation that `compile` may need.
void registerForCompilation(DialectRegistry &registry);

/// Compiles the functions named `entries`, lowering `module` in place. Failures
/// are reported as diagnostics.
FailureOr<ObjectCode> compile(ModuleOp module, ArrayRef<std::string> entries,
                              const CompileOptions &options = {});

} // namespace mlir::autodiff

#endif // AUTODIFF_EXECUTION_COMPILER_H
