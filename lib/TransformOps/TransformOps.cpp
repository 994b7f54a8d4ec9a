//===- TransformOps.cpp - Requests in transform scripts -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/TransformOps/TransformOps.h"

#include "autodiff/Differentiation/Entries.h"
#include "autodiff/IR/Dialect.h"

using namespace mlir;

static DiagnosedSilenceableFailure
addRequests(auto op, autodiff::DerivativeMode mode,
            transform::TransformResults &results,
            transform::TransformState &state) {
  SmallVector<Operation *> added;
  for (Operation *target : state.getPayloadOps(op.getTarget())) {
    auto function = dyn_cast<FunctionOpInterface>(target);
    if (!function) {
      DiagnosedSilenceableFailure error = op.emitSilenceableError()
                                          << "expects a function";
      error.attachNote(target->getLoc()) << "this is the target";
      return error;
    }
    FailureOr<func::FuncOp> derivative =
        autodiff::addRequest(function, mode, op.getWrt(), op.getStrongZero());
    if (failed(derivative))
      return DiagnosedSilenceableFailure::definiteFailure();
    added.push_back(*derivative);
  }
  results.set(op->getOpResult(0), added);
  return DiagnosedSilenceableFailure::success();
}

#define GET_OP_CLASSES
#include "autodiff/TransformOps/TransformOps.cpp.inc"

namespace {
struct Extension : transform::TransformDialectExtension<Extension> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Extension)

  void init() {
    declareGeneratedDialect<autodiff::AutodiffDialect>();
    declareGeneratedDialect<func::FuncDialect>();
    registerTransformOps<
#define GET_OP_LIST
#include "autodiff/TransformOps/TransformOps.cpp.inc"
        >();
  }
};
} // namespace

void autodiff::registerTransformDialectExtension(DialectRegistry &registry) {
  registry.addExtensions<Extension>();
}
