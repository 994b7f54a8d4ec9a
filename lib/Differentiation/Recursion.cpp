//===- Recursion.cpp - Splitting recursive functions ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Recursion.h"

#include "ControlFlow.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Marks a backward call whose stack operands are placeholders, to be replaced
/// by the stacks of the function that contains it.
static constexpr StringLiteral kReadsAttrName = "autodiff.reads";

namespace {
/// The two stacks, and a position in each.
struct Stacks {
  static constexpr size_t kNumValues = 4;

  Stacks(ImplicitLocOpBuilder &builder, ValueRange values)
      : builder(builder), floats(values[0]), integers(values[1]),
        atFloat(builder, values[2]), atInteger(builder, values[3]) {}

  static SmallVector<Type> getTypes(MLIRContext *context);
  SmallVector<Value> getPositions() const {
    return {atFloat.getValue(), atInteger.getValue()};
  }
  SmallVector<Value> getValues() const {
    return join({floats, integers, getPositions()});
  }

  /// Both `push` and `read` advance the positions.
  void push(Value value);
  Value read(Type type, ValueRange dynamicExtents);
  Value read(Type type);

  ImplicitLocOpBuilder &builder;
  Value floats, integers;
  Index atFloat, atInteger;

private:
  void pushElements(Value value);
};
} // namespace

SmallVector<Type> Stacks::getTypes(MLIRContext *context) {
  Builder builder(context);
  return {RankedTensorType::get(ShapedType::kDynamic, builder.getF64Type()),
          RankedTensorType::get(ShapedType::kDynamic, builder.getI64Type()),
          builder.getIndexType(), builder.getIndexType()};
}

static bool fitsStacks(Type type) {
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

void Stacks::pushElements(Value value) {
  Val x(builder, value);
  if (x.isComplex()) {
    pushElements(real(x));
    pushElements(imag(x));
  } else if (isa<FloatType>(x.getElementType())) {
    floats = append(builder, floats, atFloat, convert(x, builder.getF64Type()));
  } else {
    integers = append(builder, integers, atInteger,
                      convertIntegers(builder, value, builder.getI64Type()));
  }
}

void Stacks::push(Value value) {
  for (Value part : takeApart(builder, value)) {
    for (Value extent : buildDynamicExtents(builder, part))
      pushElements(extent);
    pushElements(part);
  }
}

Value Stacks::read(Type type, ValueRange dynamicExtents) {
  Type element = getElementTypeOrSelf(type);
  if (auto complex = dyn_cast<ComplexType>(element)) {
    Type part = withElements(type, complex.getElementType());
    Val re(builder, read(part, dynamicExtents));
    return makeComplex(re, re.wrap(read(part, dynamicExtents)));
  }
  if (isa<FloatType>(element))
    return convert({builder, fetch(builder, floats, atFloat,
                                   withElements(type, builder.getF64Type()),
                                   dynamicExtents)},
                   element);
  return convertIntegers(builder,
                         fetch(builder, integers, atInteger,
                               withElements(type, builder.getI64Type()),
                               dynamicExtents),
                         element);
}

Value Stacks::read(Type type) {
  SmallVector<Value> parts;
  for (Type part : getPartTypes(type)) {
    SmallVector<Value> extents;
    if (auto tensor = dyn_cast<RankedTensorType>(part))
      while (extents.size() < tensor.getNumDynamicDims())
        extents.push_back(read(builder.getIndexType(), {}));
    parts.push_back(read(part, extents));
  }
  return putTogether(builder, type, parts).front();
}

//===----------------------------------------------------------------------===//
// Threading the stacks
//===----------------------------------------------------------------------===//

static bool pushes(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return op->hasAttr(kPushesAttrName) ? WalkResult::interrupt()
                                            : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Passes `stacks` through the marked calls in `block`, and through the loops
/// and branches around them. Returns the stacks at the block's end.
static SmallVector<Value> threadStacks(Block &block,
                                       SmallVector<Value> stacks) {
  assert(stacks.size() == Stacks::kNumValues &&
         "expected two stacks and their heights");
  constexpr size_t kCount = Stacks::kNumValues;
  for (Operation &next : llvm::make_early_inc_range(block)) {
    Operation *op = &next;
    if (op->removeAttr(kPushesAttrName)) {
      op->setOperands(op->getNumOperands() - kCount, kCount, stacks);
    } else if (pushes(op)) {
      bool carries = isa<LoopLikeOpInterface>(op);
      if (carries)
        op->insertOperands(op->getNumOperands(), stacks);
      for (Region &region : op->getRegions()) {
        SmallVector<Value> entering = stacks;
        if (carries)
          for (Value &value : entering)
            value = region.addArgument(value.getType(), op->getLoc());
        Operation *exit = &region.front().back();
        exit->insertOperands(exit->getNumOperands(),
                             threadStacks(region.front(), entering));
      }
      op = appendResults(op, ValueRange(stacks));
    } else {
      continue;
    }
    stacks = op->getResults().take_back(kCount);
  }
  return stacks;
}

//===----------------------------------------------------------------------===//
// The halves
//===----------------------------------------------------------------------===//

SplitFunction autodiff::declareRecursiveSplit(Program &program,
                                              func::FuncOp function,
                                              const SplitOptions &options) {
  SmallVector<Type> stacks = Stacks::getTypes(function.getContext());
  FunctionType cotangents = getCotangentTypes(function, options);
  SmallVector<Type> saved = stacks;
  llvm::append_range(saved, cotangents.getInputs());
  SmallVector<Type> inputs(function.getArgumentTypes());
  SmallVector<Type> results(function.getResultTypes());
  inputs.append(stacks);
  llvm::append_range(results, ArrayRef(stacks).take_back(2));
  results.append(stacks);

  SplitFunction split;
  split.backward =
      program.declare(function, "_backward", saved, cotangents.getResults());
  split.forward = program.declare(function, "_forward", inputs, results);
  return split;
}

LogicalResult autodiff::defineRecursiveSplit(const Request &request,
                                             func::FuncOp function,
                                             SplitOptions options,
                                             const SplitFunction &split) {
  options.hasStacks = true;
  ImplicitLocOpBuilder beside(function.getLoc(), function);
  FailureOr<SplitBlock> halves =
      SplitBlock::ofFunction(request, beside, function.front(), options);
  if (failed(halves))
    return failure();
  for (Value residual : halves->getResiduals())
    if (!fitsStacks(residual.getType()))
      return request.emitError(residual.getLoc())
             << "the gradient of the recursive function @" << function.getName()
             << " cannot keep this value of type " << residual.getType();

  define(split.forward, [&](ImplicitLocOpBuilder &builder, ValueRange inputs) {
    auto [results, residuals] =
        halves->buildForward(builder, inputs.drop_back(Stacks::kNumValues));
    // Threading the stacks replaces ops. A temporary op uses the results and
    // residuals, so that they follow the replacements.
    size_t numResults = results.size();
    auto holder = scf::YieldOp::create(builder, join({results, residuals}));
    Stacks stacks(builder, threadStacks(*builder.getBlock(),
                                        inputs.take_back(Stacks::kNumValues)));
    results = holder.getOperands();
    holder.erase();
    SmallVector<Value> frame = stacks.getPositions();
    for (Value residual : llvm::drop_begin(results, numResults))
      stacks.push(residual);
    results.truncate(numResults);
    return join({results, frame, stacks.getValues()});
  });

  define(split.backward, [&](ImplicitLocOpBuilder &builder, ValueRange inputs) {
    Stacks stacks(builder, inputs);
    SmallVector<Value> saved;
    for (Value residual : halves->getResiduals())
      saved.push_back(stacks.read(residual.getType()));
    SmallVector<Value> results = halves->buildBackward(
        builder, saved, inputs.drop_front(Stacks::kNumValues));
    builder.getBlock()->walk([&](func::CallOp call) {
      if (call->removeAttr(kReadsAttrName))
        call->setOperands(0, 2, inputs.take_front(2));
    });
    return results;
  });
  return success();
}

//===----------------------------------------------------------------------===//
// Calls
//===----------------------------------------------------------------------===//

/// Two empty stacks.
static SmallVector<Value> createStacks(ImplicitLocOpBuilder &builder) {
  Value zero = Index(builder, 0).getValue();
  return {createBuffer(builder, builder.getF64Type()),
          createBuffer(builder, builder.getI64Type()), zero, zero};
}

func::CallOp autodiff::callRecursiveSplit(Sweep &sweep, func::CallOp call,
                                          const SplitFunction &split,
                                          ValueRange cotangents) {
  ImplicitLocOpBuilder before(call.getLoc(), call);
  auto forward = func::CallOp::create(
      before, split.forward, join({call.getOperands(), createStacks(before)}));
  ValueRange results = forward.getResults();
  sweep.replaceForward(call, results.take_front(call.getNumResults()));
  ValueRange frame = results.slice(call.getNumResults(), 2);
  SmallVector<Value> stacks = results.take_back(Stacks::kNumValues);

  // Inside a recursive function, the empty stacks are placeholders.
  // `defineRecursiveSplit` replaces them by the shared stacks.
  if (sweep.hasStacks)
    stacks = createStacks(sweep.builder);
  stacks.truncate(2);
  auto backward = func::CallOp::create(sweep.builder, split.backward,
                                       join({stacks, frame, cotangents}));
  if (sweep.hasStacks) {
    forward->setAttr(kPushesAttrName, before.getUnitAttr());
    backward->setAttr(kReadsAttrName, before.getUnitAttr());
  }
  return backward;
}
