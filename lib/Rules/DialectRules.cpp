//===- DialectRules.cpp - The rules of the autodiff dialect ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Rules/Rules.h"

#include "Families.h"
#include "autodiff/Batching/Batching.h"
#include "mlir/IR/DialectRegistry.h"

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::registerDialectRules(DialectRegistry &registry) {
  registerBatchingRules(registry);
  registry.addExtension(+[](MLIRContext *context, AutodiffDialect *) {
    attachAttentionRules(*context);
    attachComplexRules(*context);
    attachEinsumRules(*context);
    attachElementwiseRules(*context);
    attachFactorizationRules(*context);
    attachFourierRules(*context);
    attachGradientRules(*context);
    attachIndexingRules(*context);
    attachLinearAlgebraRules(*context);
    attachMatrixRules(*context);
    attachNetworkRules(*context);
    attachRandomRules(*context);
    attachReductionRules(*context);
    attachSequenceRules(*context);
    attachShapeRules(*context);
    attachSparseRules(*context);
    attachSpecialRules(*context);
    attachSpectralRules(*context);
    attachStatisticsRules(*context);
    attachWindowRules(*context);
  });
}

void autodiff::registerDifferentiation(DialectRegistry &registry) {
  registry.insert<AutodiffDialect>();
  registerControlRules(registry);
  registerDialectRules(registry);
  registerUpstreamRules(registry);
}
