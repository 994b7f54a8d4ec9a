//===- MemberLoops.cpp - Running one member after another -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

namespace {
/// The slice of a stack of tensors that belongs to one member.
struct MemberSlice {
  MemberSlice(Val stack, int64_t axis, Index member)
      : sizes(extentsOf(stack)),
        offsets(sizes.size(), stack.getBuilder().getIndexAttr(0)),
        strides(sizes.size(), stack.getBuilder().getIndexAttr(1)),
        type(RankedTensorType::Builder(cast<RankedTensorType>(stack.getType()))
                 .dropDim(axis)) {
    sizes[axis] = strides[axis];
    offsets[axis] = member;
  }

  Sizes sizes, offsets, strides;
  RankedTensorType type;
};
} // namespace

/// The value that `x` has in one member.
static Value readMember(Batcher &batcher, Value x, Index member) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Val stack = batcher.get(x);
  if (!batcher.isBatched(x))
    return stack;
  bool isSequence = isa<SequenceType>(x.getType());
  if (!isSequence && !isa<TensorType>(x.getType()))
    return tensor::ExtractOp::create(b, stack, member.getValue());
  if (isSequence)
    stack = stack.create<SeqToTensorOp>(stack);
  MemberSlice slice(stack, isSequence, member);
  Value own =
      llvm::is_contained(getShape(stack), 0)
          ? tensor::EmptyOp::create(
                b, slice.type,
                llvm::map_to_vector(
                    llvm::make_filter_range(slice.sizes, llvm::IsaPred<Value>),
                    llvm::CastTo<Value>))
                .getResult()
          : tensor::ExtractSliceOp::create(b, slice.type, stack, slice.offsets,
                                           slice.sizes, slice.strides);
  if (isSequence)
    own = TensorToSeqOp::create(b, own);
  else if (isSparse(x))
    own = withPayload(b, batcher.getPattern(x), own);
  return castTo(b, own, x.getType());
}

static Value writeMember(Val stack, Index member, Value x) {
  ImplicitLocOpBuilder &b = stack.getBuilder();
  if (llvm::is_contained(getShape(stack), 0))
    return stack;
  if (!isa<TensorType>(x.getType()))
    return tensor::InsertOp::create(b, x, stack, member.getValue());
  MemberSlice slice(stack, 0, member);
  return tensor::InsertSliceOp::create(
      b, castTo(b, isSparse(x) ? getPayload(b, x) : x, slice.type), stack,
      slice.offsets, slice.sizes, slice.strides);
}

LogicalResult batching::loopOverOp(Operation *op, Batcher &batcher) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  SmallVector<Value> stacks, patterns;
  for (OpResult result : op->getResults()) {
    Value like = isSparse(result) ? getPatternOperand(result) : nullptr;
    patterns.push_back(like ? batcher.getPattern(like) : Value());
    std::optional<Sizes> extents =
        like ? extentsOf({b, getPayload(b, patterns.back())})
             : findSharedExtents(batcher, result);
    if (!extents)
      return failure();
    stacks.push_back(tensor::EmptyOp::create(b, batcher.withSize(*extents),
                                             getElementTypeOrSelf(result)));
  }
  stacks =
      buildLoop(b, {b, 0}, batcher.getSize(), stacks,
                [&](Index member, ValueRange filled) {
                  IRMapping mapping;
                  for (Value input : getInputs(op))
                    mapping.map(input, readMember(batcher, input, member));
                  SmallVector<Value> results =
                      b.clone(*op, mapping)->getResults();
                  for (auto [result, stack] : llvm::zip_equal(results, filled))
                    result = writeMember({b, stack}, member, result);
                  return results;
                });
  for (auto [result, stack, pattern] :
       llvm::zip_equal(op->getResults(), stacks, patterns))
    std::ignore = batcher.set(result, stack, pattern);
  // An `implicit` computes nothing. Its loop lets each member's system be
  // solved alone.
  if (!isa<ImplicitOp>(op))
    batcher.session.looped.emplace_back(op->getLoc(), op->getName());
  return success();
}

/// `stack`, or for the first member one with room for tensors like `x`.
static Val fitStack(Batcher &batcher, Val stack, Index member, Val x) {
  if (ShapedType::isStaticShape(getShape(x)))
    return stack;
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Sizes extents = batcher.withSize(extentsOf(x));
  stack = branch(
      x.wrap(member.eq(0)), stack.getType(),
      [&] { return x.create<tensor::EmptyOp>(extents, x.getElementType()); },
      [&] { return stack; });
  for (int64_t axis : llvm::seq<int64_t>(1, stack.getRank()))
    cf::AssertOp::create(
        b, extentOf(stack, axis).eq(extents[axis]),
        "'autodiff.vmap' op gets results of different shapes from its members");
  return stack;
}

SmallVector<Value> batching::loopOverBody(Block &body, Batcher &batcher) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  auto stacks =
      llvm::map_to_vector(body.back().getOperands(), [&](Value result) {
        auto extents = llvm::map_to_vector(
            getShape(result), [&](int64_t extent) -> OpFoldResult {
              return ShapedType::isStatic(extent)
                         ? Index(b, extent).getFoldResult()
                         : Index(b, 0).getValue();
            });
        return castTo(b,
                      tensor::EmptyOp::create(b, batcher.withSize(extents),
                                              getElementTypeOrSelf(result)),
                      batcher.getType(result.getType()));
      });
  return buildLoop(
      b, {b, 0}, batcher.getSize(), stacks,
      [&](Index member, ValueRange filled) {
        IRMapping mapping;
        for (Value argument : body.getArguments())
          mapping.map(argument, readMember(batcher, argument, member));
        for (Operation &op : body.without_terminator())
          b.clone(op, mapping);
        SmallVector<Value> next;
        for (auto [result, stack] :
             llvm::zip_equal(body.back().getOperands(), filled)) {
          Val own(b, mapping.lookup(result));
          next.push_back(writeMember(fitStack(batcher, {b, stack}, member, own),
                                     member, own));
        }
        return next;
      });
}
