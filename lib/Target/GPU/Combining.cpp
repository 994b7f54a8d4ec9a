//===- Combining.cpp - Many threads that update one element ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

static Type getBitsType(Type type) {
  return IntegerType::get(type.getContext(), CHAR_BIT * getElementBytes(type));
}

/// These convert between a real `value` and an integer with the same
/// representation in memory.
static Value toBits(ImplicitLocOpBuilder &builder, Value value) {
  Type type = value.getType(), bits = getBitsType(type);
  if (type.isIndex())
    return arith::IndexCastOp::create(builder, bits, value);
  if (type.isInteger() && type != bits)
    return arith::ExtUIOp::create(builder, bits, value);
  return builder.createOrFold<arith::BitcastOp>(bits, value);
}

static Value fromBits(ImplicitLocOpBuilder &builder, Value bits, Type type) {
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

void kernel::buildAtomic(ImplicitLocOpBuilder &builder, AtomicRMWKind kind,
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
  if ((kind == AtomicRMWKind::addf && (type.isF32() || type.isF64())) ||
      (kind != AtomicRMWKind::muli &&
       (type.isInteger(32) || type.isInteger(64)))) {
    memref::AtomicRMWOp::create(builder, kind, value, buffer, index);
    return;
  }
  auto retry = memref::GenericAtomicRMWOp::create(
      builder, view(getBitsType(type), 1), first);
  ImplicitLocOpBuilder inner =
      ImplicitLocOpBuilder::atBlockEnd(builder.getLoc(), retry.getBody());
  Value old = fromBits(inner, retry.getCurrentValue(), type);
  memref::AtomicYieldOp::create(
      inner,
      toBits(inner, buildCombine(inner, inner.getLoc(), kind, old, value)));
}

/// Returns the `value` of the lane that is `distance` away, or the lane's own
/// if that is outside the warp.
static Value shuffle(ImplicitLocOpBuilder &builder, Value value,
                     int32_t distance, gpu::ShuffleMode mode) {
  Type type = value.getType(), i32 = builder.getI32Type();
  if (isa<ComplexType>(type)) {
    Value re =
        shuffle(builder, complex::ReOp::create(builder, value), distance, mode);
    return complex::CreateOp::create(
        builder, type, re,
        shuffle(builder, complex::ImOp::create(builder, value), distance,
                mode));
  }
  Value bits = toBits(builder, value);
  auto move = [&](Value word) {
    word = convertScalarToDtype(builder, builder.getLoc(), word, i32,
                                /*isUnsignedCast=*/true);
    word = gpu::ShuffleOp::create(builder, word, distance, warpSize, mode)
               .getShuffleResult();
    return convertScalarToDtype(builder, builder.getLoc(), word, bits.getType(),
                                /*isUnsignedCast=*/true);
  };
  Value moved = move(bits);
  if (bits.getType().isInteger(64)) {
    Value half = arith::ConstantIntOp::create(builder, 32, 64);
    Value high = move(arith::ShRUIOp::create(builder, bits, half));
    moved = arith::OrIOp::create(builder, moved,
                                 arith::ShLIOp::create(builder, high, half));
  }
  return fromBits(builder, moved, type);
}

/// A bit for each lane in which `condition` holds.
static Value ballot(ImplicitLocOpBuilder &builder, Value condition) {
  return NVVM::VoteSyncOp::create(builder, builder.getI32Type(),
                                  arith::ConstantIntOp::create(builder, -1, 32),
                                  condition, NVVM::VoteSyncKind::ballot);
}

static Value isNonzero(ImplicitLocOpBuilder &builder, Value bits) {
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, bits,
                               arith::ConstantIntOp::create(builder, 0, 32));
}

Combiner::Combiner(Kernel &kernel, StoreOp store, int64_t stride)
    : kernel(kernel), kind(store.getKind()), buffer(store.getDest()),
      stride(stride) {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Type type = store.getValue().getType();
  assert(llvm::isPowerOf2_64(stride) && stride <= warpSize &&
         "the stride must divide a warp");
  for (auto [value, index] :
       {std::pair(&term, &termIndex), std::pair(&total, &totalIndex)}) {
    kernel.set(*value = kernel.allocatePrivate(type),
               buildIdentity(builder, store.getLoc(), kind, type));
    kernel.set(*index = kernel.allocatePrivate(builder.getIndexType()),
               Index(builder, -1).getValue());
  }
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(store);
  kernel.set(term, store.getValue());
  kernel.set(termIndex, store.getIndices()[0]);
  store.erase();
}

void Combiner::takeTerm() {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Index next(builder, kernel.get(termIndex)),
      held(builder, kernel.get(totalIndex));
  Value moves =
      arith::AndIOp::create(builder, next.min(held).ge(0), next.ne(held));
  kernel.when(isNonzero(builder, ballot(builder, moves)), [&] { flush(); });
  kernel.when(next.ge(0), [&] {
    kernel.set(total, buildCombine(builder, builder.getLoc(), kind,
                                   kernel.get(total), kernel.get(term)));
    kernel.set(totalIndex, next.getValue());
    kernel.set(termIndex, Index(builder, -1).getValue());
  });
}

void Combiner::mergeLanes() {
  if (stride == warpSize)
    return;
  ImplicitLocOpBuilder &builder = kernel.builder;
  Index index(builder, kernel.get(totalIndex)),
      lane = kernel.getThread() % warpSize;
  Value continues =
      arith::AndIOp::create(builder, lane.ge(stride),
                            index.eq(shuffle(builder, index.getValue(), stride,
                                             gpu::ShuffleMode::UP)));
  Value followers = ballot(builder, continues);
  kernel.when(isNonzero(builder, followers), [&] {
    // A run is a series of lanes that update the same element. This segmented
    // reduction adds a later lane's value only if that lane is in the same run.
    Type i64 = builder.getI64Type();
    Value after = arith::ShRUIOp::create(
        builder, arith::ExtUIOp::create(builder, i64, followers),
        arith::IndexCastOp::create(builder, i64, (lane + stride).getValue()));
    Value value = kernel.get(total);
    for (int64_t distance = stride, bits = 1; distance < warpSize;
         bits |= bits << distance, distance *= 2) {
      Value between = arith::ConstantIntOp::create(builder, bits, 64);
      Value inRun = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::eq,
          arith::AndIOp::create(builder, after, between), between);
      Value other = shuffle(builder, value, distance, gpu::ShuffleMode::DOWN);
      value = arith::SelectOp::create(
          builder, inRun,
          buildCombine(builder, builder.getLoc(), kind, value, other), value);
    }
    kernel.set(total, value);
    kernel.set(totalIndex,
               Index(builder, -1).where(continues, index).getValue());
  });
}

void Combiner::commit() {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Index index(builder, kernel.get(totalIndex));
  kernel.when(index.ge(0), [&] {
    buildAtomic(builder, kind, kernel.get(total), buffer, index.getValue());
  });
  kernel.set(total, buildIdentity(builder, builder.getLoc(), kind,
                                  getElementTypeOrSelf(total)));
  kernel.set(totalIndex, Index(builder, -1).getValue());
}

void Combiner::flush() {
  mergeLanes();
  commit();
}

void Combiner::flushBlock() {
  ImplicitLocOpBuilder &builder = kernel.builder;
  int64_t count = kernel.numThreads / warpSize * stride;
  Value totals = kernel.allocateShared(count, getElementTypeOrSelf(total));
  Value indices = kernel.allocateShared(count, builder.getIndexType());
  mergeLanes();
  Index thread = kernel.getThread(), lane = thread % warpSize;
  kernel.when(
      arith::AndIOp::create(builder, lane.lt(stride), thread.ge(warpSize)),
      [&] {
        Value slot = (thread / warpSize * stride + lane).getValue();
        memref::StoreOp::create(builder, kernel.get(total), totals, slot);
        memref::StoreOp::create(builder, kernel.get(totalIndex), indices, slot);
        kernel.set(totalIndex, Index(builder, -1).getValue());
      });
  gpu::BarrierOp::create(builder);
  kernel.when(thread.lt(stride), [&] {
    kernel.loop(thread + stride, {builder, count}, stride, [&](Index slot) {
      Index next(builder,
                 memref::LoadOp::create(builder, indices, slot.getValue())
                     .getResult());
      kernel.when(next.ne(kernel.get(totalIndex)), [&] { commit(); });
      Value other = memref::LoadOp::create(builder, totals, slot.getValue());
      kernel.set(total, buildCombine(builder, builder.getLoc(), kind,
                                     kernel.get(total), other));
      kernel.set(totalIndex, next.getValue());
    });
  });
  commit();
}
