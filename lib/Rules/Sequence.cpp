//===- Sequence.cpp - Rules of sequences ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The cotangent of a sequence is a sequence of the same length. The rule of an
// op that runs in place uses only ops that do too, so the gradient of a loop
// takes linear time.
//
//===----------------------------------------------------------------------===//

#include "Families.h"
#include "Matrices.h"
#include "autodiff/IR/Aggregates.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

static Val stacked(Val s) { return s.create<SeqToTensorOp>(s); }
static Val unstacked(Val x) { return x.create<TensorToSeqOp>(x); }
static Index lengthOf(Val s) {
  return {s.getBuilder(), s.create<SeqLenOp>(s).getValue()};
}
static Value toValue(Val near, Index::Operand index) {
  return (Index(near.getBuilder(), 0) + index).getValue();
}
static Val itemAt(Val s, Index::Operand i) {
  return s.create<SeqGetOp>(s, toValue(s, i));
}

/// `s[start:stop]`.
static Val between(Val s, Index::Operand start,
                   Index::Operand stop = INT64_MAX) {
  return s.create<SeqSliceOp>(s, toValue(s, start), toValue(s, stop),
                              toValue(s, 1));
}

//===----------------------------------------------------------------------===//
// Gradients
//===----------------------------------------------------------------------===//

/// The length of the first operand of `op`, and then the extents of its items.
/// They are computed just before `op`, so that the backward code needs only
/// these numbers, and a loop does not put the sequence on its tape.
static Sizes measureOperand(Operation *op) {
  ImplicitLocOpBuilder before(op->getLoc(), op);
  Val s(before, op->getOperand(0));
  Sizes shape = extentsOf(stacked(s));
  shape.front() = lengthOf(s);
  return shape;
}

/// `s` with `item` added to `s[i]`.
static Val addToItem(Val s, Value i, Val item) {
  return s.create<SeqSetOp>(s, i, itemAt(s, i) + item);
}

/// If the sequence already has a cotangent, the cost is proportional to the
/// items that the slice takes. Otherwise it is proportional to those that it
/// leaves out.
static void reverseSeqSlice(SeqSliceOp op, Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  Val s = pullback(op.getS()), dout = pullback.getCotangent();
  Sizes shape = measureOperand(op);
  Index length(builder, shape.front()), step(builder, Value(op.getStep()));
  auto [first, count] = buildSliceRange(builder, length, Value(op.getStart()),
                                        Value(op.getStop()), step);
  auto buildZeros = [&](Index numItems) {
    shape.front() = numItems;
    return unstacked(zeros(stacked(s), shape));
  };

  Val sum = pullback(pullback.takeCotangent(s));
  if (!sum && step.is(1)) {
    if (!first.is(0))
      dout = dout.create<SeqConcatOp>(buildZeros(first), dout);
    return pullback.accumulate(
        s, dout.create<SeqConcatOp>(dout, buildZeros(length - first - count)));
  }
  Value init = sum ? sum : buildZeros(length);
  auto addItem = [&](OpBuilder &, Location, Value i, ValueRange running) {
    Value position = (first + step * i).getValue();
    Value next =
        addToItem(pullback(running.front()), position, itemAt(dout, i));
    scf::YieldOp::create(builder, next);
  };
  Value zero = toValue(s, 0), end = count.getValue(), one = toValue(s, 1);
  pullback.accumulate(
      s,
      scf::ForOp::create(builder, zero, end, one, init, addItem).getResult(0));
}

/// This op has a rule of its own because its definition slices one sequence
/// twice. The gradient of that would cost the sequence's whole length, even for
/// an item at either end.
static void reverseSeqInsert(SeqInsertOp op, Pullback &pullback) {
  ImplicitLocOpBuilder &builder = pullback.getBuilder();
  Val dout = pullback.getCotangent();
  Index position =
      buildSliceRange(builder, lengthOf(dout) - 1, builder.getIndexAttr(0),
                      Value(op.getI()), {builder, 1})
          .second;
  pullback.accumulate(op.getItem(), itemAt(dout, position));
  Val front = between(dout, 0, position), back = between(dout, position + 1);
  pullback.accumulate(op.getS(), dout.create<SeqConcatOp>(front, back));
}

static void attachGradients(MLIRContext &context) {
  attachRule<SeqMakeOp>(context, [](SeqMakeOp op, Pullback &pullback) {
    for (auto [position, item] : llvm::enumerate(op.getItems()))
      pullback.accumulate(item, itemAt(pullback.getCotangent(), position));
  });
  attachRule<SeqGetOp>(context, [](SeqGetOp op, Pullback &pullback) {
    pullback.update(op.getS(), [&](Val running) {
      return addToItem(running, op.getI(), pullback.getCotangent());
    });
  });
  attachRule<SeqSetOp>(context, [](SeqSetOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent(), own = itemAt(dout, Value(op.getI()));
    pullback.accumulate(op.getItem(), own);
    pullback.accumulate(op.getS(),
                        dout.create<SeqSetOp>(dout, op.getI(), zerosLike(own)));
  });
  attachRule<SeqAppendOp>(context, [](SeqAppendOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    pullback.accumulate(op.getItem(), itemAt(dout, -1));
    pullback.accumulate(op.getS(), between(dout, 0, -1));
  });
  attachRule<SeqConcatOp>(context, [](SeqConcatOp op, Pullback &pullback) {
    Val dout = pullback.getCotangent();
    OpFoldResult cut = measureOperand(op).front();
    pullback.accumulate(op.getT(), between(dout, cut));
    pullback.accumulate(op.getS(), between(dout, 0, cut));
  });
  attachRule<SeqInsertOp>(context, Call<reverseSeqInsert>());
  attachRule<SeqSliceOp>(context, Call<reverseSeqSlice>());
  attachRule<SeqToTensorOp>(context, [](SeqToTensorOp op, Pullback &pullback) {
    pullback.accumulate(op.getS(), unstacked(pullback.getCotangent()));
  });
  // An empty cotangent may have lost the shape of its items.
  attachRule<TensorToSeqOp>(context, [](TensorToSeqOp op, Pullback &pullback) {
    pullback.accumulate(op.getX(), reshape(stacked(pullback.getCotangent()),
                                           pullback.buildExtents(op.getX())));
  });
}

//===----------------------------------------------------------------------===//
// Definitions
//===----------------------------------------------------------------------===//

static Val defineRepeat(SeqRepeatOp op, Definition val) {
  Val items = stacked(val(op.getS()));
  Index count = Index(val.builder, Value(op.getCount())).max(0);
  Sizes copies = extentsOf(items);
  copies.insert(copies.begin(), count);
  return unstacked(reshape(broadcastTo(items, copies),
                           extentsWith(items, 0, count * copies[1])));
}

/// Stacked `items`, checked to have the shape `item` unless there are none.
static Val expectItems(Val items, ArrayRef<OpFoldResult> item) {
  Sizes own = extentsOf(items), wanted = {own.front()};
  llvm::append_range(wanted, item);
  for (auto [extent, other] : llvm::zip_equal(own, wanted))
    if (extent != other)
      extent = Index(items.getBuilder(), extent)
                   .where(extentOf(items, 0).eq(0), other);
  return reshape(expectShape(items, own, "the items"), wanted);
}

/// Whether each item of `s` equals `item`.
static Val match(Val s, Val item) {
  Val differs = ne(expectItems(stacked(s), extentsOf(item)), item);
  return eq(sum(convert(differs, s.getBuilder().getI64Type()),
                allAxesBut(differs, 0)),
            0);
}

static Val append(Val vector, Val last) {
  return vector.create<PadOp>(vector, last, 0, 1);
}

/// The first position at which `mask` holds, or else its length.
static Val findFirst(Val mask) {
  return mask.create<ArgmaxOp>(append(mask, mask.constant(1)), 0);
}

static Index toIndex(Val number) {
  return readIndex(expandDims(number, 0), {number.getBuilder(), 0});
}

static Index countMatches(Val s, Val item) {
  return toIndex(sum(convert(match(s, item), s.getBuilder().getI64Type()), 0));
}

static Val defineIndex(SeqIndexOp op, Definition val) {
  Val s = val(op.getS()),
      matches = match(between(s, Value(op.getStart()), Value(op.getStop())),
                      val(op.getItem()));
  Index first = toIndex(findFirst(matches));
  cf::AssertOp::create(
      val.builder, first.lt(extentOf(matches, 0)),
      "'autodiff.seq_index' op finds no such item in that range");
  return val(
      (first + lengthOf(between(s, 0, Value(op.getStart())))).getValue());
}

template <typename OpT, typename Compare>
static Val defineComparison(OpT op, Definition val) {
  Val s = val(op.getS()), t = val(op.getT());
  Val a = stacked(between(s, 0, lengthOf(t)));
  Val b = expectItems(stacked(between(t, 0, lengthOf(s))),
                      ArrayRef(extentsOf(a)).drop_front());
  Sizes flat = {product(val.builder, extentsOf(a))};
  a = reshape(a, flat), b = reshape(b, flat);
  Val byLength = a.create<Compare>(toInteger(val.builder, lengthOf(s)),
                                   toInteger(val.builder, lengthOf(t)));
  return gather(append(a.create<Compare>(a, b), byLength), findFirst(ne(a, b)));
}

template <typename OpT, typename Reduce>
static Val defineExtremum(OpT op, Definition val) {
  Val items = stacked(val(op.getS()));
  Val wins =
      eq(items, items.create<Reduce>(items, ArrayRef<int64_t>(int64_t(0)),
                                     /*keep_dims=*/true)) |
      ne(items, items);
  return squeeze(items.create<TakeAlongAxisOp>(
                     items, expandDims(items.create<ArgmaxOp>(wins, 0), 0), 0),
                 0);
}

void autodiff::attachSequenceRules(MLIRContext &context) {
  attachLinearity<Linear::Moves, SeqAppendOp, SeqConcatOp, SeqGetOp,
                  SeqInsertOp, SeqMakeOp, SeqSetOp, SeqSliceOp, SeqToTensorOp,
                  TensorToSeqOp>(context);
  attachGradients(context);
  attachDefinition<SeqInsertOp>(context, [](SeqInsertOp op, Definition val) {
    // Both slices are taken first, so that the longer one can then grow in
    // place.
    Val s = val(op.getS()), front = between(s, 0, Value(op.getI())),
        back = between(s, Value(op.getI()));
    return s.create<SeqConcatOp>(s.create<SeqAppendOp>(front, op.getItem()),
                                 back);
  });
  attachDefinition<SeqRepeatOp>(context, Call<defineRepeat>());
  attachDefinition<SeqCountOp>(context, [](SeqCountOp op, Definition val) {
    return val(countMatches(val(op.getS()), val(op.getItem())).getValue());
  });
  attachDefinition<SeqContainsOp>(
      context, [](SeqContainsOp op, Definition val) {
        return val(countMatches(val(op.getS()), val(op.getItem())).gt(0));
      });
  attachDefinition<SeqIndexOp>(context, Call<defineIndex>());
  attachDefinition<SeqEqOp>(context, Call<defineComparison<SeqEqOp, EqOp>>());
  attachDefinition<SeqLtOp>(context, Call<defineComparison<SeqLtOp, LtOp>>());
  attachDefinition<SeqLeOp>(context, Call<defineComparison<SeqLeOp, LeOp>>());
  attachDefinition<SeqGtOp>(context, Call<defineComparison<SeqGtOp, GtOp>>());
  attachDefinition<SeqGeOp>(context, Call<defineComparison<SeqGeOp, GeOp>>());
  attachDefinition<SeqMinOp>(context,
                             Call<defineExtremum<SeqMinOp, ReduceMinOp>>());
  attachDefinition<SeqMaxOp>(context,
                             Call<defineExtremum<SeqMaxOp, ReduceMaxOp>>());
  attachDefinition<SeqProdOp>(context, [](SeqProdOp op, Definition val) {
    Val items = stacked(val(op.getS()));
    return items.create<ReduceProdOp>(items, ArrayRef<int64_t>(int64_t(0)));
  });
}
