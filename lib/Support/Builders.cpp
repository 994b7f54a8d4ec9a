//===- Builders.cpp - Small builders of upstream's ops --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/Builders.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

using arith::AtomicRMWKind;

SmallVector<Value> autodiff::join(std::initializer_list<ValueRange> ranges) {
  SmallVector<Value> values;
  for (ValueRange range : ranges)
    llvm::append_range(values, range);
  return values;
}

Value autodiff::buildSplat(OpBuilder &builder, Location loc,
                           ArrayRef<OpFoldResult> shape, Value scalar) {
  return tensor::SplatOp::create(builder, loc, scalar, shape);
}

Value autodiff::buildCombine(OpBuilder &builder, Location loc,
                             AtomicRMWKind kind, Value old, Value value) {
  if (kind == AtomicRMWKind::assign)
    return value;
  if (!isa<ComplexType>(value.getType()))
    return arith::getReductionOp(kind, builder, loc, old, value);
  if (kind == AtomicRMWKind::addf)
    return complex::AddOp::create(builder, loc, old, value);
  return complex::MulOp::create(builder, loc, old, value);
}

Value autodiff::buildIdentity(OpBuilder &builder, Location loc,
                              AtomicRMWKind kind, Type type) {
  // Upstream asks for the width of the type, and an index has none.
  if (type.isIndex())
    return arith::ConstantIndexOp::create(
        builder, loc,
        cast<IntegerAttr>(arith::getIdentityValueAttr(
                              kind, builder.getI64Type(), builder, loc))
            .getInt());
  auto complexType = dyn_cast<ComplexType>(type);
  if (!complexType)
    return arith::getIdentityValue(kind, type, builder, loc);
  Type part = complexType.getElementType();
  return complex::ConstantOp::create(
      builder, loc, type,
      builder.getArrayAttr(
          {arith::getIdentityValueAttr(kind, part, builder, loc),
           builder.getZeroAttr(part)}));
}

Value autodiff::buildShapeTensor(ImplicitLocOpBuilder &builder,
                                 ArrayRef<OpFoldResult> extents) {
  if (std::optional<SmallVector<int64_t>> sizes = getConstantIntValues(extents))
    return arith::ConstantOp::create(builder, builder.getI64TensorAttr(*sizes));
  Type i64 = builder.getI64Type();
  auto entries = llvm::map_to_vector(extents, [&](OpFoldResult x) -> Value {
    if (std::optional<int64_t> size = getConstantIntValue(x))
      return arith::ConstantIntOp::create(builder, i64, *size);
    return arith::IndexCastOp::create(builder, i64, cast<Value>(x));
  });
  return tensor::FromElementsOp::create(builder, entries);
}

SmallVector<Value>
autodiff::buildWhile(ImplicitLocOpBuilder &builder, ValueRange inits,
                     function_ref<Value(ValueRange)> continues,
                     function_ref<SmallVector<Value>(ValueRange)> step) {
  auto buildBefore = [&](OpBuilder &, Location, ValueRange state) {
    scf::ConditionOp::create(builder, continues(state), state);
  };
  auto buildAfter = [&](OpBuilder &, Location, ValueRange state) {
    scf::YieldOp::create(builder, step(state));
  };
  return scf::WhileOp::create(builder, inits.getTypes(), inits, buildBefore,
                              buildAfter)
      .getResults();
}
