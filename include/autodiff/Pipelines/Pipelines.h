//===- Pipelines.h - Named pipelines and registration -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_PIPELINES_PIPELINES_H
#define AUTODIFF_PIPELINES_PIPELINES_H

#include "autodiff/Pipelines/Backend.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace mlir::autodiff {

inline llvm::cl::ValuesClass getBackendNames() {
  return llvm::cl::values(
      clEnumValN(Backend::Native, "native", "This project's own (default)"),
      clEnumValN(Backend::Upstream, "upstream",
                 "MLIR's passes, through linalg, sparse_tensor and gpu"));
}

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
  Option<Backend> backend{*this, "backend", llvm::cl::init(Backend::Native),
                          llvm::cl::desc("The back end"), getBackendNames()};
  Option<std::string> triple{
      *this, "triple",
      llvm::cl::desc("The host to compile for (default: this machine)")};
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
  Option<Backend> backend{*this, "backend", llvm::cl::init(Backend::Native),
                          llvm::cl::desc("The back end"), getBackendNames()};
  Option<std::string> triple{
      *this, "triple",
      llvm::cl::desc("The host to compile for (default: this machine)")};
  Option<std::string> spareToolkit{
      *this, "spare-toolkit",
      llvm::cl::desc("A folder to use if CUDA_HOME has no libdevice")};
};

/// The same, with host code in the LLVM dialect and kernels in a `gpu.binary`.
void buildNVPTXPipeline(OpPassManager &manager,
                        const NVPTXPipelineOptions &options);

struct LinalgPipelineOptions : PassPipelineOptions<LinalgPipelineOptions> {
  Option<bool> checks{
      *this, "checks", llvm::cl::init(true),
      llvm::cl::desc("Check shapes and indices with cf.assert")};
  Option<bool> runtimeCalls{
      *this, "runtime-calls",
      llvm::cl::desc("Call the runtime to factor, solve, transform and sort")};
  Option<bool> sparseArrays{
      *this, "sparse-arrays",
      llvm::cl::desc("Pass and compute sparse tensors as their dense arrays")};
  Option<bool> expandMath{
      *this, "expand-math",
      llvm::cl::desc("Expand erf, erfc, expm1 and log1p into polynomials")};
  Option<bool> sortScatters{
      *this, "sort-scatters",
      llvm::cl::desc(
          "Sort the indices of a long scatter, so that it is parallel")};
  Option<bool> widenSums{
      *this, "widen-sums", llvm::cl::init(true),
      llvm::cl::desc("Accumulate f32 sums that may be long in f64")};
};

/// Expands requests and leaves only upstream's dialects, on tensors.
void buildLinalgPipeline(OpPassManager &manager,
                         const LinalgPipelineOptions &options);
void buildLinalgPipeline(OpPassManager &manager);

/// Adds the dialects of this project, those that it lowers through, and the
/// gradient rules.
void registerAutodiff(DialectRegistry &registry);

/// Makes the passes and pipelines available by name.
void registerAutodiffPasses();

} // namespace mlir::autodiff

#endif // AUTODIFF_PIPELINES_PIPELINES_H
