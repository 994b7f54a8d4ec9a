//===- Dialect.cpp - C API for the dialect and its passes -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff-c/Dialect.h"

#include "autodiff/Differentiation/Passes.h"
#include "autodiff/Execution/Compiler.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/Pipelines/Pipelines.h"
#include "mlir/CAPI/Pass.h"
#include "mlir/CAPI/Registration.h"

using namespace mlir;
using namespace mlir::autodiff;

// MLIR's macro for defining a dialect handle would not register the rules.
// NOLINTNEXTLINE(readability-identifier-naming)
MlirDialectHandle mlirGetDialectHandle__autodiff__() {
  static const MlirDialectRegistrationHooks hooks = {
      [](MlirDialectRegistry registry) { registerAutodiff(*unwrap(registry)); },
      [](MlirContext context) {
        DialectRegistry registry;
        registerAutodiff(registry);
        unwrap(context)->appendDialectRegistry(registry);
        return wrap(unwrap(context)->getOrLoadDialect<AutodiffDialect>());
      },
      [] { return wrap(AutodiffDialect::getDialectNamespace()); }};
  return {&hooks};
}

void mlirAutodiffRegisterAllDialects(MlirDialectRegistry registry) {
  registerForCompilation(*unwrap(registry));
}

void mlirRegisterAutodiffPasses() { registerAutodiffPasses(); }

MlirPass mlirCreateAutodiffReversePass() {
  return wrap(createReversePass().release());
}

bool mlirTypeIsAAutodiffSequence(MlirType type) {
  return isa<SequenceType>(unwrap(type));
}

MlirType mlirAutodiffSequenceTypeGet(MlirType itemType) {
  MLIRContext *context = unwrap(itemType).getContext();
  auto report = [&] { return emitError(UnknownLoc::get(context)); };
  auto tensor = dyn_cast<RankedTensorType>(unwrap(itemType));
  if (!tensor) {
    report() << "a sequence holds ranked tensors, not " << unwrap(itemType);
    return {};
  }
  context->getOrLoadDialect<AutodiffDialect>();
  return wrap(SequenceType::getChecked(report, context, tensor));
}

MlirType mlirAutodiffSequenceTypeGetItemType(MlirType type) {
  return wrap(cast<SequenceType>(unwrap(type)).getItemType());
}
