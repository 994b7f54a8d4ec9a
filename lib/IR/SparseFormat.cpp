//===- SparseFormat.cpp - How a sparse tensor is stored -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/SparseFormat.h"

#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;
using sparse_tensor::LevelFormat;
using sparse_tensor::LevelType;

bool autodiff::isSparse(Type type) {
  return sparse_tensor::getSparseTensorEncoding(type) != nullptr;
}

std::optional<SparseFormat> SparseFormat::get(Type type) {
  auto encoding = sparse_tensor::getSparseTensorEncoding(type);
  if (!encoding || !encoding.isPermutation() || encoding.isSlice())
    return std::nullopt;
  auto isDense = [](LevelType level) {
    return level.isa<LevelFormat::Dense>();
  };
  ArrayRef<LevelType> levels = encoding.getLvlTypes();
  while (!levels.empty() && isDense(levels.back()))
    levels = levels.drop_back();
  if (levels.empty() || !llvm::all_of(levels, [](LevelType level) {
        return level.isa<LevelFormat::Dense, LevelFormat::Compressed,
                         LevelFormat::Singleton>();
      }))
    return std::nullopt;

  SparseFormat format;
  for (size_t level : llvm::seq(encoding.getLvlRank())) {
    size_t axis = sparse_tensor::toDim(encoding, level);
    if (level < levels.size())
      format.axes.push_back(axis);
    else if (axis != level)
      return std::nullopt;
  }
  format.hasRows =
      levels.size() > 1 && llvm::all_of(levels.drop_back(), isDense);
  return format;
}

RankedTensorType SparseFormat::getValuesType(Type type) const {
  auto tensor = cast<RankedTensorType>(type);
  SmallVector<int64_t> shape(tensor.getShape().drop_front(axes.size() - 1));
  shape.front() = ShapedType::kDynamic;
  return RankedTensorType::get(shape, tensor.getElementType());
}

RankedTensorType autodiff::getSparseType(RankedTensorType dense,
                                         int64_t numSparseAxes, bool hasRows) {
  SmallVector<LevelType> levels(dense.getRank(), LevelFormat::Dense);
  for (int64_t level = hasRows ? numSparseAxes - 1 : 0; level < numSparseAxes;
       ++level)
    levels[level] = *sparse_tensor::buildLevelType(
        hasRows || level == 0 ? LevelFormat::Compressed
                              : LevelFormat::Singleton,
        /*ordered=*/true, /*unique=*/level + 1 == numSparseAxes);
  return dense.cloneWithEncoding(
      sparse_tensor::SparseTensorEncodingAttr::get(dense.getContext(), levels));
}

Value autodiff::getPatternOperand(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_present<WithValuesOp, SparseSampleOp, SddmmOp, SampledProductOp,
                      SelectedInverseOp, SparseSoftmaxOp, SparseDenseAddOp,
                      SparseMulOp, SparseDivOp, ExpectShapeOp>(op))
    return op->getOperand(0);
  return nullptr;
}
