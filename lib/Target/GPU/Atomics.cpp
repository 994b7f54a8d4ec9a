//===- Atomics.cpp - Atomic updates of one element ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Atomics.h"

#include "Kernel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

static constexpr StringLiteral atomicAttrName = "ad_kernel.atomic";

static Type getBitsType(Type type) {
  return IntegerType::get(type.getContext(), CHAR_BIT * getElementBytes(type));
}

Value kernel::toBits(ImplicitLocOpBuilder &builder, Value value) {
  Type type = value.getType(), bits = getBitsType(type);
  if (type.isIndex())
    return arith::IndexCastOp::create(builder, bits, value);
  if (type.isInteger() && type != bits)
    return arith::ExtUIOp::create(builder, bits, value);
  return builder.createOrFold<arith::BitcastOp>(bits, value);
}

Value kernel::fromBits(ImplicitLocOpBuilder &builder, Value bits, Type type) {
  if (type.isIndex())
    return arith::IndexCastOp::create(builder, type, bits);
  if (type.isInteger() && type != bits.getType())
    return arith::TruncIOp::create(builder, type, bits);
  return builder.createOrFold<arith::BitcastOp>(type, bits);
}

bool kernel::hasAtomic(AtomicRMWKind kind, Type type) {
  // Atomic updates and shuffles move at most 8 bytes.
  if (auto complex = dyn_cast<ComplexType>(type))
    return kind == AtomicRMWKind::addf &&
           hasAtomic(kind, complex.getElementType());
  return getElementBytes(type) <= 8;
}

static void buildAtomic(ImplicitLocOpBuilder &builder, AtomicRMWKind kind,
                        Value value, Value buffer, Value index) {
  Type type = value.getType();
  auto view = [&](Type element, int64_t count) {
    return buildView(builder, builder.getLoc(), buffer,
                     {builder.getIndexAttr(count)}, element, index);
  };
  Value first = Index(builder, 0).getValue();
  if (auto complex = dyn_cast<ComplexType>(type)) {
    Value parts = view(complex.getElementType(), 2);
    buildAtomic(builder, kind, complex::ReOp::create(builder, value), parts,
                first);
    buildAtomic(builder, kind, complex::ImOp::create(builder, value), parts,
                Index(builder, 1).getValue());
    return;
  }
  auto useInstruction = [&] {
    memref::AtomicRMWOp::create(builder, kind, value, buffer, index);
  };
  auto compareAndSwap = [&] {
    auto retry = memref::GenericAtomicRMWOp::create(
        builder, view(getBitsType(type), 1), first);
    ImplicitLocOpBuilder inner =
        ImplicitLocOpBuilder::atBlockEnd(builder.getLoc(), retry.getBody());
    Value old = fromBits(inner, retry.getCurrentValue(), type);
    memref::AtomicYieldOp::create(
        inner,
        toBits(inner, buildCombine(inner, inner.getLoc(), kind, old, value)));
  };
  if (kind == AtomicRMWKind::addf && type.isF32()) {
    // The instruction flushes subnormal numbers to zero. Beside a term of
    // 2^-100 or more, that loses less than rounding does.
    Value size = math::AbsFOp::create(builder, value);
    auto exceeds = [&](float bound) -> Value {
      return arith::CmpFOp::create(
          builder, arith::CmpFPredicate::UGT, size,
          arith::ConstantOp::create(builder, builder.getF32FloatAttr(bound)));
    };
    Value isLarge = exceeds(0x1p-100F);
    when(builder, isLarge, useInstruction);
    when(builder, buildAnd(builder, buildNot(builder, isLarge), exceeds(0)),
         compareAndSwap);
    return;
  }
  if (kind == AtomicRMWKind::addf
          ? type.isF64()
          : kind != AtomicRMWKind::muli &&
                (type.isInteger(32) || type.isInteger(64)))
    return useInstruction();
  compareAndSwap();
}

void kernel::makeAtomic(StoreOp store) {
  store->setAttr(atomicAttrName, UnitAttr::get(store.getContext()));
}

void kernel::lowerAtomicStores(Operation *root) {
  root->walk([](StoreOp store) {
    if (!store->hasAttr(atomicAttrName))
      return;
    ImplicitLocOpBuilder builder(store.getLoc(), store);
    buildAtomic(builder, store.getKind(), store.getValue(), store.getDest(),
                llvm::getSingleElement(store.getIndices()));
    store.erase();
  });
}
