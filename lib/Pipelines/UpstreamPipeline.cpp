//===- UpstreamPipeline.cpp - The route through MLIR's own passes ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// This is `backend=upstream`, and an example of how to compile the output of
// `--convert-autodiff-to-linalg`. The passes of Target/Upstream call upstream's
// transforms that have no pass, or connect the result to the runtime.
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "UnusualTypes.h"
#include "autodiff/Target/Host/Passes.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/GPU/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/SparseTensor/Transforms/Passes.h"
#include "mlir/Dialect/Vector/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// Runs the sparsifier, which also bufferizes, or else bufferization alone. The
/// sparsifier may hoist a read above its check, so dense programs avoid it.
struct SparsifyAndBufferize
    : PassWrapper<SparsifyAndBufferize, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SparsifyAndBufferize)

  static OpPassManager getPasses(bool isSparse) {
    OpPassManager manager(ModuleOp::getOperationName());
    if (!isSparse) {
      bufferization::OneShotBufferizePassOptions options;
      options.allowReturnAllocsFromLoops = options.bufferizeFunctionBoundaries =
          true;
      options.functionBoundaryTypeConversion =
          bufferization::LayoutMapOption::IdentityLayoutMap;
      manager.addPass(createOneShotBufferizePass(options));
      return manager;
    }
    auto options =
        getBufferizationOptionsForSparsification(/*analysisOnly=*/false);
    options.allowReturnAllocsFromLoops = true;
    manager.addPass(createSparsificationAndBufferizationPass(
        options, SparsificationOptions(), /*createSparseDeallocs=*/false,
        /*enableRuntimeLibrary=*/false, /*enableBufferInitialization=*/false,
        /*vectorLength=*/0, /*enableVLAVectorization=*/false,
        /*enableSIMDIndex32=*/false, /*enableGPULibgen=*/false,
        SparseEmitStrategy::kFunctional, SparseParallelizationStrategy::kNone));
    manager.addPass(createStorageSpecifierToLLVMPass());
    // Deallocation would make each call that inserts an entry copy the arrays.
    manager.addPass(createInlinerPass({}, [](OpPassManager &) {}));
    return manager;
  }

  void getDependentDialects(DialectRegistry &registry) const override {
    getPasses(/*isSparse=*/true).getDependentDialects(registry);
  }

  void runOnOperation() override {
    OpPassManager passes = getPasses(hasSparseTensors(getOperation()));
    if (failed(runPipeline(passes, getOperation())))
      signalPassFailure();
  }
};
} // namespace

/// From requests to `linalg` on buffers.
static void addBufferization(OpPassManager &manager,
                             ArrayRef<std::string> entries, bool tuned,
                             bool isForGpu) {
  addDifferentiation(manager, entries);
  LinalgPipelineOptions options;
  options.expandMath = true;
  // The sparsifier's GPU code has data races.
  options.sparseArrays = isForGpu;
  options.sortScatters = isForGpu && tuned;
  addConversionToLinalg(manager, options, /*isForOwnPipeline=*/true);
  manager.addPass(createCheckFloatTypesPass());
  manager.addPass(createProtectArgumentsPass());

  manager.addPass(createLinalgGeneralizeNamedOpsPass());
  if (tuned)
    manager.addNestedPass<func::FuncOp>(createFuseElementwisePass());
  manager.addPass(std::make_unique<SparsifyAndBufferize>());
  bufferization::buildBufferDeallocationPipeline(manager, {});
  manager.addPass(createConvertBufferizationToMemRefPass());
  manager.addPass(memref::createExpandOpsPass());
  manager.addPass(createCopyByLinalgPass());
  manager.addPass(createForallToForLoopPass());
}

void autodiff::addUpstreamCPULowering(OpPassManager &manager,
                                      ArrayRef<std::string> entries,
                                      bool tuned) {
  addBufferization(manager, entries, tuned, /*isForGpu=*/false);
  manager.addPass(createInsertPollsPass());
  if (tuned) {
    manager.addNestedPass<func::FuncOp>(createTileAndVectorizePass());
    manager.addPass(createConvertVectorToSCFPass(
        VectorTransferToSCFOptions().enableFullUnroll()));
  }
  manager.addPass(createConvertLinalgToLoopsPass());
}

void autodiff::addUpstreamGPULowering(OpPassManager &manager,
                                      ArrayRef<std::string> entries,
                                      bool tuned) {
  addBufferization(manager, entries, tuned, /*isForGpu=*/true);
  OpPassManager &functions = manager.nest<func::FuncOp>();
  functions.addPass(createFormParallelLoopsPass());
  functions.addPass(createParallelLoopTilingPass(/*tileSize=*/{256},
                                                 /*noMinMaxBounds=*/true));
  functions.addPass(createGpuMapParallelLoopsPass());
  functions.addPass(createConvertParallelLoopToGpuPass());
  functions.addPass(memref::createExpandStridedMetadataPass());
  functions.addPass(createLowerAffinePass());
  manager.addPass(createGpuLaunchSinkIndexComputationsPass());
  manager.addPass(createGpuKernelOutliningPass());
  manager.addPass(createAdoptKernelsPass());
  manager.addPass(createInsertPollsPass());
}

void autodiff::addUpstreamHostLowering(OpPassManager &manager) {
  manager.addPass(memref::createExpandStridedMetadataPass());
  manager.addPass(createLowerAffinePass());
  manager.addPass(createAdoptBuffersPass());
  manager.addPass(createSplitBlocksPass());
  manager.addPass(createConvertComplexToStandardPass());
  manager.addPass(createExpandUnusualFloatsPass());
  manager.addPass(createConvertMathToFuncs());
  manager.addPass(createConvertMathToLLVMPass());
  manager.addPass(createConvertMathToLibmPass());
  manager.addPass(createConvertVectorToLLVMPass());
  manager.addPass(createSCFToControlFlowPass());
  manager.addPass(createLowerToLLVMPass());
}
