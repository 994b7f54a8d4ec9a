//===- FoldViews.cpp - Reading from the source of a view ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The cotangent of a view is as large as the view, however little is read from
// it. A read of the source instead adds to the source's cotangent in place.
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/PartialReads.h"

#include "autodiff/IR/Ops.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::autodiff;

/// The ops of `blocks` for which `matches` holds, each after all of its users.
static SmallVector<Operation *>
findUsersFirst(const BlockSet &blocks,
               function_ref<bool(Operation *)> matches) {
  SmallVector<Operation *> ops;
  for (Block *block : llvm::reverse(blocks))
    for (Operation &op : llvm::reverse(*block))
      if (matches(&op))
        ops.push_back(&op);
  return ops;
}

/// Replaces `read` by `value`, which takes over its type. `value` must be the
/// result of a new op that allows any compatible result type.
static void replaceRead(Operation *read, Value value) {
  value.setType(read->getResult(0).getType());
  read->getResult(0).replaceAllUsesWith(value);
  read->erase();
}

//===----------------------------------------------------------------------===//
// Sequences
//===----------------------------------------------------------------------===//

static void foldIntoUser(SeqSliceOp slice, Operation *user) {
  ImplicitLocOpBuilder builder(user->getLoc(), user);
  Index length(builder, SeqLenOp::create(builder, slice.getS()).getResult());
  Index step(builder, Value(slice.getStep()));
  auto [first, count] = buildSliceRange(
      builder, length, Value(slice.getStart()), Value(slice.getStop()), step);
  auto get = dyn_cast<SeqGetOp>(user);
  if (!get) {
    user->getResult(0).replaceAllUsesWith(count.getValue());
    return user->erase();
  }
  Index given(builder, Value(get.getI()));
  Index position = (given + count).where(given.lt(0), given);
  cf::AssertOp::create(
      builder,
      arith::CmpIOp::create(builder, arith::CmpIPredicate::ult,
                            position.getValue(), count.getValue()),
      "'autodiff.seq_get' op position is out of range for the slice");
  replaceRead(get, SeqGetOp::create(builder, slice.getS(),
                                    (first + position * step).getValue()));
}

static void foldIntoUser(TensorToSeqOp split, SeqGetOp get) {
  ImplicitLocOpBuilder builder(get.getLoc(), get);
  Value position =
      arith::IndexCastOp::create(builder, builder.getI64Type(), get.getI());
  Value indices = tensor::FromElementsOp::create(
      builder, RankedTensorType::get({}, position.getType()), position);
  replaceRead(get, GatherOp::create(builder, split.getX(), indices));
}

static void foldIntoUser(SeqToTensorOp stack, tensor::ExtractOp read) {
  ImplicitLocOpBuilder builder(read.getLoc(), read);
  Value position = read.getIndices().front();
  cf::AssertOp::create(builder, Index(builder, position).ge(0),
                       "'tensor.extract' index is out of range for axis 0");
  Value item = SeqGetOp::create(builder, stack.getS(), position);
  replaceRead(read, tensor::ExtractOp::create(builder, item,
                                              read.getIndices().drop_front()));
}

/// Whether a loop reads `slice` after its source may have been updated. The
/// loop cannot move above the update, so reading from the source would keep the
/// old source alive.
static bool outlivesSource(SeqSliceOp slice) {
  Block *block = slice->getBlock();
  return llvm::any_of(slice->getUsers(), [&](Operation *read) {
    Operation *loop = block->findAncestorOpInBlock(*read);
    return isa<LoopLikeOpInterface>(loop) &&
           llvm::any_of(slice.getS().getUsers(), [&](Operation *other) {
             return other != slice && other->getBlock() == block &&
                    other->isBeforeInBlock(loop) && !isShapeQuery(other) &&
                    !isPartialRead(other);
           });
  });
}

void autodiff::foldSequenceViews(const BlockSet &blocks) {
  auto isSequenceView = [](Operation *op) {
    return isa<SeqSliceOp, SeqToTensorOp, TensorToSeqOp>(op) && isViewOp(op) &&
           !isPartialRead(op);
  };
  auto isElementRead = [&](Operation *user) {
    return isShapeQuery(user) || (isa<SeqGetOp, tensor::ExtractOp>(user) &&
                                  blocks.contains(user->getBlock()));
  };
  for (Operation *view : findUsersFirst(blocks, isSequenceView)) {
    auto slice = dyn_cast<SeqSliceOp>(view);
    if (!llvm::all_of(view->getUsers(), isElementRead) ||
        (slice && (getConstantIntValue(slice.getStep()).value_or(0) == 0 ||
                   outlivesSource(slice))))
      continue;
    for (Operation *user : llvm::to_vector(view->getUsers())) {
      if (slice)
        foldIntoUser(slice, user);
      else if (auto get = dyn_cast<SeqGetOp>(user))
        foldIntoUser(cast<TensorToSeqOp>(view), get);
      else if (auto read = dyn_cast<tensor::ExtractOp>(user))
        foldIntoUser(cast<SeqToTensorOp>(view), read);
    }
    if (view->use_empty())
      view->erase();
  }
}

//===----------------------------------------------------------------------===//
// Tensors
//===----------------------------------------------------------------------===//

static Type withIntegers(Type type) {
  Type integer = IntegerType::get(type.getContext(), 64);
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(integer) : integer;
}

/// Clones the view or read `op` so that it applies to the integer tensor
/// `source`.
static Value cloneOnIntegers(ImplicitLocOpBuilder &builder, Operation *op,
                             Value source) {
  Type type = withIntegers(op->getResult(0).getType());
  if (isa<linalg::BroadcastOp, linalg::TransposeOp>(op)) {
    Value init = tensor::EmptyOp::create(
        builder,
        tensor::getMixedSizes(builder, op->getLoc(), op->getOperand(1)),
        builder.getI64Type());
    if (auto transpose = dyn_cast<linalg::TransposeOp>(op))
      return linalg::TransposeOp::create(builder, op->getLoc(), source, init,
                                         transpose.getPermutation())
          ->getResult(0);
    return linalg::BroadcastOp::create(
               builder, op->getLoc(), source, init,
               cast<linalg::BroadcastOp>(op).getDimensions())
        ->getResult(0);
  }
  Operation *copy = builder.clone(*op);
  copy->setOperand(0, source);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}

/// `chain` is a read followed by the views that it reads through, last view
/// first. Replaces the read by a direct read of the tensor under all the views.
///
/// Applying the same ops to that tensor's coordinates tells where each element
/// comes from, and performs the same run-time checks. The back end computes
/// only the coordinates that are read.
static void readFromSource(ArrayRef<Operation *> chain) {
  Operation *read = chain.front();
  ImplicitLocOpBuilder builder(read->getLoc(), read);
  Value source = chain.back()->getOperand(0);
  Value shape = ShapeOfOp::create(builder, source);
  SmallVector<Value> coordinates;
  for (int64_t axis : llvm::seq(getRank(source))) {
    Value moved = IotaOp::create(builder, shape, axis, builder.getI64Type());
    moved.setType(withIntegers(source.getType()));
    for (Operation *op : llvm::reverse(chain))
      moved = cloneOnIntegers(builder, op, moved);
    coordinates.push_back(moved);
  }

  if (isa<tensor::ExtractOp>(read)) {
    for (Value &index : coordinates)
      index =
          arith::IndexCastOp::create(builder, builder.getIndexType(), index);
    return replaceRead(read,
                       tensor::ExtractOp::create(builder, source, coordinates));
  }
  if (coordinates.size() == 1)
    return replaceRead(read,
                       GatherOp::create(builder, source, coordinates.front()));
  for (Value &column : coordinates)
    column = ExpandDimsOp::create(builder, column, -1);
  Value lists = ConcatOp::create(builder, coordinates, -1);
  replaceRead(read, GatherNdOp::create(builder, source, lists));
}

void autodiff::foldTensorViews(const BlockSet &blocks,
                               function_ref<bool(Value)> needsCotangent) {
  auto isTensorView = [](Operation *op) {
    return isViewOp(op) && getRank(op->getOperand(0)) != 0 &&
           isa<TensorType>(op->getResult(0).getType()) &&
           isLarge(op->getResult(0)) &&
           isElementType(getElementTypeOrSelf(op->getResult(0)));
  };
  // Maps each view that is only partly read to the fraction that is read.
  DenseMap<Operation *, double> shares;
  SmallVector<Operation *> reads;
  for (Operation *view : findUsersFirst(blocks, isTensorView)) {
    double share = 0;
    SmallVector<Operation *> own;
    for (OpOperand &use : view->getUses()) {
      Operation *user = use.getOwner();
      if (isShapeQuery(user))
        continue;
      if (use.getOperandNumber() != 0 || !blocks.contains(user->getBlock())) {
        share += 1;
        continue;
      }
      share += estimateReadShare(user) * shares.lookup_or(user, 1);
      if (!shares.contains(user))
        own.push_back(user);
    }
    if (share > kPartialShare || !needsCotangent(view->getResult(0)))
      continue;
    shares[view] = share;
    llvm::append_range(reads, own);
  }

  for (Operation *read : reads) {
    SmallVector<Operation *> chain = {read};
    // This terminates because each step goes to an op that dominates the
    // previous one.
    while (shares.contains(chain.back()->getOperand(0).getDefiningOp()))
      chain.push_back(chain.back()->getOperand(0).getDefiningOp());
    readFromSource(chain);
  }
}
