//===- Registration.cpp - One call to register everything -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Pipelines/Pipelines.h"

#include "autodiff/Codegen/Math/Passes.h"
#include "autodiff/Codegen/Passes.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/Kernel/KernelOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

void autodiff::registerAutodiff(DialectRegistry &registry) {
  registry.insert<AutodiffDialect, kernel::KernelDialect>();
}

void autodiff::registerAutodiffPasses() {
  PassPipelineRegistration<CPUPipelineOptions>(
      "autodiff-to-cpu", "Expand requests and lower to the LLVM dialect",
      buildCPUPipeline);
  registerAutodiffCodegenPasses();
  registerAutodiffMathPasses();
  registerConvertAutodiffToKernelPass();
  registerConvertUpstreamToKernelPass();
}
