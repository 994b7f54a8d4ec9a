//===- IndexInference.cpp - Shape functions as index arithmetic -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/IR/IndexInference.h"

#include "OpSupport.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

IndexInference::IndexInference(ImplicitLocOpBuilder &builder, Operation *op)
    : Inference(std::nullopt, op->getName().getStringRef(),
                op->getResultTypes()),
      builder(builder), op(op) {}

SmallVector<SmallVector<OpFoldResult>> IndexInference::run() {
  cast<ShapeFunctionOpInterface>(op).inferShapes(*this);
  SmallVector<SmallVector<OpFoldResult>> results;
  for (const Dims &shape : getResultShapes())
    results.push_back(
        llvm::map_to_vector(shape, [&](Dim dim) { return unwrap(dim); }));
  return results;
}

Dim IndexInference::wrap(OpFoldResult value) {
  if (std::optional<int64_t> number = getConstantIntValue(value)) {
    auto constant = dyn_cast<Value>(value);
    return constant && constant.getType().isInteger(1) ? *number != 0 : *number;
  }
  unsigned symbol = llvm::find(symbols, cast<Value>(value)) - symbols.begin();
  if (symbol == symbols.size())
    symbols.push_back(cast<Value>(value));
  return {*this, symbol};
}

Dims IndexInference::wrap(ArrayRef<OpFoldResult> values) {
  return llvm::map_to_vector<4>(values,
                                [&](OpFoldResult x) { return wrap(x); });
}

OpFoldResult IndexInference::unwrap(Dim dim) const {
  if (std::optional<int64_t> number = dim.getNumber())
    return builder.getIndexAttr(*number);
  return dim.isUnknown() ? OpFoldResult() : symbols[*dim.getSymbol()];
}

Dims IndexInference::getDims(Value value) {
  if (!isa<RankedTensorType>(value.getType()))
    return {};
  return wrap(tensor::getMixedSizes(builder, builder.getLoc(), value));
}

Dims IndexInference::getEntries(Value shape) {
  Dims entries = Inference::getEntries(shape);
  for (auto [position, entry] : llvm::enumerate(entries))
    if (entry.isUnknown())
      entry = wrap(builder.createOrFold<arith::IndexCastOp>(
          builder.getIndexType(),
          builder.createOrFold<tensor::ExtractOp>(
              shape, Index(builder, int64_t(position)).getValue())));
  return entries;
}

Dim IndexInference::compute(Dim::Operator kind, ArrayRef<Dim> operands) {
  auto get = [&](unsigned i) { return Index(builder, unwrap(operands[i])); };
  switch (kind) {
  case Dim::Operator::Add:
    return wrap((get(0) + get(1)).getFoldResult());
  case Dim::Operator::Sub:
    return wrap((get(0) - get(1)).getFoldResult());
  case Dim::Operator::Mul:
    return wrap((get(0) * get(1)).getFoldResult());
  case Dim::Operator::Div:
    return wrap((get(0) / get(1)).getFoldResult());
  case Dim::Operator::Min:
    return wrap(get(0).min(get(1)).getFoldResult());
  case Dim::Operator::Max:
    return wrap(get(0).max(get(1)).getFoldResult());
  case Dim::Operator::Equal:
    return wrap(get(0).eq(get(1)));
  case Dim::Operator::AtMost:
    return wrap(get(0).le(get(1)));
  case Dim::Operator::And:
    return wrap(builder.createOrFold<arith::AndIOp>(get(0).getValue(),
                                                    get(1).getValue()));
  case Dim::Operator::Or:
    return wrap(builder.createOrFold<arith::OrIOp>(get(0).getValue(),
                                                   get(1).getValue()));
  case Dim::Operator::Select:
    return wrap(get(1).where(get(0).getValue(), get(2)).getFoldResult());
  }
  llvm_unreachable("unknown operator");
}

Dim IndexInference::equate(Dim a, Dim b, Describe) {
  return a.isUnknown() || b.getNumber() ? b : a;
}

Dim IndexInference::combine(Dim a, Dim b, Describe describe) {
  if (a.getNumber() || b.getNumber())
    return Inference::combine(a, b, describe);
  return a.is(b) ? a : b.where(a.eq(1), a);
}

LogicalResult
autodiff::detail::reifyResultShapes(Operation *op, OpBuilder &builder,
                                    ReifiedRankedShapedTypeDims &shapes) {
  if (lacksRank(op))
    return failure();
  ImplicitLocOpBuilder here(op->getLoc(), builder);
  for (auto [result, shape] :
       llvm::zip(op->getResults(), IndexInference(here, op).run())) {
    if (!isa<ShapedType>(result.getType()))
      continue;
    // Upstream wants an attribute exactly where the type has a static extent.
    for (auto [extent, size] : llvm::zip_equal(shape, getShape(result))) {
      if (ShapedType::isStatic(size))
        extent = builder.getIndexAttr(size);
      else if (extent)
        extent = Index(here, extent).getValue();
      else
        return failure();
    }
    shapes.push_back(shape);
  }
  return success();
}
