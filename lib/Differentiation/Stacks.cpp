//===- Stacks.cpp - The residuals of recursive calls ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Stacks.h"

#include "ControlFlow.h"
#include "autodiff/Analysis/Effects.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

/// A placeholder is a call of this name. It pushes its operands, or pops its
/// results.
static constexpr StringLiteral kPlaceholder = "autodiff.stacks";

SmallVector<Value> autodiff::createStacks(ImplicitLocOpBuilder &builder) {
  Value zero = Index(builder, 0).getValue();
  return {createBuffer(builder, builder.getF64Type()),
          createBuffer(builder, builder.getI64Type()), zero, zero};
}

SmallVector<Type> autodiff::getStackTypes(MLIRContext *context) {
  Builder builder(context);
  return {RankedTensorType::get(ShapedType::kDynamic, builder.getF64Type()),
          RankedTensorType::get(ShapedType::kDynamic, builder.getI64Type()),
          builder.getIndexType(), builder.getIndexType()};
}

bool autodiff::fitsStacks(Type type) {
  if (isAggregate(type))
    return llvm::all_of(getPartTypes(type), fitsStacks);
  Type element = getElementTypeOrSelf(type);
  if (auto complex = dyn_cast<ComplexType>(element))
    element = complex.getElementType();
  return isStorable(type) &&
         (element.isIndex() ||
          ((isa<FloatType>(element) || element.isSignlessInteger()) &&
           element.getIntOrFloatBitWidth() <= 64));
}

//===----------------------------------------------------------------------===//
// Pushing and popping
//===----------------------------------------------------------------------===//

static Type withElements(Type type, Type element) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.clone(element) : element;
}

/// Converts the integer elements of `value` to the integer type `element`.
static Value convertIntegers(ImplicitLocOpBuilder &builder, Value value,
                             Type element) {
  Type from = getElementTypeOrSelf(value);
  Type type = withElements(value.getType(), element);
  if (from == element)
    return value;
  if (from.isIndex() || element.isIndex())
    return arith::IndexCastOp::create(builder, type, value);
  if (element.isInteger(64))
    return arith::ExtUIOp::create(builder, type, value);
  return arith::TruncIOp::create(builder, type, value);
}

namespace {
class Stacks {
public:
  Stacks(ImplicitLocOpBuilder &builder, ValueRange values)
      : builder(builder), floats{values[0], {builder, values[2]}},
        integers{values[1], {builder, values[3]}} {}

  void push(ValueRange values);
  SmallVector<Value> pop(TypeRange types);

  SmallVector<Value> getValues() const {
    return {floats.buffer, integers.buffer, floats.height.getValue(),
            integers.height.getValue()};
  }

private:
  struct Stack {
    Value buffer;
    Index height;
    /// What `push` appends at its end, so that the buffer grows only once.
    SmallVector<Value> pending = {};
  };

  void addElements(Value value);
  Value popElements(Type type, ValueRange dynamicExtents = {});

  ImplicitLocOpBuilder &builder;
  Stack floats, integers;
};
} // namespace

void Stacks::addElements(Value value) {
  Val x(builder, value);
  if (x.isComplex()) {
    addElements(imag(x));
    addElements(real(x));
  } else if (isa<FloatType>(x.getElementType())) {
    floats.pending.push_back(convert(x, builder.getF64Type()));
  } else {
    integers.pending.push_back(
        convertIntegers(builder, value, builder.getI64Type()));
  }
}

void Stacks::push(ValueRange values) {
  SmallVector<Value> parts = takeApart(builder, values);
  for (Value part : llvm::reverse(parts)) {
    SmallVector<Value> items = join({buildDynamicExtents(builder, part), part});
    for (Value item : llvm::reverse(items))
      addElements(item);
  }
  for (Stack *stack : {&floats, &integers})
    if (!stack->pending.empty())
      stack->buffer = append(builder, stack->buffer, stack->height,
                             std::exchange(stack->pending, {}));
}

Value Stacks::popElements(Type type, ValueRange dynamicExtents) {
  Type element = getElementTypeOrSelf(type);
  if (auto complex = dyn_cast<ComplexType>(element)) {
    Type part = withElements(type, complex.getElementType());
    Val re(builder, popElements(part, dynamicExtents));
    return makeComplex(re, re.wrap(popElements(part, dynamicExtents)));
  }
  Stack &stack = isa<FloatType>(element) ? floats : integers;
  stack.height = stack.height - countElements(builder, type, dynamicExtents);
  Value stored = fetch(builder, stack.buffer, stack.height,
                       withElements(type, getElementTypeOrSelf(stack.buffer)),
                       dynamicExtents);
  if (isa<FloatType>(element))
    return convert({builder, stored}, element);
  return convertIntegers(builder, stored, element);
}

SmallVector<Value> Stacks::pop(TypeRange types) {
  SmallVector<Value> parts;
  for (Type type : types) {
    for (Type part : getPartTypes(type)) {
      SmallVector<Value> extents;
      if (auto tensor = dyn_cast<RankedTensorType>(part))
        while (extents.size() < tensor.getNumDynamicDims())
          extents.push_back(popElements(builder.getIndexType()));
      parts.push_back(popElements(part, extents));
    }
  }
  return putTogether(builder, types, parts);
}

//===----------------------------------------------------------------------===//
// Threading
//===----------------------------------------------------------------------===//

static ValueRange buildPlaceholder(OpBuilder &builder, Location loc,
                                   TypeRange popped, ValueRange pushed) {
  auto call = func::CallOp::create(builder, loc, kPlaceholder, popped, pushed);
  call->setAttr(kPushesAttrName, builder.getUnitAttr());
  return call.getResults();
}

void autodiff::buildPush(OpBuilder &builder, Location loc, ValueRange values) {
  if (!values.empty())
    buildPlaceholder(builder, loc, {}, values);
}

ValueRange autodiff::buildPop(OpBuilder &builder, Location loc,
                              TypeRange types) {
  return types.empty() ? ValueRange()
                       : buildPlaceholder(builder, loc, types, {});
}

static bool usesStacks(Operation &root) {
  return root
      .walk([](Operation *op) {
        return WalkResult(failure(op->hasAttr(kPushesAttrName)));
      })
      .wasInterrupted();
}

bool autodiff::usesStacks(Block &block) {
  return llvm::any_of(block, [](Operation &op) { return ::usesStacks(op); });
}

SmallVector<Value> autodiff::threadStacks(Block &block,
                                          SmallVector<Value> stacks) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (!::usesStacks(op))
      continue;
    auto call = dyn_cast<func::CallOp>(op);
    if (call && call.getCallee() == kPlaceholder) {
      ImplicitLocOpBuilder builder(op.getLoc(), call);
      Stacks updated(builder, stacks);
      updated.push(call.getOperands());
      call.replaceAllUsesWith(updated.pop(call.getResultTypes()));
      call.erase();
      stacks = updated.getValues();
      continue;
    }
    if (call) {
      op.removeAttr(kPushesAttrName);
      op.setOperands(op.getNumOperands() - kNumStackValues, kNumStackValues,
                     stacks);
      stacks = op.getResults().take_back(kNumStackValues);
      continue;
    }
    bool carries = isa<LoopLikeOpInterface>(op);
    if (carries)
      op.insertOperands(op.getNumOperands(), stacks);
    for (Region &region : op.getRegions()) {
      SmallVector<Value> entering = stacks;
      if (carries)
        for (Value &value : entering)
          value = region.addArgument(value.getType(), op.getLoc());
      SmallVector<Value> leaving = threadStacks(region.front(), entering);
      Operation &exit = region.front().back();
      exit.insertOperands(exit.getNumOperands(), leaving);
    }
    stacks = appendResults(&op, ValueRange(stacks))
                 ->getResults()
                 .take_back(kNumStackValues);
  }
  return stacks;
}
