//===- CPUPipeline.cpp - From requests to the LLVM dialect ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Kernel/Buffers/Passes.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "autodiff/Target/CPU/Passes.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::buildCPUPipeline(OpPassManager &manager,
                                const CPUPipelineOptions &options) {
  bool tuned = options.tuned;
  manager.addPass(createSetTargetPass({options.triple, options.cpu}));
  if (tuned)
    manager.addPass(
        createVersionEntriesPass({llvm::to_vector(options.entries)}));
  if (options.backend == Backend::Upstream) {
    addUpstreamCPULowering(manager, options.entries, tuned);
    return addUpstreamHostLowering(manager);
  }
  addConversionToNests(
      manager, options.entries, tuned, /*isForHost=*/true,
      {tuned ? SparseProducts::Transpose : SparseProducts::Scatter});

  OpPassManager &functions = manager.nest<func::FuncOp>();
  addKernelFormation(functions, tuned, /*isForHost=*/true);
  functions.addPass(
      createCountReferencesPass({/*reuse=*/tuned, /*smallState=*/tuned}));
  if (tuned)
    manager.addPass(createElideCountsPass());
  manager.addPass(createBufferizePass());
  if (options.profile)
    manager.addPass(createProfilePass());
  manager.addPass(createInsertPollsPass());

  if (tuned) {
    manager.addPass(createSchedulePass());
    manager.addNestedPass<func::FuncOp>(createHoistBuffersPass());
    manager.addNestedPass<func::FuncOp>(createPlaceResultsPass());
  }
  addLoweringOfHostCode(manager, tuned, /*vectorizes=*/tuned);
}
