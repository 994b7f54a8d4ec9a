//===- ScalarizeLoops.cpp - Tiny tensors of loops as scalars --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TinyMatrices.h"
#include "Unrolling.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SCALARIZELOOPSPASS
#include "autodiff/Kernel/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

/// No axis of a tiny tensor is longer than a vector of `f64` on most
/// processors.
static constexpr int64_t kMaxTinyExtent = 4;
/// These bound the growth of the code, in ops.
static constexpr int64_t kMaxNestOps = 512, kMaxLoopOps = 16384;
/// Roughly what an entry of a tiny factorization or solve takes.
static constexpr int64_t kOpsPerEntry = 8;

/// Whether `nest` evaluates a function such as `exp` often enough that it
/// should do so on a vector.
static bool needsVectors(NestOp nest) {
  auto isCostly = [](Operation &op) {
    return isa<math::MathDialect>(op.getDialect()) &&
           !isa<math::AbsFOp, math::CopySignOp, math::FmaOp, math::SqrtOp>(op);
  };
  return estimateVolume(nest.getStaticExtents()) >= kMaxTinyExtent &&
         llvm::any_of(*nest.getBody(), isCostly);
}

/// The number of ops that unrolling `nest` gives, if that is worthwhile.
static std::optional<int64_t> countUnrolledOps(NestOp nest, int64_t maxExtent) {
  ArrayRef<int64_t> extents = nest.getStaticExtents();
  int64_t points = getStaticVolume(extents).value_or(0);
  if (points <= 0 || points > kMaxNestOps ||
      llvm::any_of(extents, [&](int64_t n) { return n > maxExtent; }) ||
      !isLeaf(nest) || !canUnroll(nest) || needsVectors(nest))
    return std::nullopt;
  int64_t count = points * int64_t(countOps(nest) - 1);
  return count <= kMaxNestOps ? std::optional(count) : std::nullopt;
}

/// The innermost loop around `op`, unless `op` is in a nest.
static Operation *findHostLoop(Operation *op) {
  return op->getParentOfType<NestOp>()
             ? nullptr
             : op->getParentOfType<LoopLikeOpInterface>();
}

/// The loops that take a short state apart and put it together again, as the
/// right-hand side of an ODE does. Their nests are small and differ in shape,
/// so each vector would wait for the pieces that other nests have stored. If
/// many nests need vectors, the scalars would be taken apart in turn.
static DenseSet<Operation *> findPiecemealLoops(Operation *root) {
  constexpr double kNestsPerVector = 8;
  struct Census {
    DenseSet<ArrayRef<int64_t>> shapes;
    double numNests = 0, numPoints = 0, numVectors = 0;
    bool assemblesScalars = false;
  };
  DenseMap<Operation *, Census> loops;
  root->walk([&](Operation *op) {
    if (auto nest = dyn_cast<NestOp>(op); nest && nest.getNumLoops()) {
      Census &census = loops[findHostLoop(op)];
      census.shapes.insert(nest.getStaticExtents());
      census.numNests += 1;
      census.numVectors += needsVectors(nest);
      census.numPoints += estimateVolume(nest.getStaticExtents());
    } else if (isa<tensor::FromElementsOp, tensor::InsertOp>(op)) {
      Type type = op->getResult(0).getType();
      loops[findHostLoop(op)].assemblesScalars |=
          fitsRegisters(type, CostModel::maxShortExtent) &&
          !fitsRegisters(type, kMaxTinyExtent);
    }
  });
  DenseSet<Operation *> found;
  for (auto &[loop, census] : loops)
    if (loop && (census.shapes.size() > 1 || census.assemblesScalars) &&
        census.numVectors * kNestsPerVector <= census.numNests &&
        census.numPoints <= CostModel::maxShortExtent * census.numNests)
      found.insert(loop);
  return found;
}

/// Makes `ops`, which are loops and branches, pass tiny tensors as scalars.
static LogicalResult passElements(Operation *root,
                                  const DenseSet<Operation *> &ops,
                                  int64_t maxExtent) {
  TypeConverter converter;
  converter.addConversion([=](Type type, SmallVectorImpl<Type> &types) {
    if (fitsRegisters(type, maxExtent))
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

/// Scalarizes the tensors with no axis longer than `maxExtent`, in the loops
/// that pass `filter`.
static LogicalResult scalarize(Operation *root, int64_t maxExtent,
                               function_ref<bool(Operation *)> filter) {
  DenseMap<Operation *, int64_t> sizes;
  root->walk([&](NestOp nest) {
    if (Operation *loop = findHostLoop(nest))
      if (std::optional<int64_t> count = countUnrolledOps(nest, maxExtent))
        sizes[loop] += *count;
  });
  root->walk([&](tensor::InsertOp insert) {
    if (Operation *loop = findHostLoop(insert);
        loop && fitsRegisters(insert.getType(), maxExtent))
      ++sizes[loop];
  });
  root->walk([&](LibraryOp call) {
    if (Operation *loop = findHostLoop(call);
        loop && isTinyFactorization(call, kMaxTinyExtent))
      sizes[loop] +=
          kOpsPerEntry * cast<ShapedType>(call.getType(0)).getNumElements();
  });
  auto isChosen = [&](Operation *loop) {
    return sizes.contains(loop) && sizes[loop] <= kMaxLoopOps && filter(loop);
  };
  DenseSet<Operation *> carriers;
  SmallVector<Operation *> members;
  root->walk([&](Operation *op) {
    bool isMember = isChosen(findHostLoop(op));
    if (isChosen(op) || (isMember && isa<scf::IfOp>(op)))
      carriers.insert(op);
    else if (isMember &&
             isa<LibraryOp, NestOp, tensor::InsertOp, kernel::ReshapeOp>(op))
      members.push_back(op);
  });
  if (carriers.empty())
    return success();
  if (failed(passElements(root, carriers, maxExtent)))
    return failure();

  IRRewriter rewriter(root->getContext());
  Unroller unroller(maxExtent);
  for (Operation *op : members) {
    rewriter.setInsertionPoint(op);
    if (auto nest = dyn_cast<NestOp>(op)) {
      if (countUnrolledOps(nest, maxExtent))
        unroller.unroll(nest);
    } else if (auto call = dyn_cast<LibraryOp>(op)) {
      if (isTinyFactorization(call, kMaxTinyExtent))
        inlineFactorization(call);
    } else if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
      rewriter.replaceOp(
          op, unroller.buildUpdate(rewriter, op->getLoc(), insert.getDest(),
                                   insert.getIndices(), insert.getScalar()));
    } else if (auto known =
                   op->getOperand(0).getDefiningOp<tensor::FromElementsOp>();
               known && fitsRegisters(op->getResult(0).getType(), maxExtent)) {
      rewriter.replaceOpWithNewOp<tensor::FromElementsOp>(
          op, op->getResult(0).getType(), known.getElements());
    }
  }
  return success();
}

namespace {
struct ScalarizeLoopsPass
    : autodiff::impl::ScalarizeLoopsPassBase<ScalarizeLoopsPass> {
  void runOnOperation() override {
    Operation *root = getOperation();
    DenseSet<Operation *> piecemeal = findPiecemealLoops(root);
    auto isPiecemeal = [&](Operation *op) { return piecemeal.contains(op); };
    if (failed(scalarize(root, CostModel::maxShortExtent, isPiecemeal)) ||
        failed(scalarize(root, kMaxTinyExtent, [](auto) { return true; })))
      signalPassFailure();
  }
};
} // namespace
