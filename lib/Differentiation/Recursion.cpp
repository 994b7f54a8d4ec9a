//===- Recursion.cpp - Splitting recursive functions ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Recursion.h"

#include "ControlFlow.h"
#include "Stacks.h"
#include "autodiff/Analysis/Effects.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

/// Whether `operand` is `argument` itself, or counts on from it by a constant.
static bool follows(Value operand, Value argument) {
  Operation *step = operand.getDefiningOp();
  if (isa_and_present<arith::AddIOp, arith::SubIOp>(step))
    return step->getOperand(0) == argument && getRank(argument) == 0 &&
           matchPattern(step->getOperand(1), m_Constant());
  return operand == argument;
}

/// The arguments of `function` that need no place on the stacks, since each
/// call's follow from its caller's.
static SmallVector<unsigned> findDerivedArguments(func::FuncOp function) {
  SmallVector<func::CallOp> calls;
  function.walk([&](func::CallOp call) {
    if (call.getCallee() == function.getName())
      calls.push_back(call);
  });
  return llvm::filter_to_vector(
      llvm::seq(function.getNumArguments()), [&](unsigned position) {
        Value argument = function.getArgument(position);
        return !calls.empty() && isStorable(argument.getType()) &&
               llvm::all_of(calls, [&](func::CallOp call) {
                 return follows(call.getOperand(position), argument);
               });
      });
}

SplitFunction autodiff::declareRecursiveSplit(Program &program,
                                              func::FuncOp function,
                                              const SplitOptions &options) {
  auto declare = [&](StringRef suffix, TypeRange own, TypeRange returned) {
    SmallVector<Type> inputs(own), results(returned);
    for (SmallVector<Type> *types : {&inputs, &results})
      types->append(getStackTypes(function.getContext()));
    return program.declare(function, suffix, inputs, results);
  };
  FunctionType cotangents = getCotangentTypes(function, options);
  SplitFunction split;
  split.passedArguments = findDerivedArguments(function);
  SmallVector<Type> inputs;
  for (unsigned position : split.passedArguments)
    inputs.push_back(function.getArgumentTypes()[position]);
  llvm::append_range(inputs, cotangents.getInputs());
  split.backward = declare("_backward", inputs, cotangents.getResults());
  split.forward = declare("_forward", function.getArgumentTypes(),
                          function.getResultTypes());
  return split;
}

/// Like `define`, but `buildBody` neither gets nor returns the stacks.
static void defineWithStacks(
    func::FuncOp function,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
        buildBody) {
  define(function, [&](ImplicitLocOpBuilder &builder, ValueRange inputs) {
    return buildBody(builder, inputs.drop_back(kNumStackValues));
  });
  Block &body = function.front();
  SmallVector<Value> stacks = threadStacks(
      body, ValueRange(body.getArguments().take_back(kNumStackValues)));
  body.back().insertOperands(body.back().getNumOperands(), stacks);
}

LogicalResult autodiff::defineRecursiveSplit(const Request &request,
                                             func::FuncOp function,
                                             SplitOptions options,
                                             const SplitFunction &split) {
  options.hasStacks = true;
  if (options.saving == Saving::Everything)
    options.saving = Saving::Costly;
  ImplicitLocOpBuilder beside(function.getLoc(), function);
  FailureOr<SplitBlock> halves =
      SplitBlock::ofFunction(request, beside, function.front(), options);
  if (failed(halves))
    return failure();
  // The position of a residual among the arguments that are passed instead.
  auto findPassed = [&](Value residual) -> std::optional<size_t> {
    auto argument = dyn_cast<BlockArgument>(residual);
    const unsigned *found =
        argument ? llvm::find(split.passedArguments, argument.getArgNumber())
                 : split.passedArguments.end();
    if (found == split.passedArguments.end())
      return std::nullopt;
    return found - split.passedArguments.begin();
  };
  SmallVector<Type> pushedTypes;
  for (Value residual : halves->getResiduals()) {
    if (!fitsStacks(residual.getType()))
      return request.emitError(residual.getLoc())
             << "the gradient of the recursive function @" << function.getName()
             << " cannot keep this value of type " << residual.getType();
    if (!findPassed(residual))
      pushedTypes.push_back(residual.getType());
  }

  defineWithStacks(
      split.forward, [&](ImplicitLocOpBuilder &builder, ValueRange inputs) {
        auto [results, residuals] = halves->buildForward(builder, inputs);
        SmallVector<Value> pushed;
        for (auto [original, residual] :
             llvm::zip_equal(halves->getResiduals(), residuals))
          if (!findPassed(original))
            pushed.push_back(residual);
        buildPush(builder, builder.getLoc(), pushed);
        return results;
      });

  defineWithStacks(
      split.backward, [&](ImplicitLocOpBuilder &builder, ValueRange inputs) {
        auto popped = buildPop(builder, builder.getLoc(), pushedTypes).begin();
        SmallVector<Value> saved;
        for (Value residual : halves->getResiduals()) {
          std::optional<size_t> passed = findPassed(residual);
          saved.push_back(passed ? inputs[*passed] : *popped++);
        }
        return halves->buildBackward(
            builder, saved, inputs.drop_front(split.passedArguments.size()));
      });
  return success();
}

bool autodiff::mayBeJoint(Program &program, func::FuncOp function) {
  Effects effects;
  return llvm::none_of(program.findReached(function), [&](func::FuncOp other) {
    return effects.hasEffect(other) ||
           (other != function && program.isRecursive(other));
  });
}

SplitFunction autodiff::declareJoint(Program &program, func::FuncOp function,
                                     const SplitOptions &options) {
  FunctionType cotangents = getCotangentTypes(function, options);
  SmallVector<Type> inputs(function.getArgumentTypes()),
      results(function.getResultTypes());
  llvm::append_range(inputs, cotangents.getInputs());
  llvm::append_range(results, cotangents.getResults());
  return {function, program.declare(function, "_joint", inputs, results),
          /*passedArguments=*/{}, /*isJoint=*/true};
}

LogicalResult autodiff::defineJoint(const Request &request,
                                    func::FuncOp function, SplitOptions options,
                                    const SplitFunction &split) {
  options.jointOf = function;
  ImplicitLocOpBuilder beside(function.getLoc(), function);
  FailureOr<SplitBlock> body =
      SplitBlock::ofFunction(request, beside, function.front(), options);
  if (failed(body))
    return failure();
  define(split.backward, [&](OpBuilder &builder, ValueRange inputs) {
    unsigned count = function.getNumArguments();
    return body->buildJoint(builder, inputs.take_front(count),
                            inputs.drop_front(count));
  });
  return success();
}

ValueRange autodiff::callRecursiveSplit(Sweep &sweep, func::CallOp call,
                                        const SplitFunction &split,
                                        ValueRange cotangents) {
  if (split.isJoint) {
    auto joint = func::CallOp::create(sweep.builder, split.backward,
                                      join({call.getOperands(), cotangents}));
    sweep.mergeForward(call, joint);
    return joint.getResults().drop_front(call.getNumResults());
  }

  ImplicitLocOpBuilder before(call.getLoc(), call);
  auto forward = func::CallOp::create(
      before, split.forward, join({call.getOperands(), createStacks(before)}));
  auto passed =
      llvm::map_to_vector(split.passedArguments, [&](unsigned position) {
        return forward.getOperand(position);
      });
  sweep.replaceForward(call, forward.getResults().drop_back(kNumStackValues));

  // Inside a recursive function, the empty stacks are placeholders too.
  SmallVector<Value> stacks = forward.getResults().take_back(kNumStackValues);
  if (sweep.hasStacks)
    stacks = createStacks(sweep.builder);
  auto backward = func::CallOp::create(sweep.builder, split.backward,
                                       join({passed, cotangents, stacks}));
  if (sweep.hasStacks)
    for (Operation *half : {forward, backward})
      half->setAttr(kPushesAttrName, before.getUnitAttr());
  return backward.getResults().drop_back(kNumStackValues);
}
