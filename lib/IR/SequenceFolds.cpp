//===- SequenceFolds.cpp - Folds sequences of known length ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op on the result of a `seq_make` folds to another `seq_make`, or to one of
// the items. This applies only if all items have one static shape, since
// otherwise the op has shapes to check at run time.
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::autodiff;

using Items = SmallVector<Value>;

/// Longer lists are not folded, since every append in a chain copies the list.
static constexpr int64_t kMostItems = 256;

/// Whether every item that `op` takes or gives has one type, of static shape.
static bool hasOneItemType(Operation *op) {
  if (lacksRank(op))
    return false;
  Type common;
  SmallVector<Type> types(op->getOperandTypes());
  types.push_back(op->getResult(0).getType());
  for (Type type : types) {
    if (auto sequence = dyn_cast<SequenceType>(type))
      type = sequence.getItemType();
    if (type.isIndex())
      continue;
    if (!cast<ShapedType>(type).hasStaticShape() || (common && common != type))
      return false;
    common = type;
  }
  return true;
}

static std::optional<Items> getItems(Value s) {
  auto made = s.getDefiningOp<SeqMakeOp>();
  if (!made || !hasOneItemType(made) || made->getNumOperands() > kMostItems)
    return std::nullopt;
  return Items(made.getItems());
}

/// Folds `op`, whose first operand must be a `seq_make`. `edit` turns that op's
/// items into those of the result, given the constant indices of `op`. It may
/// return false to decline.
static LogicalResult
editItems(Operation *op, PatternRewriter &rewriter,
          function_ref<bool(Items &, ArrayRef<int64_t>)> edit) {
  std::optional<Items> items = getItems(op->getOperand(0));
  std::optional<SmallVector<int64_t>> indices =
      getConstantIntValues(getAsOpFoldResult(
          llvm::filter_to_vector(op->getOperands(), [](Value operand) {
            return operand.getType().isIndex();
          })));
  if (!items || !indices || !hasOneItemType(op) || !edit(*items, *indices))
    return failure();
  if (!isa<SequenceType>(op->getResult(0).getType())) {
    rewriter.replaceOp(op, *items);
    return success();
  }
  rewriter.replaceOp(
      op, rewriter.create(op->getLoc(),
                          rewriter.getStringAttr(SeqMakeOp::getOperationName()),
                          *items, op->getResultTypes()));
  return success();
}

/// Null if `position` is out of range.
static Value *findItem(Items &items, int64_t position) {
  position = normalizeAxis(position, std::ssize(items));
  return position >= 0 && position < std::ssize(items) ? &items[position]
                                                       : nullptr;
}

LogicalResult SeqGetOp::canonicalize(SeqGetOp op, PatternRewriter &rewriter) {
  return editItems(op, rewriter, [](Items &items, ArrayRef<int64_t> indices) {
    Value *item = findItem(items, indices[0]);
    if (item)
      items = {*item};
    return item;
  });
}

LogicalResult SeqSetOp::canonicalize(SeqSetOp op, PatternRewriter &rewriter) {
  return editItems(op, rewriter, [&](Items &items, ArrayRef<int64_t> indices) {
    Value *item = findItem(items, indices[0]);
    if (item)
      *item = op.getItem();
    return item;
  });
}

LogicalResult SeqAppendOp::canonicalize(SeqAppendOp op,
                                        PatternRewriter &rewriter) {
  return editItems(op, rewriter, [&](Items &items, ArrayRef<int64_t>) {
    items.push_back(op.getItem());
    return true;
  });
}

LogicalResult SeqInsertOp::canonicalize(SeqInsertOp op,
                                        PatternRewriter &rewriter) {
  return editItems(op, rewriter, [&](Items &items, ArrayRef<int64_t> indices) {
    items.insert(items.begin() +
                     resolveSlice(std::ssize(items), 0, indices[0], 1).second,
                 op.getItem());
    return true;
  });
}

LogicalResult SeqConcatOp::canonicalize(SeqConcatOp op,
                                        PatternRewriter &rewriter) {
  return editItems(op, rewriter, [&](Items &items, ArrayRef<int64_t>) {
    std::optional<Items> more = getItems(op.getT());
    items.append(more.value_or(Items()));
    return more.has_value();
  });
}

LogicalResult SeqRepeatOp::canonicalize(SeqRepeatOp op,
                                        PatternRewriter &rewriter) {
  return editItems(op, rewriter, [](Items &items, ArrayRef<int64_t> indices) {
    if (indices[0] > kMostItems / std::max<int64_t>(std::ssize(items), 1))
      return false;
    Items once = std::exchange(items, {});
    for (int64_t copy = 0; copy < indices[0]; ++copy)
      items.append(once);
    return true;
  });
}

LogicalResult SeqSliceOp::canonicalize(SeqSliceOp op,
                                       PatternRewriter &rewriter) {
  return editItems(op, rewriter, [](Items &items, ArrayRef<int64_t> indices) {
    if (indices[2] == 0)
      return false;
    auto [first, count] =
        resolveSlice(std::ssize(items), indices[0], indices[1], indices[2]);
    items = llvm::map_to_vector(llvm::seq(count), [&](int64_t i) {
      return items[first + i * indices[2]];
    });
    return true;
  });
}

LogicalResult SeqLenOp::canonicalize(SeqLenOp op, PatternRewriter &rewriter) {
  if (auto split = op.getS().getDefiningOp<TensorToSeqOp>();
      split && !lacksRank(split))
    rewriter.replaceOpWithNewOp<tensor::DimOp>(op, split.getX(), 0);
  else if (std::optional<Items> items = getItems(op.getS()))
    rewriter.replaceOpWithNewOp<arith::ConstantIndexOp>(op, items->size());
  else
    return failure();
  return success();
}

LogicalResult SeqToTensorOp::canonicalize(SeqToTensorOp op,
                                          PatternRewriter &rewriter) {
  auto split = op.getS().getDefiningOp<TensorToSeqOp>();
  // Do not fold to a cast that makes an extent static, since nothing would
  // check that extent.
  if (!split || lacksRank(split) ||
      !tensor::preservesStaticInformation(op.getType(),
                                          split.getX().getType()) ||
      !tensor::preservesStaticInformation(
          cast<SequenceType>(split.getType()).getStackedType(),
          split.getX().getType()))
    return failure();
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             op.getLoc(), op.getType(), split.getX()));
  return success();
}
