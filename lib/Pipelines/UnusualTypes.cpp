//===- UnusualTypes.cpp - Types that a target lacks -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "UnusualTypes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

/// The type of the real numbers in a scalar or a shaped type.
static Type getNumberType(Type type) {
  Type element = getElementTypeOrSelf(type);
  auto complex = dyn_cast<ComplexType>(element);
  return complex ? complex.getElementType() : element;
}

/// The first type of number that `op` takes or gives and that `matches`.
static Type findNumberType(Operation *op, function_ref<bool(Type)> matches) {
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (Type number = getNumberType(type); matches(number))
        return number;
  return nullptr;
}

/// Whether `op` does arithmetic, and does not only make or move bits.
static bool computes(Operation *op) {
  return isa_and_present<arith::ArithDialect, complex::ComplexDialect,
                         math::MathDialect>(op->getDialect()) &&
         !isa<arith::BitcastOp, arith::ConstantOp, arith::SelectOp,
              complex::ConstantOp, complex::CreateOp, complex::ImOp,
              complex::ReOp>(op);
}

static bool isWideFloat(Type type) { return type.isF80() || type.isF128(); }

/// LLVM holds these as integers.
static bool isTinyFloat(Type type) {
  return isa<FloatType>(type) && type.getIntOrFloatBitWidth() < 16;
}

static LogicalResult checkFloatTypes(Operation *op) {
  // A constant that was hoisted has lost its location, so its user is blamed.
  if (op->hasTrait<OpTrait::ConstantLike>() || isa<tensor::SplatOp>(op))
    return success();
  Type refused = findNumberType(op, [&](Type type) {
    return type.isTF32() || (isTinyFloat(type) && computes(op));
  });
  if (!refused)
    return success();
  return emitError(op->getLoc())
         << "this cannot be compiled for " << refused
         << ", in which the target cannot compute; use f16, bf16, f32 or f64";
}

static LogicalResult checkDeviceTypes(Operation *op) {
  if (!computes(op))
    return success();
  bool converts =
      isa<arith::FPToSIOp, arith::FPToUIOp, arith::SIToFPOp, arith::UIToFPOp>(
          op);
  Type refused = findNumberType(op, [&](Type type) {
    return isWideFloat(type) ||
           (converts && type.isInteger() && type.getIntOrFloatBitWidth() > 64);
  });
  if (!refused)
    return success();
  return emitError(op->getLoc())
         << "a GPU cannot " << (converts ? "convert " : "compute in ")
         << refused << "; use a type of at most 64 bits, or --target=cpu";
}

/// Replaces `arith.maximumf` or `arith.minimumf` by comparisons.
static void expandExtremum(Operation *op) {
  using Predicate = arith::CmpFPredicate;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto compare = [&](Predicate predicate, Value left, Value right) -> Value {
    return arith::CmpFOp::create(builder, predicate, left, right);
  };
  auto select = [&](Value condition, Value left, Value right) -> Value {
    return arith::SelectOp::create(builder, condition, left, right);
  };
  Value x = op->getOperand(0), y = op->getOperand(1);
  Predicate beats =
      isa<arith::MaximumFOp>(op) ? Predicate::OGT : Predicate::OLT;
  // Zeros compare equal, so their signs decide.
  Value one =
      arith::ConstantOp::create(builder, builder.getOneAttr(x.getType()));
  Value xSign = math::CopySignOp::create(builder, one, x);
  Value ySign = math::CopySignOp::create(builder, one, y);
  Value isTie = compare(Predicate::OEQ, x, y);
  Value bySign = compare(beats, xSign, ySign);
  Value xWins = select(isTie, bySign, compare(beats, x, y));
  // A NaN in `y` is chosen because it fails every comparison.
  Value other = select(xWins, x, y);
  op->getResult(0).replaceAllUsesWith(
      select(compare(Predicate::UNO, x, x), x, other));
  op->erase();
}

/// `type`, a scalar or a vector, with elements of `f32`.
static Type getSingleType(Type type) {
  Type single = Float32Type::get(type.getContext());
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(single) : single;
}

/// Makes `op`, which gives `bf16`, compute in `f32` and round afterwards.
static void computeInSingle(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value result = op->getResult(0);
  Type type = result.getType(), wide = getSingleType(type);
  for (OpOperand &operand : op->getOpOperands())
    operand.set(arith::ExtFOp::create(builder, wide, operand.get()));
  result.setType(wide);
  builder.setInsertionPointAfter(op);
  auto rounded = arith::TruncFOp::create(builder, type, result);
  result.replaceAllUsesExcept(rounded, rounded);
}

/// Makes `op`, a select or a branch, choose among bits in place of `bf16`s.
static void chooseBits(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  for (OpResult result : op->getResults()) {
    Type type = result.getType();
    if (!isa<VectorType>(type) || !getElementTypeOrSelf(type).isBF16())
      continue;
    Type bits = cast<VectorType>(type).clone(builder.getI16Type());
    SmallVector<OpOperand *> choices;
    for (Region &region : op->getRegions())
      choices.push_back(
          &region.front().back().getOpOperand(result.getResultNumber()));
    if (choices.empty())
      choices = {&op->getOpOperand(1), &op->getOpOperand(2)};
    for (OpOperand *choice : choices) {
      builder.setInsertionPoint(choice->getOwner());
      choice->set(arith::BitcastOp::create(builder, bits, choice->get()));
    }
    result.setType(bits);
    builder.setInsertionPointAfter(op);
    auto chosen = arith::BitcastOp::create(builder, type, result);
    result.replaceAllUsesExcept(chosen, chosen);
  }
}

/// Rounds to `bf16` with integer ops. The instruction of x86 flushes subnormal
/// numbers, and without it LLVM makes a call for each lane.
static void expandBFloat(Operation *root) {
  SmallVector<Operation *> conversions;
  root->walk([](Operation *op) {
    if (isa<arith::AddFOp, arith::DivFOp, arith::MaximumFOp, arith::MaxNumFOp,
            arith::MinimumFOp, arith::MinNumFOp, arith::MulFOp, arith::SubFOp,
            math::FmaOp>(op) &&
        getElementTypeOrSelf(op->getResult(0)).isBF16())
      computeInSingle(op);
    // LLVM makes those calls even to pass a vector through a branch.
    if (isa<arith::SelectOp, scf::IfOp>(op))
      chooseBits(op);
  });
  root->walk([&](arith::TruncFOp op) {
    if (getElementTypeOrSelf(op.getType()).isBF16())
      conversions.push_back(op);
  });
  root->walk([&](arith::ExtFOp op) {
    if (getElementTypeOrSelf(op.getIn()).isBF16())
      conversions.push_back(op);
  });
  if (conversions.empty())
    return;
  RewritePatternSet patterns(root->getContext());
  arith::populateExpandBFloat16Patterns(patterns);
  (void)applyOpPatternsGreedily(
      conversions, std::move(patterns),
      GreedyRewriteConfig()
          .setStrictness(GreedyRewriteStrictness::ExistingOps)
          .enableFolding(false));
}

/// Checks in the order of the source, and stops at the first error.
static LogicalResult checkEach(Operation *root,
                               function_ref<LogicalResult(Operation *)> check) {
  return failure(
      root->walk([&](Operation *op) { return WalkResult(check(op)); })
          .wasInterrupted());
}

namespace {
struct CheckFloatTypes : PassWrapper<CheckFloatTypes, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckFloatTypes)

  void runOnOperation() override {
    if (failed(checkEach(getOperation(), checkFloatTypes)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

struct CheckDeviceTypes : PassWrapper<CheckDeviceTypes, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckDeviceTypes)

  void runOnOperation() override {
    if (failed(checkEach(getOperation(), checkDeviceTypes)))
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};

struct ExpandUnusualFloats : PassWrapper<ExpandUnusualFloats, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandUnusualFloats)

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<math::MathDialect>();
  }

  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isa<arith::MaximumFOp, arith::MinimumFOp>(op) &&
          findNumberType(op, isWideFloat))
        expandExtremum(op);
    });
    expandBFloat(getOperation());
  }
};
} // namespace

std::unique_ptr<Pass> autodiff::createCheckFloatTypesPass() {
  return std::make_unique<CheckFloatTypes>();
}

std::unique_ptr<Pass> autodiff::createExpandUnusualFloatsPass() {
  return std::make_unique<ExpandUnusualFloats>();
}

std::unique_ptr<Pass> autodiff::createCheckDeviceTypesPass() {
  return std::make_unique<CheckDeviceTypes>();
}
