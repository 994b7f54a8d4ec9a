//===- Tosa.cpp - TOSA ops as linalg --------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Steps.h"

#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Conversion/TosaToArith/TosaToArith.h"
#include "mlir/Conversion/TosaToLinalg/TosaToLinalg.h"
#include "mlir/Conversion/TosaToSCF/TosaToSCF.h"
#include "mlir/Conversion/TosaToTensor/TosaToTensor.h"
#include "mlir/Dialect/Tosa/IR/TosaOps.h"
#include "mlir/Dialect/Tosa/Transforms/Passes.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::autodiff;

static bool propagatesNan(auto op) {
  return op.getNanMode() == tosa::NanPropagationMode::PROPAGATE;
}

/// Builds this dialect's op for `op`, if the derivative of upstream's expansion
/// would be NaN or differ at a kink. Returns null otherwise.
static Value keepDerivative(ImplicitLocOpBuilder &b, Operation *op) {
  if (op->getNumResults() != 1 ||
      !isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) ||
      !isElementType(getElementTypeOrSelf(op->getResult(0))))
    return nullptr;
  if (isa<tosa::SigmoidOp>(op))
    return SigmoidOp::create(b, op->getOperand(0));
  if (auto clamp = dyn_cast<tosa::ClampOp>(op)) {
    auto getBound = [&](Attribute bound) -> Value {
      return arith::ConstantOp::create(b, cast<TypedAttr>(bound));
    };
    Value x = clamp.getInput(), lower = getBound(clamp.getMinVal());
    if (!propagatesNan(clamp))
      x = SelectOp::create(b, IsNanOp::create(b, x), lower, x);
    return ClampOp::create(b, x, lower, getBound(clamp.getMaxVal()));
  }
  // The expansions start at the last finite number, with which a mask may tie.
  if (auto max = dyn_cast<tosa::ReduceMaxOp>(op); max && propagatesNan(max))
    return ReduceMaxOp::create(b, max.getInput(),
                               ArrayRef<int64_t>(max.getAxis()),
                               /*keep_dims=*/true);
  if (auto min = dyn_cast<tosa::ReduceMinOp>(op); min && propagatesNan(min))
    return ReduceMinOp::create(b, min.getInput(),
                               ArrayRef<int64_t>(min.getAxis()),
                               /*keep_dims=*/true);
  return nullptr;
}

void raising::raiseTosa(func::FuncOp function) {
  auto isTosa = [](Operation *op) {
    return isa_and_present<tosa::TosaDialect>(op->getDialect());
  };
  bool hasTosa = false;
  function.walk([&](Operation *op) {
    if (!isTosa(op))
      return;
    hasTosa = true;
    ImplicitLocOpBuilder b(op->getLoc(), op);
    if (Value own = keepDerivative(b, op)) {
      Value result = op->getResult(0);
      result.replaceAllUsesWith(castTo(b, own, result.getType()));
      op->erase();
    }
  });
  if (!hasTosa)
    return;

  MLIRContext *context = function.getContext();
  RewritePatternSet early(context);
  tosa::populateTosaDecomposeTransposeConv(context, early);
  walkAndApplyPatterns(function, std::move(early));

  TypeConverter converter;
  tosa::populateTosaTypeConversion(converter);
  // The lowering of one op may build another, as that of a pooling does.
  RewritePatternSet patterns(context);
  tosa::populateTosaToSCFConversionPatterns(&patterns);
  tosa::populateTosaToLinalgNamedConversionPatterns(converter, &patterns, {});
  tosa::populateTosaToLinalgConversionPatterns(converter, &patterns);
  tosa::populateTosaToTensorConversionPatterns(converter, &patterns);
  tosa::populateTosaToArithConversionPatterns(&patterns);
  tosa::populateTosaRescaleToArithConversionPatterns(&patterns,
                                                     /*include32Bit=*/true);
  // An op that has no lowering stays, and is reported where it matters.
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([&](Operation *op) {
    return isTosa(op) && !isa<tosa::ConstShapeOp>(op) ? std::nullopt
                                                      : std::optional(true);
  });
  std::ignore = applyPartialConversion(function, target, std::move(patterns));
}
