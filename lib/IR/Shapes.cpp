//===- Shapes.cpp - What is known of shapes at compile time ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/Shapes.h"

#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

ArrayRef<int64_t> autodiff::getShape(Value value) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  return type ? type.getShape() : ArrayRef<int64_t>();
}

bool autodiff::lacksRank(TypeRange types) {
  return llvm::any_of(types, llvm::IsaPred<UnrankedTensorType>);
}

bool autodiff::lacksRank(Operation *op) {
  return lacksRank(op->getOperandTypes()) || lacksRank(op->getResultTypes());
}

LogicalResult autodiff::verifyRanks(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    if (!isa_and_present<AutodiffDialect>(op->getDialect()) || !lacksRank(op))
      return WalkResult::advance();
    return op->emitOpError("needs to know the rank of an unranked tensor, "
                           "which cannot be inferred; give it one with "
                           "'tensor.cast'");
  });
  return failure(result.wasInterrupted());
}

SmallVector<int64_t> autodiff::getKnownEntries(Value shape) {
  SmallVector<int64_t> entries;
  DenseIntElementsAttr constant;
  if (matchPattern(shape, m_Constant(&constant))) {
    for (const APInt &entry : constant)
      entries.push_back(entry.getSExtValue());
  } else if (auto shapeOf = shape.getDefiningOp<ShapeOfOp>()) {
    llvm::append_range(entries, getShape(shapeOf.getX()));
  } else if (auto list = shape.getDefiningOp<tensor::FromElementsOp>()) {
    for (Value entry : list.getElements())
      entries.push_back(
          getConstantIntValue(entry).value_or(ShapedType::kDynamic));
  }
  entries.resize(getShape(shape).front(), ShapedType::kDynamic);
  return entries;
}

/// An operand of `op` that has the shape of its result, or null.
static Value getOperandOfSameShape(Operation *op) {
  if (lacksRank(op))
    return nullptr;
  if (op->hasTrait<BroadcastingElementwise>()) {
    Value shaped;
    for (Value operand : op->getOperands()) {
      if (getRank(operand) == 0)
        continue;
      if (shaped && shaped != operand)
        return nullptr;
      shaped = operand;
    }
    return shaped;
  }
  if (isa<BroadcastToOp, ExpectShapeOp, ReshapeOp, SumToShapeOp>(op)) {
    auto shapeOf = op->getOperand(1).getDefiningOp<ShapeOfOp>();
    return shapeOf ? shapeOf.getX() : nullptr;
  }
  if (isa<AddAlongAxisOp, AssignOp, CumsumOp, IndexAddOp, LogSoftmaxOp,
          ReverseOp, RollOp, ScatterNdOp, SoftmaxOp>(op))
    return op->getOperand(0);
  return nullptr;
}

Value autodiff::getShapeSource(Value value) {
  while (Operation *op = value.getDefiningOp()) {
    Value operand = getOperandOfSameShape(op);
    if (!operand)
      break;
    value = operand;
  }
  return value;
}

bool autodiff::hasShape(Value value, Value shape) {
  if (lacksRank({value.getType(), shape.getType()}) || getRank(shape) != 1 ||
      ShapedType::isDynamic(getShape(shape).front()))
    return false;
  ArrayRef<int64_t> extents = getShape(value);
  if (ShapedType::isStaticShape(extents) &&
      llvm::equal(extents, getKnownEntries(shape)))
    return true;
  auto shapeOf = shape.getDefiningOp<ShapeOfOp>();
  return shapeOf && getShapeSource(shapeOf.getX()) == getShapeSource(value);
}

SmallVector<int64_t>
autodiff::normalizeAxes(std::optional<ArrayRef<int64_t>> axes, int64_t rank) {
  if (!axes)
    return llvm::to_vector(llvm::seq(rank));
  SmallVector<int64_t> normalized = llvm::map_to_vector(
      *axes, [&](int64_t axis) { return normalizeAxis(axis, rank); });
  llvm::sort(normalized);
  return normalized;
}

std::pair<int64_t, int64_t> autodiff::resolveSlice(int64_t extent,
                                                   std::optional<int64_t> start,
                                                   std::optional<int64_t> stop,
                                                   int64_t step) {
  int64_t least = step < 0 ? -1 : 0, most = extent + least;
  auto resolve = [&](std::optional<int64_t> bound, int64_t absent) {
    return bound ? std::clamp(normalizeAxis(*bound, extent), least, most)
                 : absent;
  };
  int64_t first = resolve(start, step < 0 ? most : least);
  int64_t end = resolve(stop, step < 0 ? least : most);
  return {first,
          std::max<int64_t>(llvm::divideCeilSigned(end - first, step), 0)};
}

RankedTensorType autodiff::getBatchedType(Type type, int64_t size) {
  if (type.isIntOrIndexOrFloat() || isa<ComplexType>(type))
    return RankedTensorType::get(size, type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding())
    return nullptr;
  return RankedTensorType::Builder(tensor).insertDim(size, 0);
}
