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
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace mlir;
using namespace mlir::autodiff;

/// 512 for AVX-512, 256 for AVX2 with FMA, and otherwise 128, which LLVM can
/// compile for any processor.
static unsigned getVectorBits(StringRef cpu) {
  if (!llvm::Triple(llvm::sys::getProcessTriple()).isX86())
    return 128;
  SmallVector<StringRef> features;
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  if (llvm::X86::parseArchX86(cpu) != llvm::X86::CK_None)
    llvm::X86::getFeaturesForCPU(cpu, features);
  auto has = [&](StringRef feature) {
    return cpu == "native" ? host.lookup(feature)
                           : llvm::is_contained(features, feature);
  };
  if (has("avx512f"))
    return 512;
  return has("avx2") && has("fma") ? 256 : 128;
}

void autodiff::buildCPUPipeline(OpPassManager &manager,
                                const CPUPipelineOptions &options) {
  bool tuned = options.tuned;
  unsigned vectorBits = getVectorBits(options.cpu);
  if (tuned)
    manager.addPass(
        createVersionEntriesPass({llvm::to_vector(options.entries)}));
  addConversionToNests(
      manager, options.entries, tuned,
      {tuned ? SparseProducts::Transpose : SparseProducts::Scatter});

  OpPassManager &functions = manager.nest<func::FuncOp>();
  addKernelFormation(functions, tuned);
  functions.addPass(createCountReferencesPass({/*reuse=*/tuned}));
  manager.addPass(createBufferizePass());
  if (options.profile)
    manager.addPass(createProfilePass());
  manager.addPass(createInsertPollsPass());

  if (tuned)
    manager.addPass(createSchedulePass());
  addLoweringOfHostCode(manager, tuned, vectorBits, /*vectorizes=*/tuned);
}
