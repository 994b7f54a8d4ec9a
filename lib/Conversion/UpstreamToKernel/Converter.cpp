//===- Converter.cpp - Checks and casts for every conversion --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Converter.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::upstream;

SmallVector<Value> OpConverter::materialize(ArrayRef<OpFoldResult> indices) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), indices);
}

Value OpConverter::read(Value tensor, ValueRange indices) {
  return createOrFold<tensor::ExtractOp>(tensor, indices);
}

Value OpConverter::readOr(Value tensor, ValueRange indices,
                          function_ref<Value()> otherwise) {
  auto branch =
      scf::IfOp::create(*this, getElementTypeOrSelf(tensor),
                        buildIsInRange(*this, indices, getShape(tensor)),
                        /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, read(tensor, indices));
  setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(*this, otherwise());
  return branch.getResult(0);
}

void OpConverter::store(arith::AtomicRMWKind kind, Value value, Value dest,
                        ValueRange indices) {
  kernel::StoreOp::create(*this, kind, value, dest, indices);
}

void OpConverter::check(Value condition, const Twine &message,
                        ArrayRef<OpFoldResult> values) {
  if (isTrue(condition))
    return;
  kernel::CheckOp::create(
      *this, condition,
      ("'" + op->getName().getStringRef() + "' " + message).str(),
      materialize(values));
}

void OpConverter::checkExtent(const Twine &what, unsigned axis,
                              OpFoldResult actual, OpFoldResult expected) {
  if (actual != expected)
    check(index(actual).eq(expected),
          "shape mismatch: axis " + Twine(axis) + " of " + what +
              " has size {}, but should have {}",
          {actual, expected});
}

void OpConverter::checkShape(const Twine &what, Value tensor,
                             ArrayRef<OpFoldResult> expected) {
  for (auto [axis, extent] : llvm::enumerate(expected))
    checkExtent(what, axis, kernel::getExtent(*this, tensor, axis), extent);
}

void OpConverter::checkIndex(OpFoldResult index, unsigned axis,
                             OpFoldResult extent) {
  check(buildIsInRange(*this, index, extent),
        "index {} is out of range for axis " + Twine(axis) + " of size {}",
        {index, extent});
}

kernel::Extents OpConverter::checkSizes(ArrayRef<OpFoldResult> sizes) {
  kernel::Extents checked;
  for (OpFoldResult size : sizes) {
    check(buildIsNonNegative(*this, size), "size {} is negative", size);
    std::optional<int64_t> known = getConstantIntValue(size);
    checked.push_back(known ? getIndexAttr(std::max<int64_t>(*known, 0))
                            : size);
  }
  return checked;
}

Value OpConverter::castTo(Type type, Value tensor) {
  if (tensor.getType() == type)
    return tensor;
  kernel::Extents shape = getShape(tensor);
  for (auto [axis, size] : llvm::enumerate(cast<TensorType>(type).getShape())) {
    if (ShapedType::isDynamic(size))
      continue;
    checkExtent("the value", axis, shape[axis], index(size));
    shape[axis] = index(size);
  }
  // If the types are incompatible, a check above always fails. The IR must
  // still be valid, since this may be in a branch that never runs.
  if (!tensor::CastOp::areCastCompatible(tensor.getType(), type))
    tensor =
        kernel::buildEmpty(*this, getLoc(), shape, getElementTypeOrSelf(type));
  return createOrFold<tensor::CastOp>(type, tensor);
}

LogicalResult OpConverter::replace(ValueRange results) {
  SmallVector<Value> values;
  for (auto [type, result] : llvm::zip_equal(op->getResultTypes(), results))
    values.push_back(castTo(type, result));
  op->replaceAllUsesWith(values);
  op->erase();
  return success();
}
