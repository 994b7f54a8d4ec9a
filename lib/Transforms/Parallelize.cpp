//===- Parallelize.cpp - From scf.for back to scf.forall ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Channels.h"
#include "autodiff/Analysis/Dependences.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Indexing.h"
#include "autodiff/Support/Structured.h"
#include "autodiff/Transforms/Passes.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_PARALLELIZEPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

/// How much `index` grows when the induction variable of `loop` grows by 1. It
/// must be affine in that, and otherwise depend only on values outside the
/// loop.
static std::optional<int64_t> getSlope(OpFoldResult index, scf::ForOp loop) {
  auto value = dyn_cast<Value>(index);
  if (!value || loop.isDefinedOutsideOfLoop(value) ||
      getConstantIntValue(value))
    return 0;
  if (value == loop.getInductionVar())
    return 1;
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<affine::AffineApplyOp, arith::AddIOp, arith::MulIOp,
                       arith::SubIOp>(op))
    return std::nullopt;
  // With a variable for the loop, the slope is a difference of two expressions.
  MLIRContext *context = loop.getContext();
  SmallVector<AffineExpr> operands;
  for (auto [position, operand] : llvm::enumerate(op->getOperands())) {
    std::optional<int64_t> slope = getSlope(operand, loop),
                           number = getConstantIntValue(operand);
    if (!slope)
      return std::nullopt;
    operands.push_back(number ? getAffineConstantExpr(*number, context)
                              : getAffineDimExpr(0, context) * *slope +
                                    getAffineSymbolExpr(position, context));
  }
  AffineExpr expr;
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    expr = apply.getMap().getResult(0).replaceDimsAndSymbols(
        operands, ArrayRef(operands).drop_front(apply.getMap().getNumDims()));
  else if (isa<arith::MulIOp>(op))
    expr = operands[0] * operands[1];
  else
    expr = isa<arith::AddIOp>(op) ? operands[0] + operands[1]
                                  : operands[0] - operands[1];
  if (!expr.isPureAffine())
    return std::nullopt;
  AffineExpr next = expr.replaceDims(getAffineDimExpr(0, context) + 1);
  auto slope = dyn_cast<AffineConstantExpr>(
      simplifyAffineExpr(next - expr, 1, operands.size()));
  return slope ? std::optional(slope.getValue()) : std::nullopt;
}

/// An upper bound of the size of a tile.
static int64_t getMostSize(OpFoldResult size) {
  if (std::optional<int64_t> number = getConstantIntValue(size))
    return *number;
  int64_t most = INT64_MAX;
  Operation *op = cast<Value>(size).getDefiningOp();
  if (auto least = dyn_cast_or_null<affine::AffineMinOp>(op))
    for (AffineExpr expr : least.getMap().getResults())
      if (auto number = dyn_cast<AffineConstantExpr>(expr))
        most = std::min(most, number.getValue());
  if (isa_and_present<arith::MinSIOp>(op))
    most = std::min(getMostSize(op->getOperand(0)),
                    getMostSize(op->getOperand(1)));
  return most;
}

static MutableOperandRange getIndices(Operation *op) {
  auto read = dyn_cast<tensor::ExtractOp>(op);
  return read ? read.getIndicesMutable()
              : cast<tensor::InsertOp>(op).getIndicesMutable();
}

//===----------------------------------------------------------------------===//
// Carried values
//===----------------------------------------------------------------------===//

static bool isAdd(Operation *op) {
  return isa<AddOp, arith::AddFOp, complex::AddOp>(op);
}

namespace {
/// The versions of one value that a loop carries, and the ops that use them.
class Chain {
public:
  Chain(scf::ForOp loop, unsigned position) : loop(loop), position(position) {}

  /// Whether the iterations can use the value at once.
  bool isParallel(bool takesSums);

  /// The tensor that the `scf.forall` shares in place of the value.
  Value buildSharedOutput(ImplicitLocOpBuilder &b);
  /// Gives the body its own version of the value, and yields that to `forall`.
  void rewrite(ImplicitLocOpBuilder &b, scf::ForallOp forall);
  /// What replaces the loop's result.
  Value buildResult(ImplicitLocOpBuilder &b, Value shared);

private:
  bool collect();
  bool findBand();
  bool isSum();
  bool findWindow();
  Value addWindows(ImplicitLocOpBuilder &b, Value stack);
  void narrowToBand(ImplicitLocOpBuilder &b, Type type);

  scf::ForOp loop;
  unsigned position;
  SetVector<Value> versions;
  SmallVector<Operation *> reads, writes, adds;
  /// The axis along which each iteration has its own band, if there is one.
  std::optional<unsigned> axis;
  Span band;
  /// For a sum, the band is a window that may overlap those of other
  /// iterations. The window and each access start at these distances from the
  /// band's offset.
  int64_t windowStart = 0;
  DenseMap<Operation *, int64_t> shifts;
  /// Whether the iterations' versions are stacked, instead of being disjoint.
  bool isStacked = false;
};
} // namespace

bool Chain::collect() {
  Value first = loop.getRegionIterArg(position);
  versions.insert(first);
  SmallVector<Channel> channels;
  for (size_t next = 0; next < versions.size(); ++next) {
    for (OpOperand &use : versions[next].getUses()) {
      Operation *user = use.getOwner(),
                *holder = isa<scf::YieldOp>(user) ? user->getParentOp() : user;
      if (isa<tensor::ExtractOp, tensor::ExtractSliceOp>(user)) {
        reads.push_back(user);
      } else if (isAdd(user) ||
                 (isa<tensor::InsertOp, tensor::InsertSliceOp>(user) &&
                  use.getOperandNumber() == 1)) {
        (isAdd(user) ? adds : writes).push_back(user);
        if (!versions.insert(user->getResult(0)))
          return false;
      } else if (holder == loop) {
        if (use.getOperandNumber() != position)
          return false;
      } else if (isa<scf::ForOp, scf::IfOp>(holder)) {
        for (const Channel &channel : getChannels(holder))
          if (llvm::is_contained(channel.inputs, &use))
            versions.insert_range(channels.emplace_back(channel).values);
      } else {
        return false;
      }
    }
  }
  auto isVersion = [&](OpOperand *use) {
    return versions.contains(use->get());
  };
  return versions.contains(loop.getYieldedValues()[position]) &&
         llvm::all_of(
             versions,
             [&](Value own) { return own.getType() == first.getType(); }) &&
         llvm::all_of(channels, [&](const Channel &channel) {
           return llvm::all_of(channel.inputs, isVersion);
         });
}

bool Chain::findBand() {
  // If only branches access the band, it may be out of range.
  auto isConditional = [&](Operation *op) {
    auto branch = op->getParentOfType<scf::IfOp>();
    return branch && loop->isAncestor(branch);
  };
  if (!adds.empty() || llvm::all_of(writes, isConditional))
    return false;
  for (auto [number, span] : llvm::enumerate(getSpans(writes.front()))) {
    auto isInBand = [&, own = span, at = number](Operation *op) {
      return getSpans(op)[at] == own;
    };
    // The band's bounds must be at hand before the first access.
    auto size = dyn_cast<Value>(span.size);
    Operation *sizing = size ? size.getDefiningOp() : nullptr;
    bool hasBounds =
        !sizing || llvm::all_of(sizing->getOperands(), [&](Value x) {
          return getSlope(x, loop).has_value();
        });
    if (hasBounds && isOneInteger(span.stride) &&
        std::abs(getSlope(span.offset, loop).value_or(0)) >=
            std::max<int64_t>(getMostSize(span.size), 1) &&
        llvm::all_of(reads, isInBand) && llvm::all_of(writes, isInBand)) {
      axis = number;
      band = span;
      return true;
    }
  }
  return false;
}

/// Whether the iterations only add to the value.
bool Chain::isSum() {
  DenseSet<Operation *> updated;
  auto isUpdate = [&](Operation *read) {
    if (!read->hasOneUse() || !isAdd(*read->user_begin()) ||
        !read->user_begin()->hasOneUse())
      return false;
    Operation *write = *read->user_begin()->user_begin();
    return llvm::is_contained(writes, write) && updated.insert(write).second &&
           write->getOperand(1) == read->getOperand(0) &&
           getSpans(write) == getSpans(read);
  };
  return isa<FloatType, ComplexType>(getElementTypeOrSelf(versions[0])) &&
         !isSparse(versions[0]) && reads.size() == writes.size() &&
         llvm::all_of(reads, isUpdate);
}

/// Splits `index` into a value, which may be null, and a constant.
static std::pair<Value, int64_t> splitShift(OpFoldResult index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return {nullptr, *number};
  Operation *op = cast<Value>(index).getDefiningOp();
  std::optional<int64_t> shift;
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    shift = getConstantIntValue(op->getOperand(1));
  if (!shift)
    return {cast<Value>(index), 0};
  auto [base, earlier] = splitShift(op->getOperand(0));
  return {base, earlier + (isa<arith::AddIOp>(op) ? *shift : -*shift)};
}

/// A sum gets a copy for each iteration. That costs no more than the iteration
/// does if the elements that it updates stay in place, or if the copy can be
/// narrowed to a window that moves with them.
bool Chain::findWindow() {
  auto moves = [&](Operation *write) {
    return Producers(*loop.getBody(), write->getOperands().drop_front(2))
               .values.contains(loop.getInductionVar()) ||
           llvm::any_of(getSpans(write), [&](Span span) {
             return getSlope(span.offset, loop).value_or(0) != 0;
           });
  };
  if (llvm::none_of(writes, moves))
    return true;
  if (!adds.empty())
    return false;
  for (auto [number, first] : llvm::enumerate(getSpans(writes.front()))) {
    auto [base, origin] = splitShift(first.offset);
    int64_t begin = origin, end = origin;
    auto widen = [&, own = base, at = number](Operation *op) {
      Span span = getSpans(op)[at];
      auto [other, shift] = splitShift(span.offset);
      int64_t size = getMostSize(span.size);
      if (other != own || size == INT64_MAX || !isOneInteger(span.stride))
        return false;
      shifts[op] = shift;
      begin = std::min(begin, shift);
      end = std::max(end, shift + size);
      return true;
    };
    if (!base || getSlope(base, loop).value_or(0) == 0 ||
        !llvm::all_of(llvm::concat<Operation *>(reads, writes), widen))
      continue;
    axis = number;
    windowStart = begin;
    band = {base, Builder(loop).getIndexAttr(end - begin), first.stride};
    return true;
  }
  return false;
}

bool Chain::isParallel(bool takesSums) {
  if (!collect())
    return false;
  isStacked = !findBand();
  return !isStacked || (takesSums && isSum() && findWindow());
}

static SmallVector<OpFoldResult> getSizes(ImplicitLocOpBuilder &b,
                                          Value value) {
  if (!isa<TensorType>(value.getType()))
    return {};
  return tensor::getMixedSizes(b, b.getLoc(), value);
}

Value Chain::buildSharedOutput(ImplicitLocOpBuilder &b) {
  Value init = loop.getInits()[position];
  if (!isStacked)
    return init;
  SmallVector<OpFoldResult> shape = getSizes(b, init);
  if (axis)
    shape[*axis] = band.size;
  shape.insert(shape.begin(), Index(b, loop.getUpperBound()).max(0));
  return tensor::EmptyOp::create(b, shape, getElementTypeOrSelf(init));
}

void Chain::narrowToBand(ImplicitLocOpBuilder &b, Type type) {
  for (Value version : versions)
    version.setType(type);
  for (Operation *op : llvm::concat<Operation *>(reads, writes)) {
    Value start = Index(b, shifts.lookup(op) - windowStart).getValue();
    if (auto slice = dyn_cast<OffsetSizeAndStrideOpInterface>(op))
      op->setOperand(slice.getIndexOfDynamicOffset(*axis), start);
    else
      getIndices(op)[*axis].set(start);
  }
}

/// Computes `index`, a function of the induction variable of `loop`, for the
/// iteration `trip`.
static OpFoldResult cloneIndex(OpBuilder &b, OpFoldResult index,
                               scf::ForOp loop, Value trip) {
  auto value = dyn_cast<Value>(index);
  if (!value || loop.isDefinedOutsideOfLoop(value))
    return index;
  if (value == loop.getInductionVar())
    return trip;
  IRMapping mapping;
  for (Value operand : value.getDefiningOp()->getOperands())
    mapping.map(operand, cast<Value>(cloneIndex(b, operand, loop, trip)));
  return b.clone(*value.getDefiningOp(), mapping)->getResult(0);
}

void Chain::rewrite(ImplicitLocOpBuilder &b, scf::ForallOp forall) {
  Value init = loop.getInits()[position], trip = forall.getInductionVar(0),
        shared = forall.getRegionIterArgs()[position], own;
  SmallVector<OpFoldResult> sizes = getSizes(b, init);
  if (axis)
    sizes[*axis] = cloneIndex(b, band.size, loop, trip);
  if (isStacked) {
    own = buildScalarZero(b, b.getLoc(), getElementTypeOrSelf(init));
    if (isa<TensorType>(init.getType()))
      own = buildSplat(b, b.getLoc(), sizes, own);
    if (!axis && own.getType() != init.getType())
      own = tensor::CastOp::create(b, init.getType(), own);
    sizes.insert(sizes.begin(), b.getIndexAttr(1));
  }
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0)),
      strides(sizes.size(), b.getIndexAttr(1));
  if (isStacked) {
    offsets.front() = trip;
  } else {
    offsets[*axis] = cloneIndex(b, band.offset, loop, trip);
    own = tensor::ExtractSliceOp::create(b, shared, offsets, sizes, strides);
  }
  if (axis)
    narrowToBand(b, own.getType());
  Value(versions[0]).replaceAllUsesWith(own);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(loop.getBody()->getTerminator());
  Value last = loop.getYieldedValues()[position];
  if (!isa<TensorType>(last.getType()))
    last = tensor::FromElementsOp::create(b, last);
  b.setInsertionPointToEnd(forall.getTerminator().getBody());
  tensor::ParallelInsertSliceOp::create(b, last, shared, offsets, sizes,
                                        strides);
}

/// Adds the windows in `stack` to the initial value, one after another. A
/// window may stick out, where a tile is short or a branch guards an access.
Value Chain::addWindows(ImplicitLocOpBuilder &b, Value stack) {
  Value init = loop.getInits()[position];
  SmallVector<OpFoldResult> sizes = getSizes(b, init);
  auto addWindow = [&](OpBuilder &, Location, Value trip, ValueRange sum) {
    Index start =
        Index(b, cloneIndex(b, band.offset, loop, trip)) + windowStart;
    Index begin = start.max(0).min(sizes[*axis]);
    Index length = (start + band.size).min(sizes[*axis]).max(begin) - begin;
    SmallVector<OpFoldResult> offsets(sizes.size() + 1, b.getIndexAttr(0)),
        extents = {b.getIndexAttr(1)}, strides(offsets.size(), extents[0]);
    llvm::append_range(extents, sizes);
    extents[*axis + 1] = length;
    offsets[*axis + 1] = begin;
    auto inSum = [](ArrayRef<OpFoldResult> list) { return list.drop_front(); };
    auto old = tensor::ExtractSliceOp::create(b, sum[0], inSum(offsets),
                                              inSum(extents), inSum(strides));
    offsets[0] = trip;
    offsets[*axis + 1] = (begin - start).max(0).min(band.size);
    Value term = tensor::ExtractSliceOp::create(b, old.getType(), stack,
                                                offsets, extents, strides);
    Value next = tensor::InsertSliceOp::create(
        b, AddOp::create(b, old, term), sum[0], old.getMixedOffsets(),
        old.getMixedSizes(), old.getMixedStrides());
    scf::YieldOp::create(b, next);
  };
  return scf::ForOp::create(b, loop.getLowerBound(), loop.getUpperBound(),
                            loop.getStep(), init, addWindow)
      .getResult(0);
}

Value Chain::buildResult(ImplicitLocOpBuilder &b, Value shared) {
  if (axis)
    return isStacked ? addWindows(b, shared) : shared;
  Value init = loop.getInits()[position];
  Value sum = ReduceSumOp::create(b, shared, ArrayRef<int64_t>{0});
  if (isa<TensorType>(init.getType()))
    return b.createOrFold<tensor::CastOp>(init.getType(),
                                          AddOp::create(b, init, sum));
  return buildCombine(b, b.getLoc(), arith::AtomicRMWKind::addf, init,
                      tensor::ExtractOp::create(b, sum, ValueRange()));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

static void parallelize(scf::ForOp loop, bool takesSums) {
  SmallVector<Chain, 0> chains;
  for (unsigned position : llvm::seq(loop.getNumResults()))
    if (!chains.emplace_back(loop, position).isParallel(takesSums))
      return;
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  auto outputs = llvm::map_to_vector(
      chains, [&](Chain &chain) { return chain.buildSharedOutput(b); });
  auto forall = scf::ForallOp::create(
      b, ArrayRef(getAsOpFoldResult(loop.getUpperBound())), outputs,
      std::nullopt);
  b.setInsertionPoint(forall.getTerminator());
  for (Chain &chain : chains)
    chain.rewrite(b, forall);
  b.setInsertionPoint(loop);
  for (auto [chain, old, shared] :
       llvm::zip_equal(chains, loop.getResults(), forall.getResults()))
    old.replaceAllUsesWith(chain.buildResult(b, shared));

  loop.getInductionVar().replaceAllUsesWith(forall.getInductionVar(0));
  loop.getBody()->getTerminator()->erase();
  forall.getBody()->getOperations().splice(
      forall.getTerminator()->getIterator(), loop.getBody()->getOperations());
  loop.erase();
}

namespace {
struct ParallelizePass : autodiff::impl::ParallelizePassBase<ParallelizePass> {
  using Base::Base;

  void runOnOperation() override {
    // An outer loop comes first, and leaves its band to the inner one.
    SmallVector<scf::ForOp> loops;
    getOperation()->walk<WalkOrder::PreOrder>([&](scf::ForOp loop) {
      if (loop->removeAttr(kParallelAttrName) &&
          isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()) &&
          loop.getInductionVar().getType().isIndex())
        loops.push_back(loop);
    });
    for (scf::ForOp loop : loops)
      parallelize(loop, sums);
  }
};
} // namespace
