//===- Stages.cpp - What the pipelines have in common ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stages.h"

#include "UnusualTypes.h"
#include "autodiff/Conversion/Passes.h"
#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Kernel/Math/Passes.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "autodiff/Target/CPU/Passes.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Conversion/ControlFlowToSCF/ControlFlowToSCF.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void autodiff::addDifferentiation(OpPassManager &manager,
                                  ArrayRef<std::string> entries) {
  ReversePassOptions reverse;
  reverse.dropRules = reverse.refineAllRanks = reverse.expandSpectralMaps =
      true;
  manager.addPass(createReversePass(reverse));
  manager.addPass(createFlattenEntriesPass({llvm::to_vector(entries)}));
  manager.addPass(createExportEntriesPass({llvm::to_vector(entries)}));
  manager.addPass(createSymbolDCEPass());
  manager.addPass(createLiftControlFlowToSCFPass());
  manager.addPass(createRaisePass({/*forBackEnd=*/true}));
  manager.addPass(createKeepRecursionPass());
  manager.addPass(createInlinerPass({}, [](OpPassManager &) {}));
  manager.addPass(createSymbolDCEPass());
}

void autodiff::addConversionToNests(
    OpPassManager &manager, ArrayRef<std::string> entries, bool tuned,
    bool isForHost, ConvertAutodiffToKernelPassOptions options) {
  addDifferentiation(manager, entries);
  manager.addPass(createDecomposePass());
  if (tuned)
    manager.addPass(createInlineBaseCasesPass());
  manager.addPass(createCanonicalizePass());
  // On a GPU, the peeled trips would add launches.
  if (tuned && isForHost) {
    manager.addPass(createPeelFlagsPass());
    manager.addPass(createCanonicalizePass());
  }
  manager.addPass(createCSEPass());
  manager.addPass(createHoistReadsPass());
  if (tuned) {
    manager.addPass(createLeadSliceAxesPass());
    manager.addPass(createBlockOuterProductsPass());
    manager.addPass(createStateLoopExtentsPass());
  }
  if (!tuned)
    options.keptContractions = KeptContractions::None;
  manager.addPass(
      createConvertUpstreamToKernelPass({options.keptContractions}));
  manager.addPass(createConvertAutodiffToKernelPass(options));
}

void autodiff::addKernelFormation(OpPassManager &functions, bool tuned,
                                  bool isForHost) {
  functions.addPass(createSimplifyPass());
  if (tuned) {
    functions.addPass(createFoldRangesPass());
    functions.addPass(createSimplifyPass());
    functions.addPass(createNarrowFactorsPass());
    functions.addPass(createInlineMapsPass());
    functions.addPass(createSimplifyPass());
    functions.addPass(createHoistInvariantsPass());
    functions.addPass(createShrinkResidualsPass());
    functions.addPass(createTransposeShortAxesPass());
  }
  functions.addPass(createGuardVolumesPass());
  functions.addPass(
      createWidenSumsPass({/*onlyLong=*/false, /*blocked=*/tuned}));
  if (tuned && isForHost) {
    functions.addPass(createScalarizeLoopsPass());
    functions.addPass(createSumColumnsPass());
    functions.addPass(createSimplifyPass());
    functions.addPass(createBlockRowsPass());
  }
  if (tuned)
    functions.addPass(createFusePass());
  if (tuned && isForHost) {
    functions.addPass(createSimplifyPass());
    functions.addPass(createUnrollShortLoopsPass());
    functions.addPass(createSplitRecurrencesPass());
    functions.addPass(createSimplifyPass());
    functions.addPass(createChooseLayoutsPass());
    functions.addPass(createSkipZerosPass());
    functions.addPass(createPackInvariantsPass());
    functions.addPass(createReadFromTapesPass());
  }
  if (tuned)
    functions.addPass(createFreeEarlyPass());
  functions.addPass(createSimplifyPass());
  functions.addPass(createCheckFloatTypesPass());
}

void autodiff::addLoweringOfHostCode(OpPassManager &manager, bool tuned,
                                     bool vectorizes) {
  manager.addPass(createSplitBlocksPass());
  manager.addPass(createShareKernelsPass());
  if (vectorizes)
    manager.addPass(createUseStackPass());
  manager.addNestedPass<func::FuncOp>(createLowerNestsPass({vectorizes}));

  // For users' own code on buffers.
  manager.addPass(createConvertLinalgToLoopsPass());
  manager.addPass(memref::createExpandStridedMetadataPass());
  manager.addPass(createLowerAffinePass());

  manager.addPass(createConvertComplexToStandardPass());
  manager.addPass(createExpandMathPass({tuned}));
  manager.addPass(createExpandUnusualFloatsPass());
  if (tuned)
    manager.addPass(createCompactCallsPass());
  manager.addPass(createSCFToControlFlowPass());
  manager.addPass(createLowerToLLVMPass());
}
