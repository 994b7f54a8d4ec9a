//===- Requests.cpp - Replacing a request by its derivative ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Requests.h"

#include "ControlFlow.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "mlir/IR/BuiltinOps.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Fills `block`, whose leading arguments are those of `function`, with code
/// that yields the function's results. The function is inlined unless
/// differentiation needs the call, as for a custom rule, rematerialization or
/// recursion.
static void buildPrimal(Program &program, func::FuncOp function, Block &block,
                        Location loc) {
  auto builder = ImplicitLocOpBuilder::atBlockEnd(loc, &block);
  auto call = func::CallOp::create(
      builder, function,
      block.getArguments().take_front(function.getNumArguments()));
  scf::YieldOp::create(builder, call.getResults());
  if (function.isExternal())
    return;
  for (auto [argument, original] :
       llvm::zip(block.getArguments(), function.getArguments()))
    argument.setLoc(original.getLoc());
  if (function.getBody().hasOneBlock() && !function->hasAttr(kBpropAttrName) &&
      !function->hasAttr(kRecomputeAttrName) && !program.isRecursive(function))
    program.inlineCall(call, /*marksCallSite=*/false);
}

static SmallVector<unsigned> getDifferentiable(TypeRange types) {
  return llvm::filter_to_vector(
      llvm::seq<unsigned>(types.size()),
      [&](unsigned i) { return isDifferentiable(types[i]); });
}

namespace {
/// Builds the derivative for one request in a temporary block. The block's
/// terminator holds the values computed so far, starting with the callee's
/// results.
class Expansion {
public:
  Expansion(Program &program, RequestOpInterface op);

  LogicalResult buildGrad();
  LogicalResult buildVjp();
  LogicalResult buildJvp();

  /// Puts the block's ops in the request's place.
  void replaceRequest();

private:
  /// Runs a backward sweep, and appends the cotangents of `sources` to the
  /// terminator's operands. `getSeed` gives the cotangent of each of those
  /// operands whose position is in `seeded`.
  LogicalResult sweep(ValueRange sources, ArrayRef<unsigned> seeded,
                      const Request &request,
                      function_ref<Value(Sweep &, size_t, Value)> getSeed);
  Request getRequest() { return {program, op.getLoc(), op.getStrongZero()}; }
  /// Tells `extents` which extents of the request's operands are known to be
  /// equal, if an `expect_shape` defines one of those operands.
  void inheritEqualExtents(ExtentAnalysis &extents);

  Program &program;
  RequestOpInterface op;
  func::FuncOp callee;
  ImplicitLocOpBuilder builder;
  Scratch scratch;
  Block *block;
  Operation *yield;
  SmallVector<Value> varied;
};
} // namespace

Expansion::Expansion(Program &program, RequestOpInterface op)
    : program(program), op(op), callee(program.lookup(op.getCalleeAttr())),
      builder(op.getLoc(), op), scratch(builder) {
  SmallVector<Type> types(op->getOperandTypes());
  llvm::copy(callee.getArgumentTypes(), types.begin());
  block = scratch.addBlock(types);
  buildPrimal(program, callee, *block, op.getLoc());
  yield = &block->back();
  builder.setInsertionPoint(yield);
  for (int64_t position : op.getWrt())
    varied.push_back(block->getArgument(position));
}

void Expansion::inheritEqualExtents(ExtentAnalysis &extents) {
  auto isStated = [](Value operand) {
    return operand.getDefiningOp<ExpectShapeOp>();
  };
  if (llvm::none_of(op->getOperands(), isStated))
    return;
  ExtentAnalysis outside;
  for (Operation &earlier :
       llvm::make_range(op->getBlock()->begin(), op->getIterator()))
    outside.visit(&earlier);
  DenseMap<std::pair<Value, unsigned>, Extent> firstWithSource;
  for (auto [operand, argument] :
       llvm::zip_equal(op->getOperands(), block->getArguments())) {
    for (auto [given, own] :
         llvm::zip(outside.get(operand), extents.get(argument))) {
      if (given.isStatic())
        continue;
      extents.assumeEqual(
          firstWithSource.try_emplace(outside.getSource(given), own)
              .first->second,
          own);
    }
  }
}

LogicalResult
Expansion::sweep(ValueRange sources, ArrayRef<unsigned> seeded,
                 const Request &request,
                 function_ref<Value(Sweep &, size_t, Value)> getSeed) {
  prepareBody(program, *block, sources);
  ExtentAnalysis extents;
  for (Value argument : block->getArguments())
    extents.setPartly(argument, {});
  inheritEqualExtents(extents);
  SmallVector<Value> sinks;
  for (unsigned position : seeded)
    sinks.push_back(yield->getOperand(position));

  Sweep sweep(request, extents, builder, getBodyOps(*block), sources,
              join({sinks, getSharedMemory(*block)}));
  sweep.isOutermost = true;
  for (auto [i, sink] : llvm::enumerate(sinks))
    sweep.cotangents.add(sink, getSeed(sweep, i, sink));
  if (failed(sweep.run()))
    return failure();
  for (Value source : sources)
    yield->insertOperands(yield->getNumOperands(),
                          sweep.cotangents.get(source));
  sweep.finish();
  return success();
}

LogicalResult Expansion::buildGrad() {
  return sweep(varied, 0, getRequest(), [&](Sweep &, size_t, Value loss) {
    return Val(builder, loss).constant(1).getValue();
  });
}

LogicalResult Expansion::buildVjp() {
  SmallVector<unsigned> seeded = getDifferentiable(callee.getResultTypes());
  return sweep(varied, seeded, getRequest(),
               [&](Sweep &sweep, size_t i, Value result) {
                 return sweep.expectShape(
                     block->getArgument(callee.getNumArguments() + i), result,
                     "the cotangent of result " + Twine(seeded[i]));
               });
}

/// Builds the jvp by two reverse sweeps. The pullback is linear in its
/// cotangents, so its vjp with respect to them is the jvp. That holds at any
/// cotangent, so zero is used.
LogicalResult Expansion::buildJvp() {
  // Each zero is wrapped in a `stop_gradient`, as a placeholder that is neither
  // folded nor confused with another zero.
  SmallVector<Value> placeholders;
  SmallVector<unsigned> seeded = getDifferentiable(callee.getResultTypes());
  if (failed(sweep(
          varied, seeded,
          {program, op.getLoc(), /*strongZero=*/false, /*isTransposed=*/true},
          [&](Sweep &sweep, size_t, Value result) {
            Value zeros = sweep.cotangents.buildZeros(result);
            bool isWhole = isAggregate(zeros.getType());
            placeholders.push_back(StopGradientOp::create(
                builder, isWhole ? getPayload(builder, zeros) : zeros));
            return isWhole ? withPayload(builder, zeros, placeholders.back())
                           : placeholders.back();
          })))
    return failure();

  // The terminator keeps even an unused placeholder alive.
  unsigned numResults = callee.getNumResults();
  yield->insertOperands(yield->getNumOperands(), placeholders);
  SmallVector<unsigned> gradients = llvm::to_vector(
      llvm::seq<unsigned>(numResults, numResults + varied.size()));
  if (failed(sweep(placeholders, gradients, getRequest(),
                   [&](Sweep &sweep, size_t i, Value) {
                     return sweep.expectShape(
                         block->getArgument(callee.getNumArguments() + i),
                         varied[i],
                         "the tangent of argument " + Twine(op.getWrt()[i]));
                   })))
    return failure();
  yield->eraseOperands(numResults, varied.size() + placeholders.size());
  for (auto [position, tangent] :
       llvm::zip_equal(seeded, yield->getOpOperands().drop_front(numResults)))
    if (Value result = yield->getOperand(position);
        isAggregate(result.getType()))
      tangent.set(withPayload(builder, result, tangent.get()));
  return success();
}

void Expansion::replaceRequest() {
  builder.setInsertionPoint(op);
  for (auto [argument, operand] :
       llvm::zip_equal(block->getArguments(), op->getOperands()))
    argument.replaceAllUsesWith(castTo(builder, operand, argument.getType()));
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         block->getOperations(), block->begin(),
                                         yield->getIterator());
  for (auto [result, value] :
       llvm::zip_equal(op->getResults(), yield->getOperands()))
    result.replaceAllUsesWith(castTo(builder, value, result.getType()));
  op.erase();
}

LogicalResult autodiff::expandRequest(Program &program, RequestOpInterface op) {
  Expansion expansion(program, op);
  if (failed(isa<GradOp>(op)  ? expansion.buildGrad()
             : isa<VjpOp>(op) ? expansion.buildVjp()
                              : expansion.buildJvp()))
    return failure();
  expansion.replaceRequest();
  return success();
}

LogicalResult autodiff::addSplit(Program &program, func::FuncOp function,
                                 ArrayRef<int64_t> wrt, bool strongZero) {
  ImplicitLocOpBuilder beside(function.getLoc(), function);
  Scratch scratch(beside);
  Block *body = scratch.addBlock(function.getArgumentTypes());
  buildPrimal(program, function, *body, function.getLoc());

  // The split tracks only SSA values, so check first that no active value
  // escapes through memory.
  Request request{program, function.getLoc(), strongZero};
  auto sources = llvm::map_to_vector(wrt, [&](int64_t position) -> Value {
    return body->getArgument(position);
  });
  if (failed(Activity(getBodyOps(*body), sources, getSharedMemory(*body))
                 .checkMemory(
                     [&](Operation *op) { return request.emitError(op); })))
    return failure();

  SplitOptions options;
  options.activeArguments.assign(wrt.begin(), wrt.end());
  options.seeded = getDifferentiable(function.getResultTypes());
  options.checksSeeds = true;
  // Reserve the public names first, so that the split of a callee cannot take
  // them.
  func::FuncOp forward = program.declare(function, "_forward", {}, {});
  func::FuncOp backward = program.declare(function, "_backward", {}, {});
  FailureOr<SplitFunction> split = splitFunction(
      request, function, *body, options, /*passesArguments=*/false);
  if (failed(split))
    return failure();
  for (auto [named, built] : {std::pair(forward, split->forward),
                              std::pair(backward, split->backward)}) {
    named.setFunctionType(built.getFunctionType());
    named.getBody().takeBody(built.getBody());
    named.setPublic();
  }
  copySignatureAttributes(function, forward);
  return success();
}
