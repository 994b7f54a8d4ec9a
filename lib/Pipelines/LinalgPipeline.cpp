//===- LinalgPipeline.cpp - Lowering for another back end -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Pipelines/Pipelines.h"

#include "Stages.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Kernel/Math/Passes.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void autodiff::addConversionToLinalg(OpPassManager &manager,
                                     const LinalgPipelineOptions &options,
                                     bool isForOwnPipeline) {
  auto cleanUp = [&] {
    manager.addPass(createCanonicalizePass());
    manager.addPass(createCSEPass());
  };
  manager.addPass(createDecomposePass());
  cleanUp();
  manager.addPass(createParallelizePass());
  manager.addPass(createHoistReadsPass());
  manager.addPass(createStateLoopExtentsPass());
  manager.addPass(createConvertUpstreamToKernelPass(
      {KeptContractions::All, /*portable=*/true,
       /*inlinesConstants=*/isForOwnPipeline}));
  manager.addPass(createConvertAutodiffToKernelPass(
      {options.sparseArrays ? SparseProducts::Entries
                            : SparseProducts::Upstream,
       /*parallelScans=*/false, KeptContractions::All, options.sortScatters}));
  // Ops on the same matrix now share one call that factors it.
  manager.addPass(createCSEPass());
  if (!options.runtimeCalls)
    manager.addPass(
        createExpandLibraryPass({/*keepSparseSolvers=*/isForOwnPipeline}));
  if (options.widenSums)
    manager.addNestedPass<func::FuncOp>(
        createWidenSumsPass({/*onlyLong=*/true}));
  manager.addPass(createConvertKernelToLinalgPass(
      {options.checks, /*keepCheckOps=*/isForOwnPipeline}));
  manager.addPass(createParallelizePass({/*sums=*/false}));
  if (options.expandMath) {
    ExpandMathPassOptions math;
    math.portable = true;
    manager.addPass(createConvertElementwiseToLinalgPass());
    manager.addPass(createExpandMathPass(math));
  }
  cleanUp();
  manager.addPass(
      createPrepareForSparsifierPass({/*assumeShapes=*/!isForOwnPipeline}));
}

void autodiff::buildLinalgPipeline(OpPassManager &manager,
                                   const LinalgPipelineOptions &options) {
  ReversePassOptions reverse;
  reverse.refineAllRanks = reverse.expandSpectralMaps = true;
  manager.addPass(createReversePass(reverse));
  manager.addPass(createFlattenEntriesPass(
      {/*entries=*/{}, /*reversible=*/!options.sparseArrays}));
  addConversionToLinalg(manager, options, /*isForOwnPipeline=*/false);
}

void autodiff::buildLinalgPipeline(OpPassManager &manager) {
  buildLinalgPipeline(manager, LinalgPipelineOptions());
}
