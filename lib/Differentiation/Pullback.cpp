//===- Pullback.cpp - What a rule works with ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Pullback.h"

#include "Sweep.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Cotangents
//===----------------------------------------------------------------------===//

ImplicitLocOpBuilder &Pullback::getBuilder() const { return sweep.builder; }

bool Pullback::isActive(Value value) const {
  return sweep.activity.isActive(value);
}

bool Pullback::hasStrongZero() const { return sweep.request.strongZero; }

bool Pullback::hasCotangent(Value result) const {
  return sweep.cotangents.has(result);
}

Val Pullback::getCotangent(Value result) {
  return (*this)(sweep.cotangents.get(result));
}

Val Pullback::getCompactCotangent(Value result) {
  return (*this)(sweep.cotangents.getCompact(result));
}

void Pullback::accumulate(Value value, Value cotangent) {
  sweep.cotangents.add(value, cotangent);
}

void Pullback::accumulateCompact(Value value, Value cotangent) {
  sweep.cotangents.add(value, Term{cotangent, sweep.extents.get(value)});
}

void Pullback::accumulateSummed(Value value, Value cotangent) {
  sweep.cotangents.add(value, Term{cotangent, sweep.extents.get(cotangent),
                                   /*fillsFrame=*/true});
}

void Pullback::update(Value value, function_ref<Value(Val)> updateFn) {
  if (!isActive(value))
    return;
  Value running = takeCotangent(value);
  accumulate(value, updateFn(running ? (*this)(running) : buildZeros(value)));
}

Value Pullback::takeCotangent(Value value) {
  return sweep.cotangents.take(value);
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

Val Pullback::buildZeros(Value like) {
  return (*this)(sweep.cotangents.buildZeros(like));
}

Val Pullback::buildShape(Value like) {
  return (*this)(sweep.cotangents.buildShape(sweep.extents.get(like)));
}

OpFoldResult Pullback::buildExtent(Value like, unsigned axis) {
  return sweep.extents.build(getBuilder(), sweep.extents.get(like)[axis]);
}

SmallVector<OpFoldResult> Pullback::buildExtents(Value like) {
  return llvm::map_to_vector(sweep.extents.get(like), [&](Extent extent) {
    return sweep.extents.build(getBuilder(), extent);
  });
}

std::optional<int64_t> Pullback::getExtentDifference(Value a, Value b,
                                                     unsigned axis) const {
  ExtentAnalysis &extents = sweep.extents;
  return extents.getDifference(extents.get(a)[axis], extents.get(b)[axis]);
}

bool Pullback::haveEqualExtents(Value a, Value b, unsigned axis) const {
  ExtentAnalysis &extents = sweep.extents;
  return extents.areEqual(extents.get(a)[axis], extents.get(b)[axis]);
}

//===----------------------------------------------------------------------===//
// Regions
//===----------------------------------------------------------------------===//

FailureOr<BlockPullback> Pullback::differentiateBlock(
    Block &block, ValueRange arguments, ArrayRef<bool> activeArguments,
    ArrayRef<Value> seeds, const CapturedCotangents &running,
    ArrayRef<Value> seedConditions) {
  ImplicitLocOpBuilder builder(getBuilder().getLoc(), getBuilder());
  ExtentAnalysis::Scope scope(sweep.extents);

  // Each argument gets a placeholder, so that two arguments have separate
  // cotangents even if they are the same value.
  auto placeholders = UnrealizedConversionCastOp::create(
      builder, arguments.getTypes(), arguments);
  SmallVector<Value> sources;
  IRMapping copies;
  for (auto [i, placeholder] : llvm::enumerate(placeholders.getResults())) {
    copies.map(block.getArgument(i), placeholder);
    sweep.extents.set(placeholder, sweep.extents.get(arguments[i]));
    if (activeArguments[i])
      sources.push_back(placeholder);
  }
  for (Operation &original : block.without_terminator())
    builder.clone(original, copies);
  auto yield = UnrealizedConversionCastOp::create(
      builder, TypeRange(),
      llvm::map_to_vector(block.back().getOperands(), [&](Value value) {
        return copies.lookupOrDefault(value);
      }));
  auto getCopy = [&] {
    return llvm::make_range(std::next(placeholders->getIterator()),
                            yield->getIterator());
  };
  if (Operation *effect = Effects().strip(getCopy()))
    return sweep.request.emitError(effect)
           << "has a side effect, and so cannot run again for the gradient of '"
           << op->getName() << "'";

  SetVector<Value> captures;
  getUsedValuesDefinedAbove(*block.getParent(), *block.getParent(), captures);
  captures.insert_range(llvm::make_first_range(running));
  captures.remove_if([&](Value value) { return !isActive(value); });
  llvm::append_range(sources, captures);
  SmallVector<Value> sinks(captures.getArrayRef());
  for (auto [result, seed] : llvm::zip(yield.getOperands(), seeds))
    if (seed)
      sinks.push_back(result);

  Sweep inner(sweep.request, sweep.extents, builder,
              llvm::to_vector(llvm::make_pointer_range(getCopy())), sources,
              sinks, &sweep);
  for (auto [value, cotangent] : running)
    inner.cotangents.add(value, cotangent);
  for (auto [i, result, seed] :
       llvm::enumerate(yield.getOperands().take_front(seeds.size()), seeds))
    inner.cotangents.addIf(seedConditions.empty() ? nullptr : seedConditions[i],
                           result, seed);
  if (failed(inner.run()))
    return failure();

  // `finish` replaces values, so make the results operands of `yield`
  // meanwhile, and read them back afterwards.
  BlockPullback found;
  found.results = yield.getOperands();
  for (Value placeholder : placeholders.getResults()) {
    found.argumentConditions.push_back(
        inner.cotangents.getCondition(placeholder));
    found.argumentCotangents.push_back(inner.cotangents.take(placeholder));
  }
  for (Value value : captures)
    if (Value cotangent = inner.cotangents.take(value))
      found.capturedCotangents[value] = cotangent;
  SmallVector<Value *> slots;
  for (Value &slot : llvm::concat<Value>(
           found.results, found.argumentCotangents, found.argumentConditions))
    if (slot)
      slots.push_back(&slot);
  for (auto &[value, slot] : found.capturedCotangents)
    slots.push_back(&slot);
  yield->setOperands(llvm::to_vector(llvm::make_pointee_range(slots)));
  inner.finish();
  placeholders->replaceAllUsesWith(arguments);
  for (auto [slot, value] : llvm::zip(slots, yield.getOperands()))
    *slot = value;
  yield.erase();
  placeholders.erase();
  return found;
}

bool autodiff::isReplayable(Operation *op) {
  return Effects().isReplayable(op);
}
