//===- UpstreamToKernel.cpp - The pass and its walk -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "autodiff/Conversion/Passes.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/Support/Decompose.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Transforms/Transforms.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_CONVERTUPSTREAMTOKERNELPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

/// The first tensor type among the operands and results of `op` that `matches`.
static TensorType findTensorType(
    Operation *op,
    function_ref<bool(TensorType)> matches = [](TensorType) { return true; }) {
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
    for (Type type : types)
      if (auto tensor = dyn_cast<TensorType>(type); tensor && matches(tensor))
        return tensor;
  return {};
}

/// Whether `op` stays as it is, even on tensors.
static bool isLegal(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return !isa<TensorType>(select.getCondition().getType());
  return llvm::is_contained({"autodiff", "ad_kernel"},
                            op->getName().getDialectNamespace()) ||
         isa<arith::ConstantOp, tensor::FromElementsOp, scf::IfOp, scf::ForOp,
             scf::WhileOp, scf::IndexSwitchOp, scf::ExecuteRegionOp,
             scf::YieldOp, scf::ConditionOp, func::CallOp, func::ReturnOp,
             cf::BranchOp, cf::CondBranchOp, cf::SwitchOp,
             bufferization::ToTensorOp, bufferization::ToBufferOp>(op);
}

static bool isUnranked(TensorType type) { return !type.hasRank(); }

static bool isEncoded(TensorType type) {
  return cast<RankedTensorType>(type).getEncoding() != nullptr;
}

static bool hasOtherElements(TensorType type) {
  Type element = type.getElementType();
  return !element.isIntOrIndexOrFloat() && !isa<ComplexType>(element);
}

static LogicalResult checkTypes(Operation *op) {
  if (Type type = findTensorType(op, isUnranked))
    return op->emitOpError("cannot be compiled for the unranked type ")
           << type << "; cast it to a ranked one where it is made";
  if (Type type = findTensorType(op, isEncoded))
    return op->emitOpError("cannot be compiled for the encoded type ")
           << type << "; convert it to a dense one first";
  if (Type type = findTensorType(op, hasOtherElements))
    return op->emitOpError("cannot be compiled for the elements of ") << type;
  return success();
}

/// Whether the pass would refuse `op`, which another back end may support.
static bool isForeign(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return findTensorType(op, isUnranked) || findTensorType(op, isEncoded) ||
         findTensorType(op, hasOtherElements) ||
         (structured && !structured.hasPureTensorSemantics());
}

/// Hoists constants out of the body, so that a constant padding value is
/// recognized as uniform.
static void hoistConstants(tensor::PadOp op) {
  for (Operation &inner : llvm::make_early_inc_range(op.getRegion().front()))
    if (inner.hasTrait<OpTrait::ConstantLike>())
      inner.moveBefore(op);
}

/// An external function, such as `printMemrefF32`, gets a tensor of unknown
/// rank as a buffer. That is upstream's convention.
static void passUnrankedAsBuffers(Operation *op) {
  auto convert = [](Type type) -> Type {
    auto tensor = dyn_cast<UnrankedTensorType>(type);
    return tensor
               ? UnrankedMemRefType::get(tensor.getElementType(), Attribute())
               : type;
  };
  if (auto function = dyn_cast<func::FuncOp>(op);
      function && function.isExternal())
    function.setType(function.getFunctionType().clone(
        llvm::map_to_vector(function.getArgumentTypes(), convert),
        function.getResultTypes()));
  auto call = dyn_cast<func::CallOp>(op);
  if (!call)
    return;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  for (OpOperand &operand : op->getOpOperands()) {
    auto erasure = operand.get().getDefiningOp<tensor::CastOp>();
    auto ranked =
        erasure ? dyn_cast<RankedTensorType>(erasure.getSource().getType())
                : nullptr;
    if (!ranked || erasure.getType().hasRank() ||
        !SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
             op, call.getCalleeAttr())
             .isExternal())
      continue;
    Value buffer = bufferization::ToBufferOp::create(
        b, MemRefType::get(ranked.getShape(), ranked.getElementType()),
        erasure.getSource());
    operand.set(memref::CastOp::create(b, convert(erasure.getType()), buffer));
    if (erasure->use_empty())
      erasure.erase();
  }
}

/// Replaces `op` by simpler upstream ops, if that is how it is converted.
static void expand(Operation *op, bool isPortable) {
  IRRewriter rewriter(op->getContext());
  if (auto forall = dyn_cast<scf::ForallOp>(op); forall && !isPortable)
    return expandForall(rewriter, forall);
  if (!isPortable)
    passUnrankedAsBuffers(op);
  if (auto alloc = dyn_cast<bufferization::AllocTensorOp>(op);
      alloc && alloc.getCopy() && !isPortable)
    return rewriter.replaceOp(op, alloc.getCopy());
  if (auto store = dyn_cast<bufferization::MaterializeInDestinationOp>(op);
      store && !store.getResult() && !isPortable) {
    ImplicitLocOpBuilder b(op->getLoc(), op);
    auto type = cast<RankedTensorType>(store.getSource().getType());
    Value source = bufferization::ToBufferOp::create(
        b, MemRefType::get(type.getShape(), type.getElementType()),
        store.getSource());
    auto copy = linalg::CopyOp::create(b, source, store.getDest());
    op->erase();
    return expand(copy, isPortable);
  }
  if (auto pad = dyn_cast<tensor::PadOp>(op))
    return hoistConstants(pad);
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op);
      softmax && softmax.hasPureTensorSemantics() &&
      isa<FloatType>(softmax.getInputOperandType().getElementType()))
    return rewriter.replaceOp(op, *softmax.decomposeOperation(rewriter));
  if (auto structured = dyn_cast<linalg::LinalgOp>(op);
      structured && !findTensorType(op) && !isPortable) {
    rewriter.setInsertionPoint(op);
    if (succeeded(linalg::linalgOpToLoops(rewriter, structured)))
      rewriter.eraseOp(op);
  }
}

/// Checks that the step is positive, since the loop would otherwise never end.
/// A loop with no iterations may have any step, unless it is checkpointed.
static void checkStep(scf::ForOp loop, ConversionState &state) {
  if (std::optional<APInt> step = loop.getConstantStep();
      step && step->isStrictlyPositive())
    return;
  bool isUnsigned = loop.getUnsignedCmp();
  NestBuilder b(loop, state);
  auto isGreater = [&](Value lhs, Value rhs) -> Value {
    return arith::CmpIOp::create(
        b, isUnsigned ? arith::CmpIPredicate::ugt : arith::CmpIPredicate::sgt,
        lhs, rhs);
  };
  Value step = loop.getStep();
  Value ends = isGreater(
      step, arith::ConstantOp::create(b, b.getZeroAttr(step.getType())));
  if (!loop->hasAttr(kCheckpointsAttrName))
    ends = arith::SelectOp::create(
        b, isGreater(loop.getUpperBound(), loop.getLowerBound()), ends,
        arith::ConstantIntOp::create(b, 1, 1));
  b.check(ends, "needs a positive step");
}

static LogicalResult convertOp(Operation *op, ConversionState &state,
                               OutOfRange outOfRange) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    checkStep(loop, state);
  if (isa<kernel::NestOp>(op) || isPartOfSliceUpdate(op))
    return success();
  if (!isLegal(op) && findTensorType(op) &&
      !(state.isPortable && isForeign(op))) {
    if (failed(checkTypes(op)))
      return failure();
    NestBuilder b(op, state);
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      return convertStructured(b, structured);
    if (OpTrait::hasElementwiseMappableTraits(op))
      return convertElementwise(b);
    if (std::optional<LogicalResult> result = convertShapeOp(b))
      return *result;
    if (std::optional<LogicalResult> result = convertIndexingOp(b, outOfRange))
      return *result;
    if (!state.isPortable)
      return op->emitOpError(
          "on tensors cannot be compiled; lower it to linalg, "
          "tensor and scf first");
  }
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (failed(convertOps(llvm::to_vector(llvm::make_pointer_range(block)),
                            state, outOfRange)))
        return failure();
  return success();
}

LogicalResult upstream::convertOps(ArrayRef<Operation *> ops,
                                   ConversionState &state,
                                   OutOfRange outOfRange) {
  lowering::KnownExtents::Scope scope(state.known);
  for (Operation *op : ops)
    if (failed(convertOp(op, state, outOfRange)))
      return failure();
  return success();
}

static LogicalResult lowerAffine(Operation *root) {
  MLIRContext *context = root->getContext();
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_nonnull<affine::AffineDialect>(op->getDialect()))
      return WalkResult::advance();
    ops.push_back(op);
    return WalkResult::skip();
  });
  RewritePatternSet patterns(context);
  populateAffineToStdConversionPatterns(patterns);
  affine::populateAffineExpandIndexOpsPatterns(patterns);
  ConversionTarget target(*context);
  target.addIllegalDialect<affine::AffineDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(ops, target, std::move(patterns));
}

namespace {
struct ConvertUpstreamToKernel
    : autodiff::impl::ConvertUpstreamToKernelPassBase<ConvertUpstreamToKernel> {
  using Base::Base;

  void runOnOperation() override {
    Operation *root = getOperation();
    ConversionState state(root, keptContractions);
    state.isPortable = portable;
    root->walk([&](Operation *op) { expand(op, portable); });
    if ((inlinesConstants && failed(inlineConstants(root, state))) ||
        (!portable && failed(lowerAffine(root))) ||
        failed(convertOp(root, state, OutOfRange::Fails)))
      return signalPassFailure();
    eraseDeadOps(root);
  }
};
} // namespace
