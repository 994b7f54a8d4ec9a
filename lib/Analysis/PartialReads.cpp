//===- PartialReads.cpp - Recognizing views and partial reads -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/PartialReads.h"

#include "autodiff/Analysis/Channels.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::autodiff;

static bool isDenseOrSequence(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? !tensor.getEncoding() : isa<SequenceType>(type);
}

namespace {
/// A number of elements: a known factor, times some unknown extents.
struct Volume {
  explicit Volume(Value value) {
    for (int64_t extent : getShape(value)) {
      if (ShapedType::isDynamic(extent))
        ++numUnknowns;
      else
        factor *= double(extent);
    }
  }

  double factor = 1;
  unsigned numUnknowns = 0;
};
} // namespace

bool autodiff::isLarge(Value value) {
  constexpr double kMostSmallElements = 64;
  if (!isDenseOrSequence(value.getType()))
    return false;
  Volume volume(value);
  return isa<SequenceType>(value.getType()) || volume.numUnknowns != 0 ||
         volume.factor > kMostSmallElements;
}

bool autodiff::isViewOp(Operation *op) {
  return isa_and_present<
             BroadcastToOp, ExpandDimsOp, ExpectShapeOp, ReshapeOp, ReverseOp,
             RollOp, SeqSliceOp, SeqToTensorOp, SliceOp, SqueezeOp,
             TensorToSeqOp, TileOp, TransposeOp, linalg::BroadcastOp,
             linalg::TransposeOp, tensor::CastOp, tensor::CollapseShapeOp,
             tensor::ExpandShapeOp, tensor::ExtractSliceOp, tensor::ReshapeOp>(
             op) &&
         isDenseOrSequence(op->getOperand(0).getType()) &&
         isDenseOrSequence(op->getResult(0).getType());
}

bool autodiff::isShapeQuery(Operation *op) {
  return isa<SeqLenOp, ShapeOfOp, tensor::DimOp>(op);
}

/// Whether `index` is computed, in at most `depth` steps, from an induction
/// variable or a loop-carried scalar.
static bool variesWithLoop(Value index, unsigned depth = 4) {
  if (auto argument = dyn_cast<BlockArgument>(index))
    return isa<LoopLikeOpInterface>(argument.getOwner()->getParentOp());
  return depth != 0 &&
         llvm::any_of(index.getDefiningOp()->getOperands(), [&](Value operand) {
           return operand.getType().isIntOrIndex() &&
                  variesWithLoop(operand, depth - 1);
         });
}

/// Whether Python's `start:stop` has a length that does not grow with the axis,
/// since both bounds count from the same end.
static bool isWindow(int64_t start, int64_t stop) {
  // Programs write a large number for the end.
  auto isFromEnd = [](int64_t bound) {
    return bound < 0 ? bound > INT32_MIN : bound >= INT32_MAX;
  };
  return isFromEnd(start) == isFromEnd(stop);
}

static bool isWindow(SliceOp op) {
  bool isForward = op.getStep() > 0;
  return isWindow(op.getStart().value_or(isForward ? 0 : INT64_MAX),
                  op.getStop().value_or(isForward ? INT64_MAX : 0));
}

static bool isWindow(SeqSliceOp op) {
  // Splits off a constant offset: the origin of `x + c` or `x - c` is `x`.
  auto getOrigin = [](Value bound) -> Value {
    Operation *sum = bound.getDefiningOp();
    if (isa_and_present<arith::AddIOp, arith::SubIOp>(sum) &&
        getConstantIntValue(sum->getOperand(1)))
      return sum->getOperand(0);
    return bound;
  };
  auto getConstant = [&](Value bound) -> std::optional<int64_t> {
    auto length = getOrigin(bound).getDefiningOp<SeqLenOp>();
    return length && length.getS() == op.getS() ? INT64_MAX
                                                : getConstantIntValue(bound);
  };
  Value start = op.getStart(), stop = op.getStop();
  if (getConstant(start) && getConstant(stop))
    return isWindow(*getConstant(start), *getConstant(stop));
  return getOrigin(start) == getOrigin(stop) || getOrigin(start) == stop ||
         start == getOrigin(stop);
}

double autodiff::estimateReadShare(Operation *op) {
  if (isa<SeqGetOp, tensor::ExtractOp>(op))
    return 0;
  if (auto slice = dyn_cast<SeqSliceOp>(op))
    return isWindow(slice) ? 0 : 1;
  if (!isa<GatherNdOp, GatherOp, SliceOp, TakeAlongAxisOp,
           tensor::ExtractSliceOp, tensor::GatherOp>(op) ||
      lacksRank(op))
    return 1;

  Volume whole(op->getOperand(0)), part(op->getResult(0));
  // A slice that grows with its axis is large, even if its type is static.
  auto slice = dyn_cast<SliceOp>(op);
  if (part.numUnknowns < whole.numUnknowns && (!slice || isWindow(slice)))
    return 0;
  if (slice) {
    int64_t axis = normalizeAxis(slice.getAxis(), getRank(slice));
    if (ShapedType::isDynamic(getShape(slice.getX())[axis]) && isWindow(slice))
      return 0;
  }
  // A slice of dynamic size is assumed to be small if its offset changes with a
  // loop.
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op))
    for (auto [offset, size] :
         llvm::zip_equal(slice.getMixedOffsets(), slice.getMixedSizes()))
      if (isa<Value>(size) && isa<Value>(offset) &&
          variesWithLoop(cast<Value>(offset)))
        return 0;
  return part.numUnknowns == whole.numUnknowns && part.factor < whole.factor
             ? part.factor / whole.factor
             : 1;
}

static void addRepeatedBlocks(Block &block, bool repeats, BlockSet &blocks) {
  if (repeats)
    blocks.insert(&block);
  for (Operation &op : block) {
    bool isLoop = isa<LoopLikeOpInterface>(op);
    if (!isLoop && !hasChannels(&op))
      continue;
    for (Region &region : op.getRegions())
      for (Block &inner : region)
        addRepeatedBlocks(inner, repeats || isLoop, blocks);
  }
}

BlockSet autodiff::findRepeatedBlocks(Block &block, bool repeats) {
  BlockSet blocks;
  addRepeatedBlocks(block, repeats, blocks);
  return blocks;
}
