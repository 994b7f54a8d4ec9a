//===- ScalarizeLoops.cpp - Tiny tensors of loops as scalars --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SCALARIZELOOPSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// A tiny tensor fits the registers, and no axis of it is longer than a vector
/// of `f64` on most processors.
static constexpr int64_t kMaxTinyExtent = 4, kMaxTinyElements = 16;
/// These bound the growth of the code, in ops.
static constexpr int64_t kMaxNestOps = 512, kMaxLoopOps = 4096;

static bool areTiny(ArrayRef<int64_t> extents, int64_t maxVolume) {
  return extents.size() <= size_t(kMaxTinyElements) &&
         llvm::all_of(extents,
                      [](int64_t n) { return n > 0 && n <= kMaxTinyExtent; }) &&
         computeProduct(extents) <= maxVolume;
}

static bool isTinyTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && !tensor.getEncoding() &&
         tensor.getElementType().isIntOrFloat() &&
         areTiny(tensor.getShape(), kMaxTinyElements);
}

static SmallVector<Value> buildPoint(OpBuilder &builder, Location loc,
                                     ArrayRef<int64_t> shape,
                                     int64_t position) {
  return llvm::map_to_vector(delinearize(position, computeStrides(shape)),
                             [&](int64_t index) -> Value {
                               return arith::ConstantIndexOp::create(
                                   builder, loc, index);
                             });
}

static SmallVector<Value> buildElements(OpBuilder &builder, Location loc,
                                        Value tensor) {
  if (auto known = tensor.getDefiningOp<tensor::FromElementsOp>())
    return known.getElements();
  auto type = cast<RankedTensorType>(tensor.getType());
  if (tensor.getDefiningOp<tensor::EmptyOp>())
    return SmallVector<Value>(
        type.getNumElements(),
        arith::ConstantOp::create(builder, loc,
                                  builder.getZeroAttr(type.getElementType())));
  return llvm::map_to_vector(
      llvm::seq(type.getNumElements()), [&](int64_t position) {
        return builder.createOrFold<tensor::ExtractOp>(
            loc, tensor, buildPoint(builder, loc, type.getShape(), position));
      });
}

/// The row-major position of constant `indices` in a tiny tensor.
static std::optional<int64_t> findPosition(Value tensor, ValueRange indices) {
  std::optional<SmallVector<int64_t>> known =
      getConstantIntValues(getAsOpFoldResult(indices));
  if (!known || !isTinyTensor(tensor.getType()))
    return std::nullopt;
  ArrayRef<int64_t> shape = cast<RankedTensorType>(tensor.getType()).getShape();
  // Code that never runs may be out of range.
  if (!llvm::equal(*known, shape, [](int64_t index, int64_t extent) {
        return index >= 0 && index < extent;
      }))
    return std::nullopt;
  return linearize(*known, computeStrides(shape));
}

static Value buildUpdate(OpBuilder &builder, Location loc, Value tensor,
                         ValueRange indices, Value element) {
  std::optional<int64_t> position = findPosition(tensor, indices);
  if (!position)
    return tensor::InsertOp::create(builder, loc, element, tensor, indices);
  SmallVector<Value> elements = buildElements(builder, loc, tensor);
  elements[*position] = element;
  return tensor::FromElementsOp::create(builder, loc, tensor.getType(),
                                        elements);
}

/// The number of ops that unrolling `nest` gives, if that is worthwhile.
static std::optional<int64_t> countUnrolledOps(NestOp nest) {
  if (!areTiny(nest.getStaticExtents(), kMaxNestOps))
    return std::nullopt;
  int64_t points = computeProduct(nest.getStaticExtents()), count = 0;
  for (Operation &op : *nest.getBody()) {
    bool isCostly =
        isa<math::MathDialect>(op.getDialect()) &&
        !isa<math::AbsFOp, math::CopySignOp, math::FmaOp, math::SqrtOp>(op);
    bool readsDestination =
        !isa<StoreOp>(op) &&
        llvm::any_of(op.getOperandTypes(), llvm::IsaPred<MemRefType>);
    if (op.getNumRegions() || readsDestination ||
        !(isa<StoreOp>(op) || isMemoryEffectFree(&op)) ||
        (isCostly && points >= kMaxTinyExtent))
      return std::nullopt;
    count += points;
  }
  return count <= kMaxNestOps ? std::optional(count) : std::nullopt;
}

static void unroll(NestOp nest) {
  OpBuilder builder(nest);
  SmallVector<Value> results(nest.getInits());
  for (int64_t position : llvm::seq(computeProduct(nest.getStaticExtents()))) {
    IRMapping mapping;
    mapping.map(
        nest.getInductionVars(),
        buildPoint(builder, nest.getLoc(), nest.getStaticExtents(), position));
    for (Operation &op : *nest.getBody()) {
      auto store = dyn_cast<StoreOp>(op);
      if (!store) {
        Operation *copy = builder.clone(op, mapping);
        if (SmallVector<Value> folded;
            succeeded(builder.tryFold(copy, folded)) && !folded.empty()) {
          mapping.map(op.getResults(), folded);
          copy->erase();
        }
        continue;
      }
      Location loc = store.getLoc();
      Value &tensor =
          results[cast<BlockArgument>(store.getDest()).getArgNumber() -
                  nest.getNumLoops()];
      auto indices = llvm::map_to_vector(store.getIndices(), [&](Value i) {
        return mapping.lookupOrDefault(i);
      });
      Value element = mapping.lookupOrDefault(store.getValue());
      if (store.getKind() != arith::AtomicRMWKind::assign)
        element = buildCombine(
            builder, loc, store.getKind(),
            builder.createOrFold<tensor::ExtractOp>(loc, tensor, indices),
            element);
      tensor = buildUpdate(builder, loc, tensor, indices, element);
    }
  }
  nest.replaceAllUsesWith(results);
  nest.erase();
}

/// The innermost loop around `op`, unless `op` is in a nest.
static Operation *findHostLoop(Operation *op) {
  return op->getParentOfType<NestOp>()
             ? nullptr
             : op->getParentOfType<LoopLikeOpInterface>();
}

/// Makes `ops`, which are loops and branches, pass tiny tensors as scalars.
static LogicalResult passElements(Operation *root,
                                  const DenseSet<Operation *> &ops) {
  TypeConverter converter;
  converter.addConversion([](Type type, SmallVectorImpl<Type> &types) {
    if (isTinyTensor(type))
      types.append(cast<ShapedType>(type).getNumElements(),
                   getElementTypeOrSelf(type));
    else
      types.push_back(type);
    return success();
  });
  converter.addSourceMaterialization([](OpBuilder &builder, Type type,
                                        ValueRange elements,
                                        Location loc) -> Value {
    return tensor::FromElementsOp::create(builder, loc, type, elements);
  });
  converter.addTargetMaterialization(
      [](OpBuilder &builder, TypeRange, ValueRange tensors, Location loc) {
        return buildElements(builder, loc, tensors.front());
      });
  ConversionTarget target(*root->getContext());
  // A converted op is a new one, so this lists those that stay.
  DenseSet<Operation *> others;
  root->walk([&](Operation *op) {
    if (op->getNumRegions() && !ops.contains(op))
      others.insert(op);
  });
  target.markUnknownOpDynamicallyLegal([&](Operation *op) {
    Operation *owner =
        isa<scf::YieldOp, scf::ConditionOp>(op) ? op->getParentOp() : op;
    return !isa<scf::ForOp, scf::WhileOp, scf::IfOp>(owner) ||
           others.contains(owner) || converter.isLegal(op);
  });
  RewritePatternSet patterns(root->getContext());
  scf::populateSCFStructuralTypeConversions(converter, patterns);
  return applyPartialConversion(root, target, std::move(patterns));
}

namespace {
struct ScalarizeLoopsPass
    : autodiff::impl::ScalarizeLoopsPassBase<ScalarizeLoopsPass> {
  void runOnOperation() override;
};
} // namespace

void ScalarizeLoopsPass::runOnOperation() {
  DenseMap<Operation *, int64_t> sizes;
  getOperation()->walk([&](NestOp nest) {
    if (Operation *loop = findHostLoop(nest))
      if (std::optional<int64_t> count = countUnrolledOps(nest))
        sizes[loop] += *count;
  });
  auto isChosen = [&](Operation *loop) {
    return sizes.contains(loop) && sizes[loop] <= kMaxLoopOps;
  };
  DenseSet<Operation *> carriers;
  SmallVector<Operation *> members;
  getOperation()->walk([&](Operation *op) {
    bool isMember = isChosen(findHostLoop(op));
    if (isChosen(op) || (isMember && isa<scf::IfOp>(op)))
      carriers.insert(op);
    else if (isMember && isa<NestOp, tensor::InsertOp, kernel::ReshapeOp>(op))
      members.push_back(op);
  });
  if (carriers.empty())
    return markAllAnalysesPreserved();
  if (failed(passElements(getOperation(), carriers)))
    return signalPassFailure();

  IRRewriter rewriter(&getContext());
  for (Operation *op : members) {
    rewriter.setInsertionPoint(op);
    if (auto nest = dyn_cast<NestOp>(op)) {
      if (countUnrolledOps(nest))
        unroll(nest);
    } else if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
      rewriter.replaceOp(op,
                         buildUpdate(rewriter, op->getLoc(), insert.getDest(),
                                     insert.getIndices(), insert.getScalar()));
    } else if (auto known =
                   op->getOperand(0).getDefiningOp<tensor::FromElementsOp>();
               known && isTinyTensor(op->getResult(0).getType())) {
      rewriter.replaceOpWithNewOp<tensor::FromElementsOp>(
          op, op->getResult(0).getType(), known.getElements());
    }
  }
}
