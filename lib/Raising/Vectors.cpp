//===- Vectors.cpp - Vector ops as tensor ops -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Vectors.h"

#include "Steps.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "mlir/Conversion/VectorToSCF/VectorToSCF.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::raising;
using arith::AtomicRMWKind;

Type raising::getRaisedVectorType(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  if (!vector || vector.isScalable() ||
      !vector.getElementType().isIntOrIndexOrFloat())
    return type;
  return RankedTensorType::get(vector.getShape(), vector.getElementType());
}

SmallVector<Value> raising::extractAll(ImplicitLocOpBuilder &b, Value tensor) {
  auto type = cast<ShapedType>(tensor.getType());
  SmallVector<int64_t> strides = computeStrides(type.getShape());
  return llvm::map_to_vector(
      llvm::seq(type.getNumElements()), [&](int64_t i) -> Value {
        auto place =
            llvm::map_to_vector(delinearize(i, strides), [&](int64_t index) {
              return Index(b, index).getValue();
            });
        return tensor::ExtractOp::create(b, tensor, place);
      });
}

Value raising::convertVector(ImplicitLocOpBuilder &b, Value value, Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector::FromElementsOp::create(b, vector, extractAll(b, value));
  return tensor::FromElementsOp::create(
      b, type, vector::ToElementsOp::create(b, value).getResults());
}

Value VectorBuilder::operator()(Value value) {
  if (!value || !isa<VectorType>(value.getType()))
    return value;
  return UnrealizedConversionCastOp::create(
             *this, getRaisedType(value.getType()), value)
      .getResult(0);
}

SmallVector<OpFoldResult> VectorBuilder::getExtents(VectorType type) {
  return getAsIndexOpFoldResult(getContext(), type.getShape());
}

Value VectorBuilder::generate(
    VectorType type,
    function_ref<Value(GenericBuilder &, ValueRange)> getElement) {
  GenericBuilder generic(*this, getExtents(type));
  return generic.buildMap(getElement(generic, generic.getIndices()));
}

//===----------------------------------------------------------------------===//
// Shapes and elements
//===----------------------------------------------------------------------===//

static Value raise(VectorBuilder &b, vector::BroadcastOp op) {
  return b.generate(op.getResultVectorType(), [&](GenericBuilder &generic,
                                                  ValueRange point) {
    auto from = dyn_cast<VectorType>(op.getSourceType());
    if (!from)
      return op.getSource();
    SmallVector<AffineExpr> place;
    for (auto [axis, size] : llvm::enumerate(from.getShape()))
      place.push_back(
          size == 1 ? b.getAffineConstantExpr(0)
                    : b.getAffineDimExpr(point.size() - from.getRank() + axis));
    return generic.read(b(op.getSource()),
                        AffineMap::get(point.size(), 0, place, b.getContext()));
  });
}

static Value raise(VectorBuilder &b, vector::TransposeOp op) {
  Value init = tensor::EmptyOp::create(b, b.getExtents(op.getType()),
                                       op.getType().getElementType());
  return linalg::TransposeOp::create(b, b(op.getVector()), init,
                                     op.getPermutation())
      ->getResult(0);
}

static Value raise(VectorBuilder &b, vector::ShapeCastOp op) {
  return tensor::ReshapeOp::create(
      b, getRaisedType(op.getType()), b(op.getSource()),
      buildShapeTensor(b, b.getExtents(op.getType())));
}

namespace {
/// A slice of a vector, which is whole along the axes that are not narrowed.
struct Part {
  Part(VectorBuilder &b, VectorType whole)
      : offsets(whole.getRank(), b.getIndexAttr(0)), sizes(b.getExtents(whole)),
        strides(whole.getRank(), b.getIndexAttr(1)) {}
  /// The subvector at `position`. A poison index stands for any.
  Part(VectorBuilder &b, VectorType whole, ArrayRef<OpFoldResult> position)
      : Part(b, whole) {
    for (auto [offset, size, index] : llvm::zip(offsets, sizes, position)) {
      offset = Index(b, index).max(0);
      size = b.getIndexAttr(1);
    }
  }

  Value extract(VectorBuilder &b, Value whole, Type type) const {
    if (!isa<VectorType>(type))
      return tensor::ExtractOp::create(
          b, b(whole), getValueOrCreateConstantIndexOp(b, b.getLoc(), offsets));
    return tensor::ExtractSliceOp::create(
        b, cast<RankedTensorType>(getRaisedType(type)), b(whole), offsets,
        sizes, strides);
  }
  Value insert(VectorBuilder &b, Value part, Value whole) const {
    if (!isa<VectorType>(part.getType()))
      return tensor::InsertOp::create(
          b, part, b(whole),
          getValueOrCreateConstantIndexOp(b, b.getLoc(), offsets));
    return tensor::InsertSliceOp::create(b, b(part), b(whole), offsets, sizes,
                                         strides);
  }

  SmallVector<OpFoldResult> offsets, sizes, strides;
};
} // namespace

static Value raise(VectorBuilder &b, vector::ExtractOp op) {
  return Part(b, op.getSourceVectorType(), op.getMixedPosition())
      .extract(b, op.getSource(), op.getType());
}

static Value raise(VectorBuilder &b, vector::InsertOp op) {
  return Part(b, op.getDestVectorType(), op.getMixedPosition())
      .insert(b, op.getValueToStore(), op.getDest());
}

static SmallVector<OpFoldResult> getIndices(VectorBuilder &b, ArrayAttr list) {
  return getAsIndexOpFoldResult(b.getContext(), getI64SubArray(list));
}

static Value raise(VectorBuilder &b, vector::ExtractStridedSliceOp op) {
  Part part(b, op.getSourceVectorType(), getIndices(b, op.getOffsets()));
  part.sizes = b.getExtents(op.getType());
  return part.extract(b, op.getSource(), op.getType());
}

static Value raise(VectorBuilder &b, vector::InsertStridedSliceOp op) {
  Part part(b, op.getDestVectorType(), getIndices(b, op.getOffsets()));
  llvm::copy(b.getExtents(op.getSourceVectorType()),
             part.sizes.end() - op.getSourceVectorType().getRank());
  return part.insert(b, op.getValueToStore(), op.getDest());
}

static Value raise(VectorBuilder &b, vector::FromElementsOp op) {
  return tensor::FromElementsOp::create(b, getRaisedType(op.getType()),
                                        op.getElements());
}

static Value raise(VectorBuilder &b, vector::ShuffleOp op) {
  SmallVector<Value> both = {b(op.getV1()), b(op.getV2())};
  if (op.getV1VectorType().getRank() == 0)
    for (Value &operand : both)
      operand = tensor::FromElementsOp::create(b, extractAll(b, operand));
  Value rows = tensor::ConcatOp::create(b, 0, both);
  SmallVector<int64_t> picked(op.getMask());
  llvm::replace(picked, vector::ShuffleOp::kPoisonIndex, int64_t(0));
  Value picks = arith::ConstantOp::create(b, b.getIndexTensorAttr(picked));
  return b.generate(
      op.getType(), [&](GenericBuilder &generic, ValueRange point) -> Value {
        SmallVector<Value> place(point);
        place[0] = generic.read(picks, generic.getMap({0}));
        return tensor::ExtractOp::create(generic.getDraft(), rows, place);
      });
}

/// The even or the odd elements along the last axis of `whole`.
static Part getAlternate(VectorBuilder &b, VectorType whole, bool isOdd) {
  Part part(b, whole);
  part.offsets.back() = b.getIndexAttr(isOdd);
  part.sizes.back() = b.getIndexAttr(whole.getShape().back() / 2);
  part.strides.back() = b.getIndexAttr(2);
  return part;
}

static Value raise(VectorBuilder &b, vector::InterleaveOp op) {
  VectorType type = op.getType();
  Value result =
      tensor::EmptyOp::create(b, b.getExtents(type), type.getElementType());
  for (bool isOdd : {false, true})
    result =
        getAlternate(b, type, isOdd).insert(b, op->getOperand(isOdd), result);
  return result;
}

static Value raise(VectorBuilder &b, vector::StepOp op) {
  return b.generate(op.getType(), [](GenericBuilder &, ValueRange point) {
    return point[0];
  });
}

static Value buildMask(VectorBuilder &b, VectorType type,
                       ArrayRef<OpFoldResult> sizes) {
  return b.generate(type, [&](GenericBuilder &generic, ValueRange point) {
    ImplicitLocOpBuilder &draft = generic.getDraft();
    Value isSet = Index(draft, sizes[0]).gt(0);
    for (auto [index, size] : llvm::zip(point, sizes))
      isSet = draft.createOrFold<arith::AndIOp>(isSet,
                                                Index(draft, index).lt(size));
    return isSet;
  });
}

static Value raise(VectorBuilder &b, vector::CreateMaskOp op) {
  return buildMask(b, op.getType(), getAsOpFoldResult(op.getOperands()));
}

static Value raise(VectorBuilder &b, vector::ConstantMaskOp op) {
  return buildMask(
      b, op.getType(),
      getAsIndexOpFoldResult(b.getContext(), op.getMaskDimSizes()));
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static Value raise(VectorBuilder &b, vector::FMAOp op) {
  return math::FmaOp::create(b, b(op.getLhs()), b(op.getRhs()), b(op.getAcc()));
}

static AtomicRMWKind getKind(vector::CombiningKind kind, Type element) {
  using enum vector::CombiningKind;
  bool isFloat = isa<FloatType>(element);
  switch (kind) {
  case ADD:
    return isFloat ? AtomicRMWKind::addf : AtomicRMWKind::addi;
  case MUL:
    return isFloat ? AtomicRMWKind::mulf : AtomicRMWKind::muli;
  case MINUI:
    return AtomicRMWKind::minu;
  case MINSI:
    return AtomicRMWKind::mins;
  case MINNUMF:
    return AtomicRMWKind::minnumf;
  case MINIMUMF:
    return AtomicRMWKind::minimumf;
  case MAXUI:
    return AtomicRMWKind::maxu;
  case MAXSI:
    return AtomicRMWKind::maxs;
  case MAXNUMF:
    return AtomicRMWKind::maxnumf;
  case MAXIMUMF:
    return AtomicRMWKind::maximumf;
  case AND:
    return AtomicRMWKind::andi;
  case OR:
    return AtomicRMWKind::ori;
  case XOR:
    return AtomicRMWKind::xori;
  }
  llvm_unreachable("unknown combining kind");
}

/// Combines the products of `factors`, at each point of `extents` where the
/// mask holds, into a result of `type` that starts as `init`. `maps` index the
/// factors and then the result.
static Value reduce(VectorBuilder &b, ArrayRef<OpFoldResult> extents,
                    ValueRange factors, ArrayRef<AffineMap> maps, Value init,
                    Type type, vector::CombiningKind combining) {
  Type element = getElementTypeOrSelf(type);
  AtomicRMWKind kind = getKind(combining, element);
  Value identity = buildIdentity(b, b.getLoc(), kind, element);
  auto vector = dyn_cast<VectorType>(type);
  init = init ? b(init) : identity;
  if (!isa<TensorType>(init.getType()))
    init = buildSplat(
        b, b.getLoc(),
        vector ? b.getExtents(vector) : SmallVector<OpFoldResult>(), init);

  GenericBuilder generic(b, extents);
  ImplicitLocOpBuilder &draft = generic.getDraft();
  Value term;
  for (auto [factor, map] : llvm::zip(factors, maps)) {
    Value own = convertScalarToDtype(draft, b.getLoc(),
                                     generic.read(b(factor), map), element,
                                     /*isUnsignedCast=*/false);
    term = term ? buildCombine(draft, b.getLoc(),
                               getKind(vector::CombiningKind::MUL, element),
                               term, own)
                : own;
  }
  if (b.mask)
    term = arith::SelectOp::create(draft, generic.read(b.mask), term, identity);
  Value result = generic.build({term, init, maps.back(), kind});
  return vector ? result : tensor::ExtractOp::create(b, result, ValueRange());
}

static Value raise(VectorBuilder &b, vector::MultiDimReductionOp op) {
  VectorType source = op.getSourceVectorType();
  AffineMap all = b.getMultiDimIdentityMap(source.getRank());
  return reduce(b, b.getExtents(source), op.getSource(),
                {all, all.dropResults(llvm::to_vector(op.getReductionDims()))},
                op.getAcc(), op.getType(), op.getKind());
}

static Value raise(VectorBuilder &b, vector::ReductionOp op) {
  VectorType source = op.getSourceVectorType();
  AffineMap all = b.getMultiDimIdentityMap(source.getRank());
  return reduce(b, b.getExtents(source), op.getVector(),
                {all, all.getSubMap({})}, op.getAcc(), op.getType(),
                op.getKind());
}

static Value raise(VectorBuilder &b, vector::ContractionOp op) {
  SmallVector<int64_t> bounds;
  op.getIterationBounds(bounds);
  return reduce(b, getAsIndexOpFoldResult(b.getContext(), bounds),
                {op.getLhs(), op.getRhs()}, op.getIndexingMapsArray(),
                op.getAcc(), op.getType(), op.getKind());
}

static Value raise(VectorBuilder &b, vector::OuterProductOp op) {
  VectorType type = op.getResultVectorType();
  AffineMap all = b.getMultiDimIdentityMap(type.getRank());
  return reduce(
      b, b.getExtents(type), {op.getLhs(), op.getRhs()},
      {all.getMajorSubMap(1), all.getSliceMap(1, type.getRank() - 1), all},
      op.getAcc(), type, op.getKind());
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

/// The results of `op` as tensors and scalars, or nothing if it is not known.
static std::optional<SmallVector<Value>> raiseOp(VectorBuilder &b,
                                                 Operation *op) {
  using Results = std::optional<SmallVector<Value>>;
  if (std::optional<Value> result = raiseVectorAccess(b, op))
    return SmallVector<Value>(op->getNumResults(), *result);
  return TypeSwitch<Operation *, Results>(op)
      .Case<vector::BroadcastOp, vector::ConstantMaskOp, vector::ContractionOp,
            vector::CreateMaskOp, vector::ExtractOp,
            vector::ExtractStridedSliceOp, vector::FMAOp,
            vector::FromElementsOp, vector::InsertOp,
            vector::InsertStridedSliceOp, vector::InterleaveOp,
            vector::MultiDimReductionOp, vector::OuterProductOp,
            vector::ReductionOp, vector::ShapeCastOp, vector::ShuffleOp,
            vector::StepOp, vector::TransposeOp>(
          [&](auto known) { return SmallVector{raise(b, known)}; })
      .Case([&](vector::ToElementsOp known) {
        return extractAll(b, b(known.getSource()));
      })
      .Case([&](vector::DeinterleaveOp known) {
        return llvm::map_to_vector(known.getResults(), [&](OpResult half) {
          return getAlternate(b, known.getSourceVectorType(),
                              half.getResultNumber())
              .extract(b, known.getSource(), half.getType());
        });
      })
      .Case([&](arith::ConstantOp known) -> Results {
        auto elements = dyn_cast<DenseElementsAttr>(known.getValue());
        if (!elements)
          return std::nullopt;
        auto type = cast<ShapedType>(getRaisedType(known.getType()));
        return SmallVector<Value>{
            arith::ConstantOp::create(b, elements.reshape(type))};
      })
      .Case([&](ub::PoisonOp known) {
        return SmallVector<Value>{arith::ConstantOp::create(
            b, b.getZeroAttr(getRaisedType(known.getType())))};
      })
      .Case([&](vector::MaskOp known) -> Results {
        Operation *masked = known.getMaskableOp();
        if (!masked)
          return std::nullopt;
        b.mask = b(known.getMask());
        b.passThru = b(known.getPassthru());
        return raiseOp(b, masked);
      })
      .Default(std::nullopt);
}

/// Whether `op` means the same on tensors as on vectors.
static bool takesTensorsToo(Operation *op) {
  return OpTrait::hasElementwiseMappableTraits(op) ||
         isa<UnrealizedConversionCastOp, func::ReturnOp>(op) ||
         isa_and_present<scf::SCFDialect>(op->getDialect());
}

/// Rewrites the ops that upstream can express by simpler vector ops.
static void expandCompositeOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa<vector::PrintOp, vector::ScanOp>(op))
      ops.push_back(op);
  });
  if (ops.empty())
    return;
  RewritePatternSet patterns(function.getContext());
  vector::populateVectorScanLoweringPatterns(patterns);
  populateVectorToSCFConversionPatterns(patterns);
  std::ignore =
      applyOpPatternsGreedily(ops, std::move(patterns),
                              GreedyRewriteConfig().setStrictness(
                                  GreedyRewriteStrictness::ExistingOps));
}

void raising::raiseVectors(func::FuncOp function, Obstacles &obstacles) {
  auto changes = [](Type type) { return getRaisedVectorType(type) != type; };
  auto isKept = [&](Type type) {
    auto shaped = dyn_cast<ShapedType>(type);
    return shaped && (isa<VectorType>(shaped.getElementType()) ||
                      (isa<VectorType>(type) && !changes(type)));
  };
  expandCompositeOps(function);

  SmallVector<Operation *> ops, kept;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (llvm::any_of(op->getOperandTypes(), changes) ||
        llvm::any_of(op->getResultTypes(), changes))
      ops.push_back(op);
    return isa<vector::MaskOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  if (ops.empty())
    return;

  for (Operation *op : ops) {
    VectorBuilder b(op->getLoc(), op);
    std::optional<SmallVector<Value>> results;
    if (!hasType(op, isKept))
      results = raiseOp(b, op);
    if (!results) {
      if (!takesTensorsToo(op))
        kept.push_back(op);
      continue;
    }
    for (auto [old, result] : llvm::zip_equal(op->getResults(), *results))
      old.replaceAllUsesWith(
          UnrealizedConversionCastOp::create(b, old.getType(), result)
              .getResult(0));
    op->erase();
  }

  // Any other op keeps its vectors, and gets conversions around it.
  SmallVector<std::pair<OpOperand *, Type>> operands;
  SmallVector<std::pair<Value, Type>> results;
  for (Operation *op : kept) {
    obstacles.push_back(
        {op->getLoc(), ("'" + op->getName().getStringRef() +
                        "' has no form on tensors, so it keeps its vectors")
                           .str()});
    for (OpOperand &operand : op->getOpOperands())
      if (changes(operand.get().getType()))
        operands.emplace_back(&operand, operand.get().getType());
    for (Value result : op->getResults())
      if (changes(result.getType()))
        results.emplace_back(result, result.getType());
  }
  retype(function, getRaisedVectorType);
  for (auto [result, type] : results) {
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(result.getUses()));
    ImplicitLocOpBuilder b(result.getLoc(), result.getContext());
    b.setInsertionPointAfterValue(result);
    result.setType(type);
    Value tensor = convertVector(b, result, getRaisedType(type));
    for (OpOperand *use : uses)
      use->set(tensor);
  }
  for (auto [operand, type] : operands) {
    ImplicitLocOpBuilder b(operand->getOwner()->getLoc(), operand->getOwner());
    operand->set(convertVector(b, operand->get(), type));
  }
}
