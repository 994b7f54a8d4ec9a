//===- SequenceOps.cpp - Ops on sequences ---------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The items lie side by side in a tensor that doubles when it is full. Adding
// or dropping items at either end and replacing one all happen in place, unless
// the earlier sequence is still in use.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::autodiff::lowering {

using arith::AtomicRMWKind;

SmallVector<Type> getSequenceStorageTypes(Type type) {
  Type index = IndexType::get(type.getContext());
  return {cast<SequenceType>(type).getStackedType(), index, index};
}

namespace {
struct Sequence {
  /// The items are the first `length` slices of `storage`.
  Sequence(Lowering &b, Value storage, Index length)
      : b(b), storage(storage), start(b.index(0)), length(length) {}
  Sequence(Lowering &b, ValueRange parts)
      : b(b), storage(parts[0]), start(b.index(parts[1])),
        length(b.index(parts[2])) {}
  Sequence(Lowering &b, Value value)
      : Sequence(
            b, value.getDefiningOp<UnrealizedConversionCastOp>().getInputs()) {}

  Lowering::Values getParts() const {
    return {storage, start.getValue(), length.getValue()};
  }

  Value pack(Type type) const {
    Lowering::Values parts = getParts();
    parts[0] = b.castToType(storage, getSequenceStorageTypes(type).front());
    return UnrealizedConversionCastOp::create(b, type, parts).getResult(0);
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

  /// The indices in `storage` of the element `within` of the item at
  /// `position`.
  Indices locate(Index position, ValueRange within) const {
    Indices at = {(start + position).getValue()};
    llvm::append_range(at, within);
    return at;
  }

  /// The element at `point` of the stacked items.
  Scalar read(ValueRange point) const {
    return b.read(storage, locate(b.index(point.front()), point.drop_front()));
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

  /// The item shape that the sequence has after new items are added.
  struct Admission {
    Extents shape;
    /// Whether `shape` differs from the current item shape.
    Scalar reshapes;
  };

  /// Checks that `count` items of `shape` may be added. An empty sequence
  /// accepts any shape that its type allows.
  Admission admit(Index count, const Extents &shape) const;

  /// Appends `count` items of `shape`. `admission` is the result of `admit`.
  void append(Index count, const Extents &shape, const Admission &admission,
              ElementFn element);
  /// Adds `count` items of the sequence's own shape in front.
  void prepend(Index count, ElementFn element);

  Lowering &b;
  Value storage;
  Index start, length;

private:
  /// If `condition` holds, moves the items to `newStart` in a tensor of
  /// `shape`.
  void moveIf(Value condition, const Extents &shape, Index newStart);
  void fill(Index first, Index count, const Extents &shape, ElementFn element);
};
} // namespace

Sequence::Admission Sequence::admit(Index count, const Extents &shape) const {
  Extents own = getItemShape();
  Scalar adopts = Scalar(b, length.eq(0)) & Scalar(b, count.gt(0));
  Admission admission{own, adopts.constant(0)};
  ArrayRef<int64_t> written =
      cast<SequenceType>(b.getOp()->getResult(0).getType())
          .getItemType()
          .getShape();
  for (auto [extent, given, size] :
       llvm::zip_equal(admission.shape, shape, written)) {
    Scalar differs(b, b.index(extent).ne(given)),
        isFree = ShapedType::isDynamic(size) ? adopts : adopts.constant(0);
    b.check(~differs | isFree | Scalar(b, count.eq(0)),
            "expects items of shape ", own, ", but got ", shape);
    admission.reshapes = admission.reshapes | (differs & isFree);
    extent = b.index(given).where(isFree, extent);
  }
  return admission;
}

void Sequence::moveIf(Value condition, const Extents &shape, Index newStart) {
  Extents items = stack(length, getItemShape());
  auto move = [&] {
    Sequence moved(b, b.empty(shape, getElementTypeOrSelf(storage)), length);
    moved.start = newStart;
    return Lowering::Values{
        b.update(moved.storage, items, [&](ValueRange point, Value dest) {
          b.store(AtomicRMWKind::assign, read(point), dest,
                  moved.locate(b.index(point.front()), point.drop_front()));
        })};
  };
  Value room =
      b.branch(condition, move, [&] { return Lowering::Values{storage}; })[0];
  storage = b.createOrFold<tensor::CastOp>(
      getSequenceStorageTypes(b.getOp()->getResult(0).getType()).front(), room);
  start = newStart.where(condition, start);
}

void Sequence::fill(Index first, Index count, const Extents &shape,
                    ElementFn element) {
  storage = b.nest(stack(count, shape), storage,
                   [&](ValueRange point, ValueRange dests) {
                     b.store(AtomicRMWKind::assign, element(point), dests[0],
                             locate(first + point.front(), point.drop_front()));
                   })[0];
}

void Sequence::append(Index count, const Extents &shape,
                      const Admission &admission, ElementFn element) {
  Index total = length + count;
  Scalar isFull(b, (start + total).gt(b.getExtents(storage).front()));
  moveIf(isFull | admission.reshapes, stack(total * 2, admission.shape),
         b.index(0));
  fill(length, count, shape, element);
  length = total;
}

/// Reallocation leaves spare capacity at both ends. Otherwise a sequence that
/// grows at both ends would be reallocated at every step.
void Sequence::prepend(Index count, ElementFn element) {
  Extents shape = getItemShape();
  Index total = length + count;
  moveIf(start.lt(count), stack(total * 2, shape), total / 2 + count);
  start = start - count;
  fill(b.index(0), count, shape, element);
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
  Sequence s(b, b.empty(Sequence::stack(length, shape), type.getElementType()),
             length);
  for (auto [position, item] : llvm::enumerate(op.getItems())) {
    s.storage = b.update(
        s.storage, shape,
        [&, position = position, item = item](ValueRange point, Value dest) {
          b.store(AtomicRMWKind::assign, b.read(item, point), dest,
                  s.locate(b.index(int64_t(position)), point));
        });
  }
  return s.pack();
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
                 return b.read(s.storage, s.locate(position, point));
               });
}

static Value lowerSet(Lowering &b, SeqSetOp op) {
  Sequence s(b, op.getS());
  Index position = s.resolve(op.getI());
  b.checkShape("an item", op.getItem(), s.getItemShape());
  s.storage =
      b.update(s.storage, s.getItemShape(), [&](ValueRange point, Value dest) {
        b.store(AtomicRMWKind::assign, b.read(op.getItem(), point), dest,
                s.locate(position, point));
      });
  return s.pack();
}

static Value lowerAppend(Lowering &b, SeqAppendOp op) {
  Sequence s(b, op.getS());
  Extents shape = b.getExtents(op.getItem());
  s.append(b.index(1), shape, s.admit(b.index(1), shape),
           [&](ValueRange point) {
             return b.read(op.getItem(), point.drop_front());
           });
  return s.pack();
}

/// Adds the shorter sequence to the longer.
static Value lowerSeqConcat(Lowering &b, SeqConcatOp op) {
  Sequence s(b, op.getS()), t(b, op.getT());
  Extents shape = t.getItemShape();
  Sequence::Admission admission = s.admit(t.length, shape);
  auto growFirst = [&] {
    Sequence grown = s;
    grown.append(t.length, shape, admission,
                 [&](ValueRange point) { return t.read(point); });
    return grown.getParts();
  };
  auto growSecond = [&] {
    Sequence grown = t;
    grown.prepend(s.length, [&](ValueRange point) { return s.read(point); });
    return grown.getParts();
  };
  if (t.length.getConstant())
    return Sequence(b, growFirst()).pack();
  return Sequence(b, b.branch(t.length.gt(s.length), growSecond, growFirst))
      .pack();
}

/// A slice that keeps most items shares their storage. A shorter one is a copy,
/// since an update of either sequence would otherwise copy all the storage.
static Value lowerSeqSlice(Lowering &b, SeqSliceOp op) {
  Sequence s(b, op.getS());
  Index step = b.index(Value(op.getStep()));
  b.check(step.ne(0), "takes a step that is not 0");
  auto [first, count] = buildSliceRange(b, s.length, Value(op.getStart()),
                                        Value(op.getStop()), step);
  auto share = [&] {
    return Lowering::Values{s.storage, (s.start + first).getValue(),
                            count.getValue()};
  };
  auto copy = [&] {
    return Sequence(b, s.take(first, count, step), count).getParts();
  };
  if (step.getConstant() && !step.is(1))
    return Sequence(b, copy()).pack();
  // A slice with these constant bounds drops a fixed number of items at each
  // end, so it shares the storage without a run-time test.
  std::optional<int64_t> start = getConstantIntValue(op.getStart()),
                         stop = getConstantIntValue(op.getStop());
  if (step.is(1) && start >= 0 && stop && (*stop < 0 || *stop >= INT32_MAX))
    return Sequence(b, share()).pack();
  Scalar keepsMost =
      Scalar(b, step.eq(1)) & Scalar(b, count.ge(s.length - count));
  return Sequence(b, b.branch(keepsMost, share, copy)).pack();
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
