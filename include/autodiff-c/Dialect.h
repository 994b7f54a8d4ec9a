//===- Dialect.h - C API for the dialect and its passes -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_C_DIALECT_H
#define AUTODIFF_C_DIALECT_H

#include "mlir-c/IR.h"
#include "mlir-c/Pass.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The handle brings the gradient rules with it.
MLIR_DECLARE_CAPI_DIALECT_REGISTRATION(Autodiff, autodiff);

/// Adds this project's dialects and rules, and all of upstream's dialects.
MLIR_CAPI_EXPORTED void
mlirAutodiffRegisterAllDialects(MlirDialectRegistry registry);

/// Makes the passes and pipelines available to `mlirParsePassPipeline`.
MLIR_CAPI_EXPORTED void mlirRegisterAutodiffPasses(void);

/// The pass that replaces each request for a derivative.
MLIR_CAPI_EXPORTED MlirPass mlirCreateAutodiffReversePass(void);

MLIR_CAPI_EXPORTED bool mlirTypeIsAAutodiffSequence(MlirType type);

/// Null, with a diagnostic, unless `itemType` is a dense, ranked tensor.
MLIR_CAPI_EXPORTED MlirType mlirAutodiffSequenceTypeGet(MlirType itemType);

MLIR_CAPI_EXPORTED MlirType mlirAutodiffSequenceTypeGetItemType(MlirType type);

#ifdef __cplusplus
}
#endif

#endif // AUTODIFF_C_DIALECT_H
