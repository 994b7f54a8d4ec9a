//===- Vectorizer.cpp - Loops over vectors --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A value that is uniform across lanes stays a scalar. An index with a constant
// step is represented by its first lane. Divergent branches become masks. A
// combining store to a uniform address accumulates in a vector register.
//
//===----------------------------------------------------------------------===//

#include "Vectorizer.h"

#include "Accumulator.h"
#include "Borders.h"
#include "StoreGroups.h"
#include "autodiff/Kernel/Analysis/CostModel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Kernel/IR/Hints.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

#include "llvm/Support/CheckedArithmetic.h"
#include <cmath>

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;
using arith::AtomicRMWKind;

/// Chooses the number of lanes that fill a register with the widest element
/// that the body loads, stores or computes in floating point. Long loops use
/// two registers at a time, so that two chains of arithmetic overlap, unless
/// the body spills already.
static int64_t chooseLanes(NestOp nest, const Variations &variations,
                           unsigned vectorBits) {
  int64_t widest = 4;
  nest.getBody()->walk([&](Operation *op) {
    if (variations.isInvariant(op))
      return;
    if (std::optional<Access> access = Access::get(op))
      widest =
          std::max(widest, getElementBytes(access->getType().getElementType()));
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<Float64Type>))
      widest = 8;
  });
  int64_t lanes = vectorBits / CHAR_BIT / widest;
  int64_t extent = nest.getStaticExtents().back();
  if (ShapedType::isDynamic(extent) || extent >= 4 * lanes)
    return estimateCodeSize(nest) > CostModel::maxBodySize ? lanes : 2 * lanes;
  if (extent == 2 * lanes)
    return 2 * lanes;
  return std::min<int64_t>(lanes, llvm::PowerOf2Ceil(extent));
}

namespace {
class Vectorizer {
public:
  Vectorizer(OpBuilder &outer, NestOp nest, const Target &target)
      : builder(nest.getLoc(), outer), nest(nest),
        inductionVar(nest.getInductionVars().back()),
        variations(nest, inductionVar),
        lanes(chooseLanes(nest, variations, target.vectorBits)),
        cacheLineBytes(target.cacheLineBytes), hasFastMasks(target.hasAvx512()),
        isX86(target.isX86) {}

  void buildLoop(scf::ForOp around);

private:
  void hoistInvariants();
  /// Builds a loop over whole or masked vectors, or the body alone for one.
  void buildRange(Index begin, Index end, function_ref<void(Value)> buildStep);
  /// Builds the loop over the whole vectors, which end at `whole`.
  void buildWholeVectors(Index whole);
  Value buildRemainderMask(Value start);

  /// In these methods, `mask` selects the active lanes, of which there is at
  /// least one. A null mask means that all lanes are active.
  void buildBody(Value start, Value mask);
  void buildOps(Block &block, Value mask);
  void buildElementwise(Operation *op, Value mask);
  void build(scf::IfOp op, Value mask);
  void build(CheckOp op, Value mask);
  void build(memref::LoadOp op, Value mask);
  /// Carries out a combining store one lane after another, since they may meet.
  void combineInTurn(StoreOp op, Value mask);
  void build(StoreOp op, Value mask);
  /// Interleaves the values of `group`, and stores them as whole vectors.
  void build(const StoreGroup &group, Value mask);
  void build(memref::PrefetchOp op);
  Value load(Access access, Value mask);
  void store(Access access, Value vector, Value mask);

  /// Calls `visit` with the first lane and the width of each piece of the
  /// remainder. The widths are powers of two, so the pieces need no masks.
  void forEachPiece(function_ref<void(int64_t, int64_t)> visit);
  Value loadPieces(Value memory, Value start);
  /// Loads every `step`th element from `start` on.
  Value loadStrided(Value memory, Value start, int64_t step);
  /// Picks the lanes of `access` out of its whole buffer, if that fits one
  /// vector and the lanes are known. Otherwise returns null.
  Value loadFromWhole(Access access, Value memory);
  void storePieces(Value vector, Value memory, Value start);

  /// The buffer of `access`. One of `i1` is viewed as `i8`, since a vector of
  /// `i1` would be packed into bits. One of `bf16` is viewed as `i16`, since
  /// LLVM would round each lane that passes through a branch.
  Value getMemory(Access access);
  /// The addresses for a gather or a scatter, as a base index and a vector of
  /// offsets.
  std::pair<Value, Value> getAddresses(Access access);
  /// Builds the run-time test of whether an index of kind `Broadcast` is the
  /// same in all lanes.
  Value isUniform(Value index);
  /// For a short branch that compares an index with a bound, builds a test that
  /// all lanes take the same side as the first. Returns null for any other
  /// branch.
  Value doLanesAgree(scf::IfOp op);

  Value getScalar(Value value) { return scalars.lookupOrDefault(value); }
  Value getVector(Value value);
  VectorType vectorOf(Type type) { return VectorType::get(lanes, type); }
  Value splat(Value scalar);
  Value zeros(Type type);
  /// What a load gives in its inactive lanes.
  Value filler(Type type);
  Value laneNumbers(Type type, int64_t step = 1);
  Value restrict(Value mask, Value condition);
  Value negate(Value mask);
  Value any(Value mask);
  Value select(Value mask, Value active, Value inactive);

  using BuildValues = function_ref<SmallVector<Value>()>;
  ValueRange branch(Value condition, BuildValues buildThen,
                    BuildValues buildElse);
  void when(Value condition, function_ref<void()> buildThen);

  ScalarBuilder builder;
  NestOp nest;
  Value inductionVar;
  Variations variations;
  int64_t lanes, cacheLineBytes;
  bool hasFastMasks, isX86;
  /// The mask of the remainder, if its accesses are to be cut into pieces.
  Value cutMask;
  /// The conditions that are known in the code that is being built.
  DenseMap<Value, bool> outcomes;

  IRMapping scalars;
  DenseMap<Value, Value> vectors;
  DenseSet<Operation *> hoisted;
  llvm::MapVector<StoreOp, Accumulator> accumulators;
};
} // namespace

Value Vectorizer::splat(Value scalar) {
  VectorType type = vectorOf(scalar.getType());
  Attribute constant;
  if (matchPattern(scalar, m_Constant(&constant)) &&
      isa<IntegerAttr, FloatAttr>(constant))
    return arith::ConstantOp::create(builder,
                                     DenseElementsAttr::get(type, constant));
  return vector::BroadcastOp::create(builder, type, scalar);
}

Value Vectorizer::zeros(Type type) {
  return arith::ConstantOp::create(builder,
                                   builder.getZeroAttr(vectorOf(type)));
}

/// If LLVM 22 knows that a lane of both operands of a division is 0, it takes
/// the quotient for 0 too, and drops the mask that would hide the NaN.
Value Vectorizer::filler(Type type) {
  if (!isa<FloatType>(type))
    return zeros(type);
  return arith::ConstantOp::create(builder, builder.getOneAttr(vectorOf(type)));
}

Value Vectorizer::laneNumbers(Type type, int64_t step) {
  SmallVector<Attribute> numbers;
  for (int64_t lane : llvm::seq(lanes))
    // The product may wrap, but only in lanes that are masked off.
    numbers.push_back(
        builder.getIntegerAttr(type, int64_t(uint64_t(step) * lane)));
  return arith::ConstantOp::create(
      builder, DenseElementsAttr::get(vectorOf(type), numbers));
}

Value Vectorizer::restrict(Value mask, Value condition) {
  return mask ? arith::AndIOp::create(builder, mask, condition) : condition;
}

Value Vectorizer::negate(Value mask) {
  return arith::XOrIOp::create(
      builder, mask, splat(arith::ConstantIntOp::create(builder, 1, 1)));
}

Value Vectorizer::select(Value mask, Value active, Value inactive) {
  return mask ? arith::SelectOp::create(builder, mask, active, inactive)
              : active;
}

Value Vectorizer::any(Value mask) {
  return vector::ReductionOp::create(builder, vector::CombiningKind::OR, mask);
}

ValueRange Vectorizer::branch(Value condition, BuildValues buildThen,
                              BuildValues buildElse) {
  auto region = [&](BuildValues buildValues) {
    return [this, buildValues](OpBuilder &, Location) {
      scf::YieldOp::create(builder, buildValues());
    };
  };
  return scf::IfOp::create(builder, condition, region(buildThen),
                           region(buildElse))
      .getResults();
}

void Vectorizer::when(Value condition, function_ref<void()> buildThen) {
  scf::IfOp::create(builder, condition, [&](OpBuilder &, Location) {
    buildThen();
    scf::YieldOp::create(builder);
  });
}

Value Vectorizer::isUniform(Value index) {
  if (variations[index].kind != Variation::Broadcast)
    return arith::ConstantIntOp::create(builder, 0, 1);
  Operation *op = index.getDefiningOp();
  Value inner =
      isUniform(op->getOperand(variations[op->getOperand(0)] ? 0 : 1));
  auto broadcast = dyn_cast<BroadcastIndexOp>(op);
  if (!broadcast)
    return inner;
  return builder.createOrFold<arith::OrIOp>(
      Index(builder, getScalar(broadcast.getTo())).eq(1), inner);
}

Value Vectorizer::getVector(Value value) {
  Variation variation = variations[value];
  if (variation.kind >= Variation::Linear)
    return vectors.at(value);
  Value first = splat(getScalar(value));
  if (!variation)
    return first;
  if (variation.kind == Variation::Constant)
    return arith::AddIOp::create(builder, first,
                                 laneNumbers(value.getType(), variation.step));
  Value varying =
      arith::AddIOp::create(builder, first, laneNumbers(value.getType()));
  return select(isUniform(value), first, varying);
}

Value Vectorizer::getMemory(Access access) {
  Value base = getScalar(access.getBase());
  Type type = access.getType().getElementType();
  if (!type.isInteger(1) && !type.isBF16())
    return base;
  return buildView(builder, builder.getLoc(), base, getExtents(builder, base),
                   builder.getIntegerType(CHAR_BIT * getElementBytes(type)));
}

std::pair<Value, Value> Vectorizer::getAddresses(Access access) {
  Value index = access.getIndices()[0];
  Variation variation = variations[index];
  if (variation.kind == Variation::Constant && llvm::isInt<24>(variation.step))
    return {getScalar(index),
            laneNumbers(builder.getI32Type(), variation.step)};
  return {Index(builder, 0).getValue(), getVector(index)};
}

void Vectorizer::forEachPiece(function_ref<void(int64_t, int64_t)> visit) {
  int64_t count = nest.getStaticExtents().back() % lanes;
  for (int64_t first = 0, width; first < count; first += width) {
    width = int64_t(llvm::bit_floor(uint64_t(count - first)));
    visit(first, width);
  }
}

Value Vectorizer::loadPieces(Value memory, Value start) {
  Type stored = getElementTypeOrSelf(memory);
  Value vector = filler(stored);
  forEachPiece([&](int64_t first, int64_t width) {
    Value piece =
        vector::LoadOp::create(builder, VectorType::get(width, stored), memory,
                               (Index(builder, start) + first).getValue());
    SmallVector<int64_t> repeated, merged;
    for (int64_t lane : llvm::seq(lanes)) {
      repeated.push_back(lane % width);
      merged.push_back(lane / width == first / width ? lanes + lane : lane);
    }
    piece = vector::ShuffleOp::create(builder, piece, piece, repeated);
    vector = vector::ShuffleOp::create(builder, vector, piece, merged);
  });
  return vector;
}

Value Vectorizer::loadStrided(Value memory, Value start, int64_t step) {
  Value vector = zeros(getElementTypeOrSelf(memory));
  int64_t last = (lanes - 1) * step, end = std::max<int64_t>(last, 0) + 1;
  for (int64_t next = std::min<int64_t>(last, 0); next < end; next += lanes) {
    // The last load ends at the last element, beyond which there may be none.
    int64_t first = std::min(next, end - lanes);
    Value part = vector::LoadOp::create(
        builder, cast<VectorType>(vector.getType()), memory,
        (Index(builder, start) + first).getValue());
    SmallVector<int64_t> merged;
    for (int64_t lane : llvm::seq(lanes)) {
      int64_t place = lane * step - first;
      merged.push_back(place >= 0 && place < lanes ? lanes + place : lane);
    }
    vector = vector::ShuffleOp::create(builder, vector, part, merged);
  }
  return vector;
}

/// The value of an index that is a sum of constants.
static std::optional<int64_t> evaluate(Value index) {
  Operation *op = index.getDefiningOp();
  if (!isa_and_present<arith::AddIOp, arith::SubIOp>(op))
    return getConstantIntValue(index);
  std::optional<int64_t> left = evaluate(op->getOperand(0));
  std::optional<int64_t> right = getConstantIntValue(op->getOperand(1));
  if (!left || !right)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? llvm::checkedAdd(*left, *right)
                                : llvm::checkedSub(*left, *right);
}

/// A load that straddles recent stores must wait for them, and a masked one
/// keeps LLVM from holding the buffer in registers.
Value Vectorizer::loadFromWhole(Access access, Value memory) {
  Value index = access.getIndices()[0];
  int64_t size = access.getType().getDimSize(0);
  std::optional<int64_t> first = evaluate(getScalar(index));
  if (size < 2 || size > lanes || !first || !llvm::isInt<8>(*first) ||
      variations[index].step != 1 || (*first == 0 && size == lanes))
    return nullptr;
  Value whole = vector::LoadOp::create(
      builder, VectorType::get(size, getElementTypeOrSelf(memory)), memory,
      Index(builder, 0).getValue());
  // The lanes beyond the buffer are inactive.
  auto places = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
    return std::clamp<int64_t>(*first + lane, 0, size - 1);
  });
  return vector::ShuffleOp::create(builder, whole, whole, places);
}

void Vectorizer::storePieces(Value vector, Value memory, Value start) {
  forEachPiece([&](int64_t first, int64_t width) {
    Value piece = vector::ShuffleOp::create(
        builder, vector, vector,
        llvm::to_vector(llvm::seq(first, first + width)));
    vector::StoreOp::create(builder, piece, memory,
                            (Index(builder, start) + first).getValue());
  });
}

/// An index of kind `Broadcast` is treated as contiguous. The caller handles
/// the case in which it is uniform.
Value Vectorizer::load(Access access, Value mask) {
  Value memory = getMemory(access), index = access.getIndices()[0];
  Type stored = getElementTypeOrSelf(memory);
  VectorType type = vectorOf(stored);
  Value vector = loadFromWhole(access, memory);
  if (vector) {
    vector = select(mask, vector, filler(stored));
  } else if (!mask && variations[index].isShuffled()) {
    vector = loadStrided(memory, getScalar(index), variations[index].step);
  } else if (!variations[index].isContiguous()) {
    auto [start, offsets] = getAddresses(access);
    mask = mask ? mask : negate(zeros(builder.getI1Type()));
    vector = vector::GatherOp::create(builder, type, memory, start, offsets,
                                      mask, filler(stored));
  } else if (mask && mask == cutMask) {
    vector = loadPieces(memory, getScalar(index));
  } else if (mask) {
    vector = vector::MaskedLoadOp::create(
        builder, type, memory, getScalar(index), mask, filler(stored));
  } else {
    vector = vector::LoadOp::create(builder, type, memory, getScalar(index));
  }
  Type wanted = access.getType().getElementType();
  if (wanted.isBF16())
    return arith::BitcastOp::create(builder, vectorOf(wanted), vector);
  return wanted == stored
             ? vector
             : arith::TruncIOp::create(builder, vectorOf(wanted), vector);
}

void Vectorizer::store(Access access, Value vector, Value mask) {
  Value memory = getMemory(access), index = access.getIndices()[0];
  VectorType type = vectorOf(getElementTypeOrSelf(memory));
  if (getElementTypeOrSelf(vector).isBF16())
    vector = arith::BitcastOp::create(builder, type, vector);
  else if (vector.getType() != type)
    vector = arith::ExtUIOp::create(builder, type, vector);
  if (!variations[index].isContiguous()) {
    auto [start, offsets] = getAddresses(access);
    mask = mask ? mask : negate(zeros(builder.getI1Type()));
    vector::ScatterOp::create(builder, Type(), memory, start, offsets, mask,
                              vector);
  } else if (mask && mask == cutMask) {
    storePieces(vector, memory, getScalar(index));
  } else if (mask) {
    vector::MaskedStoreOp::create(builder, memory, getScalar(index), mask,
                                  vector);
  } else {
    vector::StoreOp::create(builder, vector, memory, getScalar(index));
  }
}

void Vectorizer::build(memref::LoadOp op, Value mask) {
  Value index = op.getIndices()[0];
  auto varying = [&] { return SmallVector{load(*Access::get(op), mask)}; };
  auto uniform = [&] {
    return SmallVector{splat(memref::LoadOp::create(
        builder, getScalar(op.getMemRef()), getScalar(index)))};
  };
  Value vector = variations[index].kind == Variation::Broadcast
                     ? branch(isUniform(index), uniform, varying)[0]
                     : varying()[0];
  vectors[op] = vector;
}

void Vectorizer::combineInTurn(StoreOp op, Value mask) {
  Value indices = getVector(op.getIndices()[0]),
        terms = getVector(op.getValue());
  auto update = [&](OpFoldResult lane) {
    Value term = vector::ExtractOp::create(builder, terms, lane);
    Value index = vector::ExtractOp::create(builder, indices, lane);
    StoreOp::create(builder, op.getKind(), term, getScalar(op.getDest()),
                    index);
  };
  if (!mask) {
    for (int64_t lane : llvm::seq(lanes))
      update(builder.getIndexAttr(lane));
    return;
  }
  Index zero(builder, 0);
  scf::ForOp::create(builder, zero.getValue(), (zero + lanes).getValue(),
                     (zero + 1).getValue(), ValueRange(),
                     [&](OpBuilder &, Location, Value lane, ValueRange) {
                       when(vector::ExtractOp::create(builder, mask, lane),
                            [&] { update(lane); });
                       scf::YieldOp::create(builder);
                     });
}

void Vectorizer::build(StoreOp op, Value mask) {
  Access access = *Access::get(op);
  Value index = op.getIndices()[0], vector = getVector(op.getValue());
  auto combine = [&](Value old) {
    return buildCombine(builder, op.getLoc(), op.getKind(), old, vector);
  };
  auto varying = [&] {
    bool assigns = op.getKind() == AtomicRMWKind::assign;
    store(access, assigns ? vector : combine(load(access, mask)), mask);
    return SmallVector<Value>();
  };
  auto uniform = [&] {
    if (op.getKind() == AtomicRMWKind::assign) {
      // At most one iteration assigns this element, so only one lane is active.
      Value active = mask ? mask : negate(zeros(builder.getI1Type()));
      Value lane =
          reduceLanes(builder, AtomicRMWKind::maxs,
                      select(active, laneNumbers(builder.getIndexType()),
                             zeros(builder.getIndexType())));
      memref::StoreOp::create(builder,
                              vector::ExtractOp::create(builder, vector, lane),
                              getScalar(op.getDest()), getScalar(index));
      return SmallVector<Value>();
    }
    accumulators.find(op)->second.add(builder, vector, getScalar(index), mask);
    return SmallVector<Value>();
  };
  if (!variations[index])
    uniform();
  else if (variations[index].kind == Variation::Broadcast)
    branch(isUniform(index), uniform, varying);
  else if (variations[index].mayRepeat() &&
           op.getKind() != AtomicRMWKind::assign)
    combineInTurn(op, mask);
  else
    varying();
}

void Vectorizer::build(const StoreGroup &group, Value mask) {
  StoreOp first = group.front();
  int64_t step = std::ssize(group);
  SmallVector<Value> values;
  for (StoreOp store : group)
    values.push_back(store ? getVector(store.getValue()) : nullptr);
  bool hasGaps = llvm::is_contained(values, Value());
  Value memory = getScalar(first.getDest());
  for (int64_t start = 0; start < step * lanes; start += lanes) {
    SmallVector<int64_t> sources;
    SmallVector<bool> areStored;
    for (int64_t place : llvm::seq(start, start + lanes)) {
      sources.push_back(place / step);
      areStored.push_back(bool(values[place % step]));
    }
    Value vector =
        vector::ShuffleOp::create(builder, values[0], values[0], sources);
    for (int64_t member : llvm::seq<int64_t>(1, step)) {
      SmallVector<int64_t> merged;
      for (int64_t lane : llvm::seq(lanes))
        merged.push_back((start + lane) % step == member ? lanes + sources[lane]
                                                         : lane);
      if (values[member])
        vector =
            vector::ShuffleOp::create(builder, vector, values[member], merged);
    }
    Value active = mask
                       ? vector::ShuffleOp::create(builder, mask, mask, sources)
                       : Value();
    if (hasGaps)
      active =
          restrict(active, arith::ConstantOp::create(
                               builder, builder.getBoolVectorAttr(areStored)));
    Value index =
        (Index(builder, getScalar(first.getIndices()[0])) + start).getValue();
    if (first.getKind() != AtomicRMWKind::assign) {
      auto type = cast<VectorType>(vector.getType());
      Value old = active ? vector::MaskedLoadOp::create(
                               builder, type, memory, index, active,
                               filler(type.getElementType()))
                               .getResult()
                         : vector::LoadOp::create(builder, type, memory, index)
                               .getResult();
      vector =
          buildCombine(builder, builder.getLoc(), first.getKind(), old, vector);
    }
    if (active)
      vector::MaskedStoreOp::create(builder, memory, index, active, vector);
    else
      vector::StoreOp::create(builder, vector, memory, index);
  }
}

void Vectorizer::build(memref::PrefetchOp op) {
  if (!variations[op.getIndices()[0]].isContiguous())
    return;
  int64_t perLine =
      cacheLineBytes / getElementBytes(op.getMemRefType().getElementType());
  for (int64_t lane = 0; lane < lanes; lane += perLine) {
    Value index =
        (Index(builder, getScalar(op.getIndices()[0])) + lane).getValue();
    cast<memref::PrefetchOp>(builder.clone(*op, scalars))
        .getIndicesMutable()
        .assign(index);
  }
}

void Vectorizer::build(CheckOp op, Value mask) {
  Value failing = restrict(mask, negate(getVector(op.getCondition())));
  when(any(failing), [&] {
    Type i8 = builder.getI8Type();
    Value first = reduceLanes(
        builder, AtomicRMWKind::minu,
        select(failing, laneNumbers(i8),
               splat(arith::ConstantIntOp::create(builder, i8, lanes - 1))));
    Value lane =
        arith::IndexCastUIOp::create(builder, builder.getIndexType(), first);
    SmallVector<Value> values;
    for (Value value : op.getValues())
      values.push_back(
          vector::ExtractOp::create(builder, getVector(value), lane));
    CheckOp::create(builder, arith::ConstantIntOp::create(builder, 0, 1),
                    op.getMessage(), values);
  });
}

Value Vectorizer::doLanesAgree(scf::IfOp op) {
  // In a longer body, masks cost less than a second copy of it.
  constexpr size_t maxOps = 24;
  std::optional<BorderTest> test =
      BorderTest::match(op.getCondition(), variations);
  if (!test || countOps(op) > maxOps)
    return nullptr;
  auto holdsIn = [&](int64_t lane) -> Value {
    Index index = Index(builder, getScalar(test->index)) + lane;
    return arith::CmpIOp::create(builder, test->predicate, index.getValue(),
                                 getScalar(test->bound));
  };
  Value first = holdsIn(0), last = holdsIn(lanes - 1);
  scalars.map(op.getCondition(), first);
  // An unsigned comparison tests a range, which may lie wholly between the
  // first lane and the last. The lanes are known to agree only if both are
  // inside it.
  if (test->isRange())
    return arith::AndIOp::create(builder, first, last);
  return arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, first, last);
}

void Vectorizer::build(scf::IfOp op, Value mask) {
  auto buildSide = [&](Block *block, Value active) -> SmallVector<Value> {
    if (!block)
      return {};
    buildOps(*block, active);
    return llvm::map_to_vector(block->getTerminator()->getOperands(),
                               [&](Value value) { return getVector(value); });
  };
  auto buildUniform = [&]() -> SmallVector<Value> {
    return branch(
        getScalar(op.getCondition()),
        [&] { return buildSide(op.thenBlock(), mask); },
        [&] { return buildSide(op.elseBlock(), mask); });
  };
  auto buildMasked = [&](Block *block, Value active) -> SmallVector<Value> {
    if (!block || llvm::hasSingleElement(*block))
      return buildSide(block, active);
    return branch(
        any(active), [&] { return buildSide(block, active); },
        [&] {
          return llvm::map_to_vector(op.getResultTypes(),
                                     [&](Type type) { return zeros(type); });
        });
  };
  auto buildDivergent = [&] {
    Value condition = getVector(op.getCondition());
    SmallVector<Value> results =
        buildMasked(op.thenBlock(), restrict(mask, condition));
    SmallVector<Value> others =
        buildMasked(op.elseBlock(), restrict(mask, negate(condition)));
    for (auto [result, other] : llvm::zip_equal(results, others))
      result = select(condition, result, other);
    return results;
  };

  SmallVector<Value> results;
  if (auto known = outcomes.find(op.getCondition()); known != outcomes.end())
    results = buildSide(known->second ? op.thenBlock() : op.elseBlock(), mask);
  else if (!variations[op.getCondition()])
    results = buildUniform();
  else if (op->hasAttr(kOptionalAttrName))
    when(any(restrict(mask, getVector(op.getCondition()))),
         [&] { buildOps(*op.thenBlock(), mask); });
  else if (Value agree = doLanesAgree(op))
    results = branch(agree, buildUniform, buildDivergent);
  else
    results = buildDivergent();
  for (auto [result, vector] : llvm::zip_equal(op.getResults(), results))
    vectors[result] = vector;
}

void Vectorizer::buildElementwise(Operation *op, Value mask) {
  SmallVector<Value> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return getVector(operand); });
  if (auto broadcast = dyn_cast<BroadcastIndexOp>(op)) {
    Value one = splat(Index(builder, 1).getValue());
    Value isOne = arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                        operands[2], one);
    vectors[broadcast] = select(isOne, zeros(broadcast.getType()), operands[0]);
    return;
  }
  // An inactive lane must not divide by zero, so its divisor becomes 1.
  if (mask && !isSpeculatable(op) && operands.size() == 2 &&
      op->getOperand(1).getType().isIntOrIndex()) {
    Value one = arith::ConstantOp::create(
        builder, builder.getOneAttr(operands[1].getType()));
    operands[1] = select(mask, operands[1], one);
  }
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  for (auto [result, vector] :
       llvm::zip(op->getResults(), copy->getResults())) {
    vector.setType(vectorOf(result.getType()));
    vectors[result] = vector;
  }
}

void Vectorizer::buildOps(Block &block, Value mask) {
  StoreGroups groups;
  if (hasFastMasks || !mask)
    groups = findStoreGroups(block, variations, /*allowsGaps=*/hasFastMasks);
  for (Operation &op : block) {
    if (hoisted.contains(&op) || isa<scf::YieldOp>(op))
      continue;
    builder.setLoc(op.getLoc());
    if (variations.isInvariant(&op) ||
        (op.getNumResults() == 1 &&
         variations[op.getResult(0)].kind < Variation::Linear))
      builder.clone(op, scalars);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      build(branch, mask);
    else if (auto check = dyn_cast<CheckOp>(op))
      build(check, mask);
    else if (auto load = dyn_cast<memref::LoadOp>(op))
      build(load, mask);
    else if (groups.byLast.contains(&op))
      build(groups.byLast[&op], mask);
    else if (groups.members.contains(&op))
      continue;
    else if (auto store = dyn_cast<StoreOp>(op))
      build(store, mask);
    else if (auto prefetch = dyn_cast<memref::PrefetchOp>(op))
      build(prefetch);
    else
      buildElementwise(&op, mask);
  }
}

void Vectorizer::buildBody(Value start, Value mask) {
  scalars.map(inductionVar, start);
  buildOps(*nest.getBody(), mask);
}

void Vectorizer::hoistInvariants() {
  for (Operation &op : *nest.getBody()) {
    if (variations.isInvariant(&op)) {
      builder.clone(op, scalars);
      hoisted.insert(&op);
    } else if (isa<CheckOp>(op)) {
      // The ops after a check that is not hoisted may be safe only once it
      // passes.
      return;
    }
  }
}

void Vectorizer::buildRange(Index begin, Index end,
                            function_ref<void(Value)> buildStep) {
  if (begin.getFoldResult() == end.getFoldResult())
    return;
  if (begin.getConstant() && end.getConstant() &&
      *end.getConstant() - *begin.getConstant() <= lanes)
    return buildStep(begin.getValue());
  OpBuilder::InsertionGuard guard(builder);
  auto loop = scf::ForOp::create(builder, begin.getValue(), end.getValue(),
                                 Index(builder, lanes).getValue());
  builder.setInsertionPointToStart(loop.getBody());
  buildStep(loop.getInductionVar());
}

void Vectorizer::buildWholeVectors(Index whole) {
  Interior interior =
      buildInterior(builder, nest, variations, [&](Value value) {
        bool isReady = isDefinedOutside(nest, value) ||
                       hoisted.contains(value.getDefiningOp());
        // The outer loops of the nest have been replaced already.
        return isReady ? getScalar(value) : Value();
      });
  auto buildGeneral = [&](Value start) { buildBody(start, /*mask=*/nullptr); };
  auto buildInside = [&](Value start) {
    llvm::SaveAndRestore known(outcomes, interior.outcomes);
    buildGeneral(start);
  };
  Index zero(builder, 0);
  if (interior.outcomes.empty() ||
      estimateCodeSize(nest) > CostModel::maxClusterSize)
    return buildRange(zero, whole, buildGeneral);

  if (interior.begin.getConstant() && interior.end.getConstant() &&
      whole.getConstant()) {
    Index begin = interior.begin.ceilDiv(lanes) * lanes;
    Index end = interior.end / lanes * lanes;
    if (*begin.getConstant() >= *end.getConstant())
      return buildRange(zero, whole, buildGeneral);
    buildRange(zero, begin, buildGeneral);
    buildRange(begin, end, buildInside);
    return buildRange(end, whole, buildGeneral);
  }
  // One more copy of the body serves both borders, in a loop of two rounds.
  Index begin = (interior.begin.ceilDiv(lanes) * lanes).min(whole);
  Index end = (interior.end / lanes * lanes).max(begin);
  OpBuilder::InsertionGuard guard(builder);
  auto rounds = scf::ForOp::create(
      builder, zero.getValue(), (zero + 2).getValue(), (zero + 1).getValue());
  builder.setInsertionPointToStart(rounds.getBody());
  Value isFirst = zero.eq(rounds.getInductionVar());
  buildRange(zero.where(isFirst, end), begin.where(isFirst, whole),
             buildGeneral);
  buildRange(begin, end.where(isFirst, begin), buildInside);
}

Value Vectorizer::buildRemainderMask(Value start) {
  Index extent(builder, nest.getExtents().back());
  Type i32 = builder.getI32Type();
  Value left = (extent - start).min(lanes).getValue();
  Value mask = arith::CmpIOp::create(
      builder, arith::CmpIPredicate::slt, laneNumbers(i32),
      splat(arith::IndexCastOp::create(builder, i32, left)));
  // A masked store delays the loads near it, and without AVX-512 it may take
  // tens of cycles.
  if (extent.getConstant())
    cutMask = mask;
  return mask;
}

/// Whether a sum into `index` can stay in registers for all steps of `around`.
static bool staysPut(NestOp nest, Value index, scf::ForOp around) {
  // This bounds the rounding error, as the blocks of a long loop do.
  constexpr int64_t kMostTerms = 4096;
  std::optional<APInt> trips =
      around ? around.getStaticTripCount() : std::nullopt;
  int64_t extent = nest.getStaticExtents().back();
  return trips && extent > 0 && trips->ule(kMostTerms / extent) &&
         !Variations(nest, around.getInductionVar())[index];
}

void Vectorizer::buildLoop(scf::ForOp around) {
  Index extent(builder, nest.getExtents().back());
  SmallVector<StoreOp> inner;
  nest.walk([&](StoreOp store) {
    Value index = store.getIndices()[0];
    if (store.getKind() == AtomicRMWKind::assign ||
        (variations[index] && variations[index].kind != Variation::Broadcast))
      return;
    if (!staysPut(nest, index, around))
      return inner.push_back(store);
    ScalarBuilder outside(store.getLoc(), around);
    Accumulator sum(outside, store, lanes, isX86);
    outside.setInsertionPointAfter(around);
    sum.finish(outside);
    accumulators.try_emplace(store, sum);
  });
  when(extent.gt(0), [&] {
    hoistInvariants();
    for (StoreOp store : inner)
      accumulators.try_emplace(store, builder, store, lanes, isX86);
    // Only the remainder loop is masked, since masked accesses stream at half
    // the speed on Zen 5.
    Index whole = extent - extent % lanes;
    buildWholeVectors(whole);
    buildRange(whole, extent, [&](Value start) {
      buildBody(start, buildRemainderMask(start));
    });
    for (StoreOp store : inner)
      accumulators.find(store)->second.finish(builder);
  });
}

void kernel::buildVectorLoop(OpBuilder &builder, NestOp nest, scf::ForOp around,
                             const Target &target) {
  assert(nest.getNumLoops() &&
         !llvm::is_contained(nest.getOrdered(), nest.getNumLoops() - 1) &&
         "the last loop must exist and be unordered");
  Vectorizer(builder, nest, target).buildLoop(around);
}
