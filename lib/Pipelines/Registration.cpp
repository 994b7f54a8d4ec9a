//===- Registration.cpp - One call to register everything -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Pipelines/Pipelines.h"

#include "autodiff/Conversion/Passes.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Import/Passes.h"
#include "autodiff/Kernel/Buffers/Passes.h"
#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Kernel/Math/Passes.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Rules/Rules.h"
#include "autodiff/Target/CPU/Passes.h"
#include "autodiff/Target/GPU/Passes.h"
#include "autodiff/Target/Host/Passes.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "autodiff/TransformOps/TransformOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "llvm/Support/Threading.h"

using namespace mlir;

void autodiff::registerAutodiff(DialectRegistry &registry) {
  registerDifferentiation(registry);
  registerTransformDialectExtension(registry);
  registry.insert<kernel::KernelDialect>();
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

static void registerPasses() {
  using namespace autodiff;
  PassPipelineRegistration<CPUPipelineOptions>(
      "autodiff-to-cpu", "Expand requests and lower to the LLVM dialect",
      buildCPUPipeline);
  PassPipelineRegistration<NVPTXPipelineOptions>(
      "autodiff-to-nvptx",
      "Expand requests and lower to host code and a gpu.binary",
      buildNVPTXPipeline);
  registerAutodiffImportPasses();
  registerAutodiffKernelBuffersPasses();
  registerAutodiffKernelMathPasses();
  registerAutodiffKernelTransformsPasses();
  registerAutodiffTargetCPUPasses();
  registerAutodiffTargetGPUPasses();
  registerAutodiffTargetHostPasses();
  registerAutodiffTargetUpstreamPasses();
  registerDifferentiationPasses();
  registerConvertAutodiffToKernelPass();
  registerConvertKernelToLinalgPass();
  registerConvertUpstreamToKernelPass();
  registerExpandLibraryPass();
  registerFlattenEntriesPass();
  registerPrepareForSparsifierPass();
  PassPipelineRegistration<LinalgPipelineOptions>(
      "convert-autodiff-to-linalg",
      "Expand requests and leave only upstream's dialects",
      [](OpPassManager &manager, const LinalgPipelineOptions &options) {
        buildLinalgPipeline(manager, options);
      });
}

void autodiff::registerAutodiffPasses() {
  static llvm::once_flag once;
  llvm::call_once(once, registerPasses);
}
