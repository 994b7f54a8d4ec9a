//===- Threads.cpp - Threads that work together ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Threads.h"

#include "Atomics.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

static Value buildWord(ImplicitLocOpBuilder &builder, int32_t value) {
  return arith::ConstantIntOp::create(builder, value, 32);
}

/// Returns the `value` of another of the lanes in `mask`. If that lane is
/// outside the warp, the result is this lane's own.
static Value shuffle(ImplicitLocOpBuilder &builder, Value mask, Value value,
                     NVVM::ShflKind kind, int32_t distance) {
  Type type = value.getType(), i32 = builder.getI32Type();
  if (isa<ComplexType>(type)) {
    Value re = shuffle(builder, mask, complex::ReOp::create(builder, value),
                       kind, distance);
    Value im = shuffle(builder, mask, complex::ImOp::create(builder, value),
                       kind, distance);
    return complex::CreateOp::create(builder, type, re, im);
  }
  Value bits = toBits(builder, value);
  auto move = [&](Value word) {
    word = convertScalarToDtype(builder, builder.getLoc(), word, i32,
                                /*isUnsignedCast=*/true);
    Value offset = buildWord(builder, distance);
    Value lastLane =
        buildWord(builder, kind == NVVM::ShflKind::up ? 0 : warpSize - 1);
    word = NVVM::ShflOp::create(builder, i32, mask, word, offset, lastLane,
                                kind, /*return_value_and_is_valid=*/UnitAttr());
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

/// A bit for each lane of `mask` in which `condition` holds.
static Value ballot(ImplicitLocOpBuilder &builder, Value mask,
                    Value condition) {
  return NVVM::VoteSyncOp::create(builder, builder.getI32Type(), mask,
                                  condition, NVVM::VoteSyncKind::ballot);
}

static Value differ(ImplicitLocOpBuilder &builder, Value a, Value b) {
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::ne, a, b);
}

Index kernel::maskBits(ImplicitLocOpBuilder &builder, Index a,
                       Index::Operand b) {
  Value left = Index(builder, a.getFoldResult()).getValue();
  return {builder, builder.createOrFold<arith::AndIOp>(
                       left, (Index(builder, 0) + b).getValue())};
}

//===----------------------------------------------------------------------===//
// Team
//===----------------------------------------------------------------------===//

Index Team::getRank() const {
  if (size.is(kernel.numThreads))
    return kernel.getThread();
  return maskBits(builder, kernel.getThread(), size - 1);
}

Value Team::getMask() const {
  if (size.getConstant().value_or(0) >= warpSize)
    return buildWord(builder, -1);
  Index lanes = size.min(warpSize);
  auto shift = [&](Index bits, Index distance) {
    Value shifted = bits.getValue();
    return Index(builder, builder.createOrFold<arith::ShLIOp>(
                              shifted, distance.getValue()));
  };
  Index first =
      maskBits(builder, kernel.getThread(), Index(builder, warpSize) - lanes);
  return arith::IndexCastOp::create(
      builder, builder.getI32Type(),
      shift(shift({builder, 1}, lanes) - 1, first).getValue());
}

void Team::synchronize() const {
  if (size.is(1))
    return;
  when(builder, size.gt(warpSize), [&] { gpu::BarrierOp::create(builder); });
  when(builder, size.le(warpSize),
       [&] { NVVM::SyncWarpOp::create(builder, getMask()); });
}

void Team::leaveIfIncomplete() const {
  if (size.is(1))
    return;
  // Votes count only the threads that have not exited.
  auto exitUnlessEqual = [&](Value a, Value b) {
    when(builder, differ(builder, a, b), [&] { NVVM::Exit::create(builder); });
  };
  when(builder, size.gt(warpSize), [&] {
    auto count = NVVM::BarrierOp::create(
        builder, builder.getI32Type(), /*barrierId=*/Value(),
        /*numberOfThreads=*/Value(),
        builder.getAttr<NVVM::BarrierReductionAttr>(
            NVVM::BarrierReduction::POPC),
        buildWord(builder, 1));
    exitUnlessEqual(count.getRes(),
                    buildWord(builder, int32_t(kernel.numThreads)));
  });
  when(builder, size.le(warpSize), [&] {
    Value mask = getMask();
    exitUnlessEqual(
        ballot(builder, mask, arith::ConstantIntOp::create(builder, 1, 1)),
        mask);
  });
}

void Team::reduceAcrossWarps(AtomicRMWKind kind, MutableArrayRef<Value> values,
                             Index bits, Value needsTotal) const {
  Value isNeeded = bits.ne(0);
  Index thread = kernel.getThread();
  Index first = thread - maskBits(builder, thread, bits);
  int64_t count = std::ssize(values);
  auto getExchange = [&] {
    return kernel.getExchangeBuffer(values.front().getType());
  };
  when(builder, isNeeded, [&] {
    for (auto [position, value] : llvm::enumerate(values))
      kernel.set(getExchange(), value, thread * count + position);
    gpu::BarrierOp::create(builder);
  });
  for (auto [position, value] : llvm::enumerate(values)) {
    auto sum = [&, position = position] {
      Value exchange = getExchange();
      Value total = kernel.get(exchange, first * count + position);
      for (int64_t warp = warpSize; warp < kernel.numThreads;
           warp += warpSize) {
        auto add = [&] {
          return buildCombine(
              builder, builder.getLoc(), kind, total,
              kernel.get(exchange, (first + warp) * count + position));
        };
        total =
            when(builder, maskBits(builder, bits, warp).eq(warp), add, total);
      }
      return total;
    };
    value = when(builder, buildAnd(builder, isNeeded, needsTotal), sum, value);
  }
  when(builder, isNeeded, [&] { gpu::BarrierOp::create(builder); });
}

void Team::reduce(AtomicRMWKind kind, MutableArrayRef<Value> values, Index bits,
                  Value needsTotal) const {
  if (bits.is(0))
    return;
  Value mask = getMask();
  for (int32_t distance = 1; distance < warpSize; distance *= 2) {
    Value isNeeded = maskBits(builder, bits, distance).ne(0);
    for (Value &value : values) {
      auto combine = [&] {
        return buildCombine(
            builder, builder.getLoc(), kind, value,
            shuffle(builder, mask, value, NVVM::ShflKind::bfly, distance));
      };
      value = when(builder, isNeeded, combine, value);
    }
  }
  if (size.getConstant().value_or(kernel.numThreads) <= warpSize)
    return;
  size_t batch = vectorBytes / getElementBytes(values.front().getType());
  for (size_t next = 0; next < values.size(); next += batch)
    reduceAcrossWarps(kind, values.drop_front(next).take_front(batch),
                      maskBits(builder, bits, -warpSize), needsTotal);
}

Value Team::reduceScatter(AtomicRMWKind kind, SmallVector<Value> values) const {
  Value mask = getMask();
  // In each round, a lane hands half of its values to its partner.
  for (int32_t distance = 1; values.size() > 1; distance *= 2) {
    Value isUpper = maskBits(builder, kernel.getThread(), distance).ne(0);
    for (size_t i : llvm::seq(values.size() / 2)) {
      Value lower = values[2 * i], upper = values[2 * i + 1];
      Value kept = arith::SelectOp::create(builder, isUpper, upper, lower);
      Value given = arith::SelectOp::create(builder, isUpper, lower, upper);
      values[i] = buildCombine(
          builder, builder.getLoc(), kind, kept,
          shuffle(builder, mask, given, NVVM::ShflKind::bfly, distance));
    }
    values.truncate(values.size() / 2);
  }
  return values.front();
}

//===----------------------------------------------------------------------===//
// Combiner
//===----------------------------------------------------------------------===//

Combiner::Combiner(Kernel &kernel, StoreOp store)
    : kernel(kernel), kind(store.getKind()) {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Type type = store.getValue().getType();
  Extents shape = getExtents(builder, store.getDest());
  buffer = buildView(builder, store.getLoc(), store.getDest(),
                     product(builder, shape).getFoldResult());
  Value identity = buildIdentity(builder, store.getLoc(), kind, type);
  kernel.set(total = kernel.allocatePrivate(type), identity);
  kernel.set(element = kernel.allocatePrivate(builder.getIndexType()),
             Index(builder, -1).getValue());

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(store);
  Index next = linearize(builder, store.getIndices(), shape);
  when(builder, next.ne(kernel.get(element)), [&] {
    commit();
    kernel.set(total, identity);
    kernel.set(element, next.getValue());
  });
  Access::get(store)->redirect(total, Index(builder, 0).getValue());
}

void Combiner::mergeLanes() {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Value all = buildWord(builder, -1);
  Index index(builder, kernel.get(element));
  Index lane = maskBits(builder, kernel.getThread(), warpSize - 1);
  Value continues = buildAnd(
      builder, lane.gt(0),
      index.eq(shuffle(builder, all, index.getValue(), NVVM::ShflKind::up, 1)));
  Value followers = ballot(builder, all, continues);
  when(builder, differ(builder, followers, buildWord(builder, 0)), [&] {
    // This segmented reduction adds a later lane's value only if that lane is
    // in the same run.
    Type i64 = builder.getI64Type();
    Value wide = arith::ExtUIOp::create(builder, i64, followers);
    Value after = arith::ShRUIOp::create(
        builder, wide,
        arith::IndexCastOp::create(builder, i64, (lane + 1).getValue()));
    Value value = kernel.get(total);
    for (int32_t distance = 1; distance < warpSize; distance *= 2) {
      Value between = arith::ConstantIntOp::create(
          builder, (int64_t(1) << distance) - 1, 64);
      Value leavesRun = differ(
          builder, arith::AndIOp::create(builder, after, between), between);
      Value other =
          shuffle(builder, all, value, NVVM::ShflKind::down, distance);
      value = arith::SelectOp::create(
          builder, leavesRun, value,
          buildCombine(builder, builder.getLoc(), kind, value, other));
    }
    kernel.set(total, value);
    kernel.set(element, Index(builder, -1).where(continues, index).getValue());
  });
}

void Combiner::commit() {
  ImplicitLocOpBuilder &builder = kernel.builder;
  Index index(builder, kernel.get(element));
  when(builder, index.ge(0), [&] {
    makeAtomic(StoreOp::create(builder, kind, kernel.get(total), buffer,
                               index.getValue()));
  });
}
