//===- SequenceOps.cpp - Ops on sequences ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The items lie at the start of a tensor that doubles when it is full. Adding
// items, replacing one and dropping the last ones all happen in place, unless
// the earlier sequence is still in use.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

SmallVector<Type> getSequenceStorageTypes(Type type) {
  return {cast<SequenceType>(type).getStackedType(),
          IndexType::get(type.getContext())};
}

namespace {
struct Sequence {
  Sequence(Lowering &b, Value storage, Index length)
      : b(b), storage(storage), length(length) {}
  Sequence(Lowering &b, Value value)
      : Sequence(
            b, value.getDefiningOp<UnrealizedConversionCastOp>().getInputs()) {}

  Value pack(Type type) const {
    Value cast = b.castToType(storage, getSequenceStorageTypes(type).front());
    return UnrealizedConversionCastOp::create(
               b, type, ValueRange{cast, length.getValue()})
        .getResult(0);
  }
  Value pack() const { return pack(b.getOp()->getResult(0).getType()); }

  Extents getItemShape() const {
    return Extents(llvm::drop_begin(b.getExtents(storage)));
  }

  static Extents stack(Index count, const Extents &item) {
    Extents shape = item;
    shape.insert(shape.begin(), count);
    return shape;
  }

  /// `within` an item of `position`.
  static Indices locate(Index position, ValueRange within) {
    Indices at = {position.getValue()};
    llvm::append_range(at, within);
    return at;
  }

  Index resolve(Value given) const {
    Index position = b.index(given),
          own = (position + length).where(position.lt(0), position);
    b.check(Scalar(b, own.ge(0)) & Scalar(b, own.lt(length)), "position ",
            position, " is out of range for a sequence of length ", length);
    return own;
  }

  /// A tensor of `count` items, from `first` on and `step` apart.
  Value take(Index first, Index count, Index step) const {
    return b.map(stack(count, getItemShape()), getElementTypeOrSelf(storage),
                 [&](ValueRange point) {
                   return b.read(storage, locate(first + step * point.front(),
                                                 point.drop_front()));
                 });
  }

  /// Adds `count` items of `shape`. An empty sequence takes any that its type
  /// allows.
  void extend(Index count, const Extents &shape, ElementFn element);

  Lowering &b;
  Value storage;
  Index length;

private:
  Sequence(Lowering &b, ValueRange parts)
      : Sequence(b, parts[0], b.index(parts[1])) {}
};
} // namespace

void Sequence::extend(Index count, const Extents &shape, ElementFn element) {
  Extents own = getItemShape(), next = own;
  Index total = length + count;
  Scalar adopts = Scalar(b, length.eq(0)) & Scalar(b, count.gt(0)),
         moves(b, total.gt(b.getExtents(storage).front()));
  ArrayRef<int64_t> written =
      cast<SequenceType>(b.getOp()->getResult(0).getType())
          .getItemType()
          .getShape();
  for (auto [extent, given, size] : llvm::zip_equal(next, shape, written)) {
    Scalar differs(b, b.index(extent).ne(given)),
        isFree = ShapedType::isDynamic(size) ? adopts : adopts.constant(0);
    b.check(~differs | isFree | Scalar(b, count.eq(0)),
            "expects items of shape ", own, ", but got ", shape);
    moves = moves | (differs & isFree);
    extent = b.index(given).where(isFree, extent);
  }
  Type type = getElementTypeOrSelf(storage);
  auto move = [&] {
    return Lowering::Values{b.update(
        b.empty(stack(total * 2, next), type), stack(length, own),
        [&](ValueRange point, Value dest) {
          b.store(AtomicRMWKind::assign, b.read(storage, point), dest, point);
        })};
  };
  Value room =
      b.branch(moves, move, [&] { return Lowering::Values{storage}; })[0];
  room = b.createOrFold<tensor::CastOp>(
      getSequenceStorageTypes(b.getOp()->getResult(0).getType()).front(), room);
  storage = kernel::buildNest(
                b, b.getLoc(), stack(count, shape), room,
                [&](ValueRange point, ValueRange dests) {
                  b.store(AtomicRMWKind::assign, element(point), dests[0],
                          locate(length + point.front(), point.drop_front()));
                })
                .getResult(0);
  length = total;
}

Value castSequence(Lowering &b, Value sequence, Type type) {
  return Sequence(b, sequence).pack(type);
}

static Value lowerMake(Lowering &b, SeqMakeOp op) {
  RankedTensorType type = cast<SequenceType>(op.getType()).getItemType();
  Extents shape = llvm::map_to_vector(type.getShape(), [&](int64_t size) {
    return b.index(std::max<int64_t>(size, 0)).getFoldResult();
  });
  if (!op.getItems().empty())
    shape = b.getExtents(op.getItems().front());
  Index length = b.index(std::ssize(op.getItems()));
  Value storage =
      b.empty(Sequence::stack(length, shape), type.getElementType());
  for (auto [position, item] : llvm::enumerate(op.getItems())) {
    b.checkShape("items", item, shape);
    storage = b.update(
        storage, shape,
        [&, position = position, item = item](ValueRange point, Value dest) {
          b.store(AtomicRMWKind::assign, b.read(item, point), dest,
                  Sequence::locate(b.index(int64_t(position)), point));
        });
  }
  return Sequence(b, storage, length).pack();
}

static Value lowerFromTensor(Lowering &b, TensorToSeqOp op) {
  return Sequence(b, op.getX(), b.index(b.getExtents(op.getX()).front()))
      .pack();
}

static Value lowerToTensor(Lowering &b, SeqToTensorOp op) {
  Sequence s(b, op.getS());
  return s.take(b.index(0), s.length, b.index(1));
}

static Value lowerLen(Lowering &b, SeqLenOp op) {
  return Sequence(b, op.getS()).length.getValue();
}

static Value lowerGet(Lowering &b, SeqGetOp op) {
  Sequence s(b, op.getS());
  Index position = s.resolve(op.getI());
  return b.map(s.getItemShape(), b.getResultElementType(),
               [&](ValueRange point) {
                 return b.read(s.storage, Sequence::locate(position, point));
               });
}

static Value lowerSet(Lowering &b, SeqSetOp op) {
  Sequence s(b, op.getS());
  Index position = s.resolve(op.getI());
  b.checkShape("an item", op.getItem(), s.getItemShape());
  s.storage =
      b.update(s.storage, s.getItemShape(), [&](ValueRange point, Value dest) {
        b.store(AtomicRMWKind::assign, b.read(op.getItem(), point), dest,
                Sequence::locate(position, point));
      });
  return s.pack();
}

static Value lowerAppend(Lowering &b, SeqAppendOp op) {
  Sequence s(b, op.getS());
  s.extend(b.index(1), b.getExtents(op.getItem()), [&](ValueRange point) {
    return b.read(op.getItem(), point.drop_front());
  });
  return s.pack();
}

static Value lowerSeqConcat(Lowering &b, SeqConcatOp op) {
  Sequence s(b, op.getS()), t(b, op.getT());
  s.extend(t.length, t.getItemShape(),
           [&](ValueRange point) { return b.read(t.storage, point); });
  return s.pack();
}

static Value lowerSeqSlice(Lowering &b, SeqSliceOp op) {
  Sequence s(b, op.getS());
  Index step = b.index(Value(op.getStep()));
  b.check(step.ne(0), "takes a step that is not 0");
  step = step.max(-INT64_MAX);
  Value isBackward = step.lt(0);
  Index least = b.index(-1).where(isBackward, 0);
  auto clamp = [&](Value given) {
    Index bound = b.index(given);
    return (bound + s.length)
        .where(bound.lt(0), bound)
        .max(least)
        .min(s.length + least);
  };
  Index start = clamp(op.getStart()), stop = clamp(op.getStop());
  if (isZeroInteger(op.getStart()) && step.is(1))
    return Sequence(b, s.storage, stop).pack();
  Index span = (start - stop).where(isBackward, stop - start),
        stride = step.max(b.index(0) - step).max(1);
  Index count = ((span - 1) / stride + 1).where(span.gt(0), 0);
  return Sequence(b, s.take(start, count, step), count).pack();
}

void addSequenceOps(LoweringTable &table) {
  table.add(lowerMake);
  table.add(lowerFromTensor);
  table.add(lowerToTensor);
  table.add(lowerLen);
  table.add(lowerGet);
  table.add(lowerSet);
  table.add(lowerAppend);
  table.add(lowerSeqConcat);
  table.add(lowerSeqSlice);
}

} // namespace mlir::autodiff::lowering
