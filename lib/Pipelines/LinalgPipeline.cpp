//===- LinalgPipeline.cpp - Lowering for another back end -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Pipelines/Pipelines.h"

#include "Stages.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Differentiation/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void autodiff::buildLinalgPipeline(OpPassManager &manager) {
  ReversePassOptions reverse;
  reverse.refineAllRanks = true;
  manager.addPass(createReversePass(reverse));
  manager.addPass(
      createFlattenEntriesPass({/*entries=*/{}, /*reversible=*/true}));
  manager.addPass(createDecomposePass());
  manager.addPass(createConvertAutodiffToKernelPass({SparseProducts::Upstream,
                                                     /*parallelScans=*/false,
                                                     KeptContractions::All}));
  manager.addPass(createConvertKernelToLinalgPass());
  manager.addPass(createCanonicalizePass());
  manager.addPass(createCSEPass());
}
