//===- Requests.cpp - Replacing a request by its derivative ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Requests.h"

#include "ControlFlow.h"
#include "Forward.h"
#include "Jacobians.h"
#include "Remarks.h"
#include "Signature.h"
#include "autodiff/Batching/Batching.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Transforms/DeadCode.h"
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
  if (function.getBody().hasOneBlock() && !hasCustomRule(function) &&
      !function->hasAttr(kRecomputeAttrName) && !program.isRecursive(function))
    program.inlineCall(call, /*marksCallSite=*/false);
}

static SmallVector<unsigned> findPositions(TypeRange types,
                                           bool (*matches)(Type)) {
  return llvm::filter_to_vector(llvm::seq<unsigned>(types.size()),
                                [&](unsigned i) { return matches(types[i]); });
}

namespace {
/// Builds the derivative for one request in a temporary block. The block's
/// terminator holds the values computed so far, starting with the callee's
/// results.
class Expansion {
public:
  /// `operands` has the arguments of the raised function, and then the
  /// cotangents or tangents that are given.
  Expansion(Program &program, RequestOpInterface op,
            const DerivativeSignature &signature, ValueRange operands);

  LogicalResult build();
  /// Puts the block's ops in front of the request, and returns the values.
  SmallVector<Value> insert();

private:
  LogicalResult buildVjp();
  LogicalResult buildJvp();
  Request getRequest() {
    return {program, op.getLoc(), op.getStrongZero(), /*isTransposed=*/false,
            signature.getRaised().obstacles};
  }
  /// Gives the block's arguments their extents. If an `expect_shape` defines
  /// one of the request's operands, what is known of their extents there holds
  /// here too.
  void initializeExtents(ExtentAnalysis &extents);

  Program &program;
  RequestOpInterface op;
  const DerivativeSignature &signature;
  SmallVector<Value> operands;
  func::FuncOp callee;
  ImplicitLocOpBuilder builder;
  Scratch scratch;
  Block *block;
  Operation *yield;
  SmallVector<Value> varied;
};
} // namespace

Expansion::Expansion(Program &program, RequestOpInterface op,
                     const DerivativeSignature &signature, ValueRange operands)
    : program(program), op(op), signature(signature), operands(operands),
      callee(signature.getRaised().function), builder(op.getLoc(), op),
      scratch(builder) {
  SmallVector<Type> types(operands.getTypes());
  llvm::copy(callee.getArgumentTypes(), types.begin());
  block = scratch.addBlock(types);
  buildPrimal(program, callee, *block, op.getLoc());
  yield = &block->back();
  builder.setInsertionPoint(yield);
  for (int64_t position : op.getWrt())
    varied.push_back(block->getArgument(position));
}

void Expansion::initializeExtents(ExtentAnalysis &extents) {
  for (Value argument : block->getArguments())
    extents.setPartly(argument, {});
  auto isStated = [](Value operand) {
    return operand.getDefiningOp<ExpectShapeOp>();
  };
  if (llvm::none_of(operands, isStated))
    return;
  ExtentAnalysis outside;
  for (Operation &earlier :
       llvm::make_range(op->getBlock()->begin(), op->getIterator()))
    outside.visit(&earlier);
  Shape theirs, ours;
  for (auto [operand, argument] :
       llvm::zip_equal(operands, block->getArguments())) {
    for (auto [given, own] :
         llvm::zip(outside.get(operand), extents.get(argument))) {
      theirs.push_back(given);
      ours.push_back(own);
    }
  }
  extents.assumeAsIn(outside, theirs, ours);
}

/// A `grad` has no cotangent for its first output, unless that is a buffer.
LogicalResult Expansion::buildVjp() {
  prepareBody(program, *block, varied);
  ExtentAnalysis extents;
  initializeExtents(extents);
  ArrayRef<unsigned> seeded = signature.getOutputs();
  SmallVector<Value> sinks;
  for (unsigned position : seeded)
    sinks.push_back(yield->getOperand(position));

  // This marks the end of the forward code, whose ops the sweep may replace.
  OwningOpRef<Operation *> border =
      UnrealizedConversionCastOp::create(builder, TypeRange(), ValueRange())
          .getOperation();
  Request request = getRequest();
  Sweep sweep(request, extents, builder, getBodyOps(*block), varied,
              join({sinks, getSharedMemory(*block)}));
  sweep.isOutermost = true;
  ValueRange given = block->getArguments().drop_front(callee.getNumArguments());
  size_t numOnes = seeded.size() - given.size();
  for (auto [i, sink] : llvm::enumerate(sinks))
    sweep.cotangents.add(
        sink, i < numOnes
                  ? Val(builder, sink).constant(1)
                  : expectShape(builder, extents, given[i - numOnes], sink,
                                signature.describeCotangent(seeded[i])));
  if (failed(sweep.run()))
    return failure();
  for (Value source : varied)
    yield->insertOperands(yield->getNumOperands(),
                          sweep.cotangents.get(source));
  sweep.finish();
  remarkSavedAcross(*border);
  return success();
}

LogicalResult Expansion::build() {
  if (failed(signature.checkMemory(getRequest(), *block)))
    return failure();
  return isa<JvpOp>(op) ? buildJvp() : buildVjp();
}

LogicalResult Expansion::buildJvp() {
  prepareBody(program, *block, varied);
  ExtentAnalysis extents;
  initializeExtents(extents);
  builder.setInsertionPointToStart(block);
  SmallVector<Tangent> given;
  for (auto [position, argument, tangent] : llvm::zip_equal(
           op.getWrt(), varied,
           block->getArguments().drop_front(callee.getNumArguments())))
    given.push_back(
        {castTo(builder,
                expectShape(builder, extents, tangent, argument,
                            "the tangent of argument " + Twine(position)),
                argument.getType()),
         nullptr});
  FailureOr<SmallVector<Tangent>> tangents = pushForward(
      getRequest(), extents, *block, varied, given, signature.getOutputs());
  if (failed(tangents))
    return failure();
  for (const Tangent &tangent : *tangents)
    yield->insertOperands(yield->getNumOperands(), tangent.value);
  return success();
}

SmallVector<Value> Expansion::insert() {
  builder.setInsertionPoint(op);
  for (auto [argument, operand] :
       llvm::zip_equal(block->getArguments(), operands))
    argument.replaceAllUsesWith(castTo(builder, operand, argument.getType()));
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         block->getOperations(), block->begin(),
                                         yield->getIterator());
  return yield->getOperands();
}

/// The results of `callee` for which `op` has a cotangent or a tangent.
static SmallVector<unsigned> findSeeded(RequestOpInterface op,
                                        FunctionOpInterface callee) {
  TypeRange types = callee.getResultTypes();
  if (isa<GradOp>(op))
    return SmallVector<unsigned>(!types.empty(), 0);
  SmallVector<unsigned> all = findPositions(types, hasDerivativeValue);
  size_t count = op->getNumResults() - types.size();
  if (isa<VjpOp>(op))
    count = llvm::count_if(
        op->getOperands().drop_front(callee.getNumArguments()).getTypes(),
        hasDerivativeValue);
  return count == all.size() ? all : findPositions(types, isDifferentiable);
}

static LogicalResult expandVmap(Program &program, VmapOp op,
                                FunctionOpInterface callee) {
  const RaisedFunction &raised = program.getRaised(callee);
  func::FuncOp function = raised.function;
  if (!function)
    return op.emitOpError("cannot batch @")
           << callee.getName() << ", which has no body";
  if (!raised.written.empty())
    return op.emitOpError("cannot batch @")
           << callee.getName()
           << ", since all members would write the same buffer; return a "
              "tensor instead";
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Border border(b, raised, op.getInputs());
  Scratch scratch(b);
  Block *block = scratch.addBlock(function.getArgumentTypes());
  buildPrimal(program, function, *block, op.getLoc());
  program.inlineCalls(*block);
  eraseDeadCode(*block);
  op->replaceAllUsesWith(
      castAll(b,
              batchBlock(program.getSymbols(), b, *block, border.getArguments(),
                         op.getOver()),
              op.getResultTypes()));
  op.erase();
  return success();
}

LogicalResult autodiff::expandRequest(Program &program, RequestOpInterface op,
                                      FunctionOpInterface callee) {
  if (auto vmap = dyn_cast<VmapOp>(*op))
    return expandVmap(program, vmap, callee);
  if (isa<HessianOp, JacobianOp>(op))
    return expandJacobian(program, op, callee);
  FailureOr<DerivativeSignature> signature = DerivativeSignature::get(
      program, callee, op.getWrt(), findSeeded(op, callee), op.getLoc());
  if (failed(signature))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), op);
  ValueRange given = op->getOperands().drop_front(callee.getNumArguments()),
             shadows = given.take_back(signature->getNumShadows());
  Border border(b, signature->getRaised(),
                op->getOperands().drop_back(given.size()), shadows);
  bool isForward = isa<JvpOp>(op);
  SmallVector<Value> values;
  {
    Expansion expansion(
        program, op, *signature,
        join({border.getArguments(),
              isForward ? signature->readTangents(b, given)
                        : signature->readCotangents(b, given)}));
    if (failed(expansion.build()))
      return failure();
    values = expansion.insert();
  }
  size_t numResults =
      callee.getNumResults() + signature->getRaised().written.size();
  ValueRange derivatives = ValueRange(values).drop_front(numResults);
  SmallVector<Value> results = border.finish(
      ValueRange(values).take_front(numResults), callee.getResultTypes());
  results.append(isForward
                     ? signature->writeTangents(b, derivatives, shadows)
                     : signature->writeGradients(b, derivatives, shadows));
  for (auto [result, value] : llvm::zip_equal(op->getResults(), results))
    result.replaceAllUsesWith(castTo(b, value, result.getType()));
  op.erase();
  return success();
}

/// Builds a copy of the body of `function`, and returns its results.
static SmallVector<Value> buildInlined(ImplicitLocOpBuilder &b,
                                       func::FuncOp function,
                                       ValueRange arguments) {
  IRMapping mapping;
  for (auto [argument, given] :
       llvm::zip_equal(function.getArguments(), arguments))
    mapping.map(argument, castTo(b, given, argument.getType()));
  for (Operation &op : function.front().without_terminator())
    b.clone(op, mapping);
  return llvm::map_to_vector(
      function.front().back().getOperands(),
      [&](Value result) { return mapping.lookup(result); });
}

LogicalResult autodiff::addSplit(Program &program, FunctionOpInterface function,
                                 ArrayRef<int64_t> wrt, bool strongZero,
                                 bool isLean) {
  if (isLean &&
      llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<BaseMemRefType>))
    return emitError(function.getLoc(), "a lean split cannot take buffers");
  SmallVector<unsigned> seeded =
      findPositions(function.getResultTypes(), hasDerivativeValue);
  FailureOr<DerivativeSignature> signature = DerivativeSignature::get(
      program, function, wrt, seeded, function.getLoc());
  if (failed(signature))
    return failure();
  const RaisedFunction &raised = signature->getRaised();
  func::FuncOp callee = raised.function;
  ImplicitLocOpBuilder beside(function.getLoc(), function);
  Scratch scratch(beside);
  Block *body = scratch.addBlock(callee.getArgumentTypes());
  buildPrimal(program, callee, *body, function.getLoc());

  // The split tracks only SSA values, so check first that no active value
  // escapes through memory.
  Request request{program, function.getLoc(), strongZero,
                  /*isTransposed=*/false, raised.obstacles};
  auto sources = llvm::map_to_vector(wrt, [&](int64_t position) -> Value {
    return body->getArgument(position);
  });
  if (failed(signature->checkMemory(request, *body)) ||
      failed(Activity(getBodyOps(*body), sources, getSharedMemory(*body))
                 .checkMemory(
                     [&](Operation *op) { return request.emitError(op); })))
    return failure();

  SplitOptions options;
  options.activeArguments.assign(wrt.begin(), wrt.end());
  options.seeded.assign(signature->getOutputs());
  options.checksSeeds = true;
  ArrayRef<Type> passed;
  if (isLean) {
    passed = function.getArgumentTypes();
    options.saving = Saving::Costly;
    options.numFreeArguments = passed.size();
  }
  // Reserve the public names first, so that the split of a callee cannot take
  // them.
  func::FuncOp forward = program.declare(function, "_forward", {}, {});
  func::FuncOp backward = program.declare(function, "_backward", {}, {});
  FailureOr<SplitFunction> split = splitFunction(
      request, callee, *body, options, /*passesArguments=*/isLean);
  if (failed(split))
    return failure();

  ArrayRef<Type> residuals =
      split->forward.getResultTypes().drop_front(callee.getNumResults());
  SmallVector<Type> results(function.getResultTypes()), inputs(passed),
      gradients;
  llvm::append_range(inputs, residuals);
  llvm::append_range(results, residuals);
  for (unsigned position : seeded)
    inputs.push_back(results[position]);
  for (int64_t position : wrt) {
    Type type = function.getArgumentTypes()[position];
    (hasShadow(type) ? inputs : gradients).push_back(type);
  }
  forward.setFunctionType(
      beside.getFunctionType(function.getArgumentTypes(), results));
  define(forward, [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
    Border border(b, raised, arguments);
    SmallVector<Value> all =
        buildInlined(b, split->forward, border.getArguments());
    return join({border.finish(ValueRange(all).drop_back(residuals.size()),
                               function.getResultTypes()),
                 ValueRange(all).take_back(residuals.size())});
  });
  backward.setFunctionType(beside.getFunctionType(inputs, gradients));
  define(backward, [&](ImplicitLocOpBuilder &b, ValueRange arguments) {
    SmallVector<Value> read;
    for (unsigned position : split->passedArguments)
      read.push_back(arguments[position]);
    arguments = arguments.drop_front(passed.size());
    SmallVector<Value> seeds =
        signature->readCotangents(b, arguments.drop_front(residuals.size()));
    return signature->writeGradients(
        b,
        buildInlined(
            b, split->backward,
            join({read, arguments.take_front(residuals.size()), seeds})),
        arguments.take_back(signature->getNumShadows()));
  });
  forward.setPublic();
  backward.setPublic();
  copySignatureAttributes(function, forward);
  return success();
}
