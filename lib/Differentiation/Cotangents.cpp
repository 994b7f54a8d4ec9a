//===- Cotangents.cpp - Sums of contributions, kept symbolic --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cotangents.h"

#include "autodiff/Differentiation/Pullback.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Broadcasts the term's value to its frame.
void Cotangents::fill(Term &term) {
  if (!term.fillsFrame)
    term.value = broadcastTo(builder, extents, term.value, term.frame);
  term.fillsFrame = true;
  extents.set(term.value, term.frame);
}

/// Sums over the axes that `shape` lacks or statically has as 1, which makes
/// all later work smaller. Sums that depend on dynamic extents stay pending,
/// since they may turn out to do nothing.
void Cotangents::sumStaticAxes(Term &term, ArrayRef<Extent> shape) {
  int64_t leading = std::ssize(term.frame) - std::ssize(shape);
  SmallVector<int64_t> axes = llvm::to_vector(llvm::seq(leading));
  Shape frame(ArrayRef(term.frame).drop_front(leading));
  for (auto [axis, outer, own] : llvm::enumerate(frame, shape)) {
    if (own.isOne() && !outer.isOne())
      axes.push_back(leading + static_cast<int64_t>(axis));
    if (own.isStatic() || outer.isOne())
      outer = own;
  }
  if (!axes.empty()) {
    fill(term);
    bool keepDims = std::ssize(axes) > leading;
    term.value =
        convert(wrap(ReduceSumOp::create(
                    builder, widenCotangent(wrap(term.value)), axes, keepDims)),
                getElementTypeOrSelf(term.value));
    for (int64_t i = 0; keepDims && i < leading; ++i)
      term.value = SqueezeOp::create(builder, term.value, 0);
  }
  term.frame = frame;
}

/// Adds `term` to `sum`, which is absent or has the same frame.
void Cotangents::merge(Term &sum, Term term) {
  if (sum.value) {
    term.value = convert(widenCotangent(wrap(sum.value)) +
                             widenCotangent(wrap(term.value)),
                         getElementTypeOrSelf(term.value));
    term.fillsFrame |= sum.fillsFrame;
  }
  // Record the shape now, so that later queries do not recurse through a long
  // chain of ops.
  if (term.fillsFrame)
    extents.set(term.value, term.frame);
  else
    extents.get(term.value);
  sum = std::move(term);
}

/// Emits the pending sum of `sum.framed`, and adds the result to `sum.own`.
void Cotangents::emitPendingSum(Value x, Sum &sum) {
  if (!sum.framed.value)
    return;
  Term framed = std::exchange(sum.framed, {});
  fill(framed);
  Shape shape = extents.get(x);
  Val summed = widenCotangent(wrap(framed.value));
  summed = summed.create<SumToShapeOp>(summed, buildShape(shape));
  extents.set(summed, shape);
  summed = convert(summed, getElementTypeOrSelf(x));
  merge(sum.own, {summed, shape, /*fillsFrame=*/true});
}

void Cotangents::add(Value x, Term term) {
  if (!activity.isActive(x))
    return;
  conditions.erase(x);
  Shape shape = extents.get(x);
  sumStaticAxes(term, shape);
  if (!isa<TensorType>(x.getType()) || !isa<TensorType>(term.value.getType())) {
    auto type = dyn_cast<RankedTensorType>(x.getType());
    term.value = castTo(builder, term.value,
                        type ? type.clone(ArrayRef<int64_t>()) : x.getType());
  }
  Sum &sum = sums[x];
  if (extents.areEqual(term.frame, shape))
    return merge(sum.own, std::move(term));
  if (!extents.areEqual(sum.framed.frame, term.frame))
    emitPendingSum(x, sum);
  merge(sum.framed, std::move(term));
}

void Cotangents::add(Value x, Value cotangent) {
  if (!cotangent || !activity.isActive(x))
    return;
  auto foreign = dyn_cast<DifferentiableTypeInterface>(x.getType());
  if (!isAggregate(x.getType()) && !foreign)
    return add(x, Term{cotangent, extents.get(x), /*fillsFrame=*/true});
  conditions.erase(x);
  Value &sum = sums[x].own.value;
  if (sum && foreign) {
    cotangent = foreign.buildAdd(builder, sum, cotangent);
  } else if (sum) {
    Val earlier = wrap(getPayload(builder, sum));
    Value later = getPayload(builder, cotangent);
    // Two empty sequences need not agree on the shape of an item.
    if (isa<SequenceType>(x.getType()))
      later = ReshapeOp::create(builder, later,
                                ShapeOfOp::create(builder, earlier));
    cotangent = withPayload(builder, sum, earlier + wrap(later));
  }
  sum = castTo(builder, cotangent, x.getType());
}

void Cotangents::addIf(Value condition, Value x, Value cotangent) {
  if (!cotangent || !activity.isActive(x))
    return;
  if (has(x))
    condition = buildEither(getCondition(x), condition);
  add(x, cotangent);
  setCondition(x, condition);
}

void Cotangents::setCondition(Value x, Value condition) {
  if (condition)
    conditions[x] = condition;
  else
    conditions.erase(x);
}

Value Cotangents::buildEither(Value a, Value b) {
  if (!a || !b)
    return nullptr;
  return a == b ? a : builder.createOrFold<arith::OrIOp>(a, b);
}

Value Cotangents::buildIsPresent(Value x) {
  if (Value condition = getCondition(x))
    return condition;
  return arith::ConstantIntOp::create(builder, has(x), 1);
}

Term Cotangents::getTerm(Value x) {
  assert(has(x) && "a symbolic zero has no term");
  Sum &sum = sums.find(x)->second;
  if (!sum.own.value)
    return sum.framed;
  emitPendingSum(x, sum);
  return sum.own;
}

Value Cotangents::getCompact(Value x) {
  if (!has(x))
    return wrap(x).constant(0);
  Sum &sum = sums[x];
  emitPendingSum(x, sum);
  return sum.own.value;
}

Value Cotangents::get(Value x) {
  if (!has(x))
    return buildZeros(x);
  Sum &sum = sums[x];
  if (isAggregate(x.getType()) || isa<DifferentiableTypeInterface>(x.getType()))
    return sum.own.value;
  emitPendingSum(x, sum);
  fill(sum.own);
  sum.own.value = castTo(builder, sum.own.value, x.getType());
  extents.set(sum.own.value, sum.own.frame);
  return sum.own.value;
}

Value Cotangents::take(Value x) {
  if (!has(x))
    return nullptr;
  Value cotangent = get(x);
  sums.erase(x);
  conditions.erase(x);
  return cotangent;
}
