//===- Pipelines.h - Named pipelines and registration -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_PIPELINES_PIPELINES_H
#define AUTODIFF_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassOptions.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace mlir::autodiff {

struct CPUPipelineOptions : PassPipelineOptions<CPUPipelineOptions> {
  Option<bool> tuned{*this, "tuned", llvm::cl::init(true),
                     llvm::cl::desc("Fuse, vectorize and use threads")};
  Option<std::string> cpu{*this, "cpu", llvm::cl::init("native"),
                          llvm::cl::desc("The processor, by LLVM's name")};
  Option<bool> profile{*this, "profile",
                       llvm::cl::desc("Report the end of each kernel")};
  ListOption<std::string> entries{
      *this, "entry",
      llvm::cl::desc("The functions to export (default: the public ones)")};
};

/// Expands requests and lowers a module to the LLVM dialect. Each entry `@f`
/// becomes the `AutodiffFunction` named `autodiff_f`.
void buildCPUPipeline(OpPassManager &manager,
                      const CPUPipelineOptions &options);

struct NVPTXPipelineOptions : PassPipelineOptions<NVPTXPipelineOptions> {
  Option<bool> tuned{*this, "tuned", llvm::cl::init(true),
                     llvm::cl::desc("Fuse kernels, and tile products")};
  Option<std::string> chip{*this, "chip", llvm::cl::init("sm_80"),
                           llvm::cl::desc("The oldest GPU to run on")};
  Option<std::string> format{
      *this, "format", llvm::cl::init("isa"),
      llvm::cl::desc("isa for PTX, bin for a cubin, or llvm for the emulator")};
  ListOption<std::string> entries{
      *this, "entry",
      llvm::cl::desc("The functions to export (default: the public ones)")};
};

/// The same, with host code in the LLVM dialect and kernels in a `gpu.binary`.
void buildNVPTXPipeline(OpPassManager &manager,
                        const NVPTXPipelineOptions &options);

/// Expands requests and leaves only upstream's dialects, on tensors.
void buildLinalgPipeline(OpPassManager &manager);

/// Adds the dialects of this project, those that it lowers through, and the
/// gradient rules.
void registerAutodiff(DialectRegistry &registry);

/// Makes the passes and pipelines available by name.
void registerAutodiffPasses();

} // namespace mlir::autodiff

#endif // AUTODIFF_PIPELINES_PIPELINES_H
