//===- LowerToNVVM.cpp - Kernels in the LLVM and NVVM dialects ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Target/GPU/Passes.h"
#include "autodiff/Target/Host/RuntimeCalls.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_LOWERTONVVMPASS
#include "autodiff/Target/GPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff::kernel;

namespace {
struct LowerToNVVMPass : autodiff::impl::LowerToNVVMPassBase<LowerToNVVMPass> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    LowerToLLVMOptions options(&getContext());
    options.useBarePtrCallConv = true;
    LLVMTypeConverter converter(&getContext(), options);
    configureGpuToNVVMTypeConverter(converter);
    RewritePatternSet patterns(&getContext());
    // The lowest benefit leaves `math.sqrt` and its like to LLVM, not
    // libdevice.
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
    RuntimeCalls unused(module->getParentOfType<ModuleOp>());
    if (failed(convertToLLVM(module, converter, unused, std::move(patterns))))
      return signalPassFailure();
    // Upstream's atomics order memory for the whole system, and so wait for
    // fences. Ours only combine values, which later kernels read.
    module.walk([](LLVM::AtomicRMWOp op) {
      op.setOrdering(LLVM::AtomicOrdering::monotonic);
      op.setSyncscope("device");
    });
    module.walk([](LLVM::AtomicCmpXchgOp op) {
      op.setSuccessOrdering(LLVM::AtomicOrdering::monotonic);
      op.setSyncscope("device");
    });
  }
};
} // namespace
