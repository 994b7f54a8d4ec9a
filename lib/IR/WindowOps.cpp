//===- WindowOps.cpp - Convolutions and pooling ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"
#include "autodiff/IR/Windows.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Checks that the attribute `name`, if it is given, has `count` entries of at
/// least `least`.
static void checkEntries(Inference &inference, StringRef name,
                         std::optional<ArrayRef<int64_t>> entries, size_t count,
                         int64_t least) {
  if (!entries)
    return;
  if (entries->size() != count)
    inference.fail("expects ", count, " entries in ", name, ", but got ",
                   entries->size());
  for (int64_t entry : *entries)
    if (entry < least || entry > INT32_MAX)
      inference.fail("takes ", name, " from ", least, " to ", INT32_MAX,
                     ", but got ", entry);
}

/// Checks the images, and the attributes that all these ops have.
static Dims readImages(Inference &inference, auto op) {
  inference.checkTensors(op.getOperands(), Elements::Float);
  Dims shape = inference.getDims(op.getX());
  inference.check(shape.size() >= 3 && shape.size() <= 5,
                  "expects axes of the batch and the channels, and one to "
                  "three spatial axes, but got shape ",
                  shape);
  size_t numAxes = shape.size() - 2;
  checkEntries(inference, "strides", op.getStrides(), numAxes, 1);
  checkEntries(inference, "padding", op.getPadding(), 2 * numAxes, INT32_MIN);
  return shape;
}

/// Checks the filters for images of `rank`, and the attributes that describe
/// them.
static Dims readFilters(Inference &inference, auto op, size_t rank) {
  checkEntries(inference, "dilations", op.getDilations(), rank - 2, 1);
  checkEntries(inference, "groups", ArrayRef<int64_t>(op.getGroups()), 1, 1);
  if (inference.hasFailed())
    return {};
  Dims shape =
      inference.checkShape("filters", op.getW(), Dims(rank, Dim::unknown()));
  inference.check((shape[0] / op.getGroups() * op.getGroups()).eq(shape[0]),
                  "cannot split ", shape[0], " filters into ",
                  Dim(op.getGroups()), " groups");
  for (Dim taps : llvm::drop_begin(shape, 2))
    inference.check(taps.ge(1),
                    "expects a window that is not empty, but got "
                    "filters of shape ",
                    shape);
  return shape;
}

/// Replaces each spatial extent of `shape` by its number of windows.
static void countWindows(Inference &inference, ArrayRef<WindowAxis> axes,
                         ArrayRef<Dim> window, Dims &shape) {
  for (auto [axis, taps, extent] :
       llvm::zip_equal(axes, window, llvm::drop_begin(shape, 2))) {
    Dim padded = extent + (axis.low + axis.high);
    inference.check(padded.ge(axis.getSpan(taps)), "cannot fit a window over ",
                    axis.getSpan(taps), " elements in a padded extent of ",
                    padded);
    extent = axis.countWindows(padded, taps);
  }
}

LogicalResult ConvOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readImages(inference, op);
  Dims filters = readFilters(inference, op, shape.size());
  if (inference.hasFailed())
    return failure();
  Dim channels = filters[1] * op.getGroups();
  inference.unify(shape[1], channels, "has filters for ", channels,
                  " channels, but images of shape ", shape);
  shape[1] = filters[0];
  countWindows(inference, getWindowAxes(op), ArrayRef(filters).drop_front(2),
               shape);
  return inference.yield(shape, op.getX());
}

LogicalResult ConvTransposeOp::infer(Inference &inference, Adaptor op) {
  Dims shape = readImages(inference, op);
  Dims filters = readFilters(inference, op, shape.size());
  if (inference.hasFailed())
    return failure();
  inference.unify(shape[1], filters[0], "has filters for ", filters[0],
                  " channels, but images of shape ", shape);
  shape[1] = filters[1] * op.getGroups();
  for (auto [axis, taps, extent] :
       llvm::zip_equal(getWindowAxes(op), llvm::drop_begin(filters, 2),
                       llvm::drop_begin(shape, 2))) {
    inference.check(extent.ge(1), "expects images that are not empty");
    Dim cover = axis.getCover(extent, taps);
    extent = cover - (axis.low + axis.high);
    inference.check(extent.ge(0), "cannot crop an extent of ", cover, " by ",
                    Dim(axis.low), " and ", Dim(axis.high));
  }
  return inference.yield(shape, op.getX());
}

static LogicalResult inferPool(Inference &inference, auto op) {
  Dims shape = readImages(inference, op);
  checkEntries(inference, "window", op.getWindow(), shape.size() - 2, 1);
  if (inference.hasFailed())
    return failure();
  countWindows(inference, getWindowAxes(op), Dims(op.getWindow()), shape);
  return inference.yield(shape, op.getX());
}

LogicalResult MaxPoolOp::infer(Inference &inference, Adaptor op) {
  return inferPool(inference, op);
}

LogicalResult AvgPoolOp::infer(Inference &inference, Adaptor op) {
  return inferPool(inference, op);
}

#define GET_OP_CLASSES
#include "autodiff/IR/WindowOps.cpp.inc"

void AutodiffDialect::addWindowOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/WindowOps.cpp.inc"
      >();
}
