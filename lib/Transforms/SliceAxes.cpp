//===- SliceAxes.cpp - The layout of scratch tensors ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Passes.h"

#include "autodiff/Analysis/Channels.h"
#include "autodiff/IR/Dialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_LEADSLICEAXESPASS
#include "autodiff/Transforms/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

namespace {
/// The values that stand for one tensor as it is filled, and the ops that slice
/// it.
struct SlicedTensor {
  /// Collects them from `empty` on. Returns false if it is used in any other
  /// way.
  bool collect(tensor::EmptyOp empty);

  SetVector<Value> versions;
  SetVector<Operation *> slices;

private:
  /// Follows the channel of the `scf` op that `matches`.
  bool follow(Operation *op, function_ref<bool(const Channel &)> matches);
  bool addSources(Value version);
  bool addUse(OpOperand &use);
};
} // namespace

bool SlicedTensor::follow(Operation *op,
                          function_ref<bool(const Channel &)> matches) {
  for (const Channel &channel :
       hasChannels(op) ? getChannels(op) : SmallVector<Channel>()) {
    if (!matches(channel))
      continue;
    versions.insert_range(channel.values);
    for (OpOperand *input : channel.inputs)
      versions.insert(input->get());
    return true;
  }
  return false;
}

bool SlicedTensor::addSources(Value version) {
  Operation *op = version.getDefiningOp();
  if (auto insert = dyn_cast_if_present<tensor::InsertSliceOp>(op))
    return versions.insert(insert.getDest()), true;
  return follow(op ? op : version.getParentBlock()->getParentOp(),
                [&](const Channel &channel) {
                  return llvm::is_contained(channel.values, version);
                });
}

bool SlicedTensor::addUse(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto insert = dyn_cast<tensor::InsertSliceOp>(user)) {
    versions.insert(insert);
    slices.insert(user);
    return &use == &insert.getDestMutable();
  }
  if (isa<tensor::ExtractSliceOp>(user))
    return slices.insert(user), true;
  return follow(user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp()
                                                        : user,
                [&](const Channel &channel) {
                  return llvm::is_contained(channel.inputs, &use);
                });
}

bool SlicedTensor::collect(tensor::EmptyOp empty) {
  versions.insert(empty);
  for (size_t i = 0; i < versions.size(); ++i)
    if (Value version = versions[i];
        (i != 0 && !addSources(version)) ||
        !llvm::all_of(version.getUses(),
                      [&](OpOperand &use) { return addUse(use); }))
      return false;
  return !slices.empty();
}

/// The first axis that every slice drops, at a position that is not a constant.
static std::optional<unsigned> findSliceAxis(const SlicedTensor &tensor,
                                             unsigned rank) {
  for (unsigned axis : llvm::seq(rank)) {
    if (llvm::all_of(tensor.slices, [&](Operation *op) {
          auto insert = dyn_cast<tensor::InsertSliceOp>(op);
          return cast<OffsetSizeAndStrideOpInterface>(op).isDynamicOffset(
                     axis) &&
                 (insert ? insert.getDroppedDims()
                         : cast<tensor::ExtractSliceOp>(op).getDroppedDims())
                     .test(axis);
        }))
      return axis;
  }
  return std::nullopt;
}

static void moveToFront(tensor::EmptyOp empty, const SlicedTensor &tensor,
                        unsigned axis) {
  auto rotate = [&](SmallVector<OpFoldResult> list) {
    std::rotate(list.begin(), list.begin() + axis, list.begin() + axis + 1);
    return list;
  };
  IRRewriter rewriter(empty);
  auto moved = tensor::EmptyOp::create(rewriter, empty.getLoc(),
                                       rotate(empty.getMixedSizes()),
                                       empty.getType().getElementType());
  for (Value version : tensor.versions)
    version.setType(moved.getType());
  rewriter.replaceOp(empty, moved);
  for (Operation *op : tensor.slices) {
    auto slice = cast<OffsetSizeAndStrideOpInterface>(op);
    auto offsets = rotate(slice.getMixedOffsets()),
         sizes = rotate(slice.getMixedSizes()),
         strides = rotate(slice.getMixedStrides());
    rewriter.setInsertionPoint(op);
    if (auto insert = dyn_cast<tensor::InsertSliceOp>(op))
      rewriter.replaceOpWithNewOp<tensor::InsertSliceOp>(
          op, insert.getSource(), insert.getDest(), offsets, sizes, strides);
    else
      rewriter.replaceOpWithNewOp<tensor::ExtractSliceOp>(
          op, cast<RankedTensorType>(op->getResult(0).getType()),
          op->getOperand(0), offsets, sizes, strides);
  }
}

namespace {
struct LeadSliceAxesPass
    : autodiff::impl::LeadSliceAxesPassBase<LeadSliceAxesPass> {
  void runOnOperation() override {
    SmallVector<tensor::EmptyOp> empties;
    getOperation().walk(
        [&](tensor::EmptyOp empty) { empties.push_back(empty); });
    for (tensor::EmptyOp empty : empties) {
      SlicedTensor tensor;
      if (empty.getType().getRank() > 1 && !empty.getType().getEncoding() &&
          tensor.collect(empty))
        if (unsigned axis =
                findSliceAxis(tensor, empty.getType().getRank()).value_or(0))
          moveToFront(empty, tensor, axis);
    }
  }
};
} // namespace
