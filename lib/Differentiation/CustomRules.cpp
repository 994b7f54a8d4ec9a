//===- CustomRules.cpp - Derivatives that users give ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A function may have a rule in reverse form, `autodiff.bprop`, or in forward
// form, `autodiff.jvp`. If it has only one, the other mode transposes that.
//
//===----------------------------------------------------------------------===//

#include "CustomRules.h"

#include "Linearity.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::autodiff;

static func::FuncOp findRule(Program &program, func::FuncOp function,
                             StringRef kind) {
  auto name = function->getAttrOfType<FlatSymbolRefAttr>(kind);
  return name ? program.lookup(name) : nullptr;
}

/// The function of a call or a `custom_result`.
static func::FuncOp getFunction(Program &program, Operation *op) {
  return program.lookup(op->getAttrOfType<FlatSymbolRefAttr>("callee"));
}

static SmallVector<Value> getDifferentiable(ValueRange values) {
  return llvm::filter_to_vector(
      values, [](Value x) { return isDifferentiable(x.getType()); });
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

static bool isCastable(Type a, Type b) {
  return a == b || (isa<RankedTensorType>(a) && isa<RankedTensorType>(b) &&
                    tensor::CastOp::areCastCompatible(a, b));
}

/// Checks that the rule of `function` under the attribute `kind`, if there is
/// one, takes `inputs` and returns `results`. `meaning` says what those are.
static LogicalResult verifySignature(Program &program, func::FuncOp function,
                                     StringRef kind, TypeRange inputs,
                                     TypeRange results, const Twine &meaning) {
  auto name = function->getAttrOfType<FlatSymbolRefAttr>(kind);
  if (!name)
    return success();
  Type expected = FunctionType::get(function.getContext(), inputs, results);
  func::FuncOp rule = program.lookup(name);
  if (!rule)
    return emitError(function.getLoc())
           << "the rule " << name << " of @" << function.getName()
           << " is not a function; it should be one of type " << expected;
  if (llvm::equal(rule.getArgumentTypes(), inputs, isCastable) &&
      llvm::equal(rule.getResultTypes(), results, isCastable))
    return success();
  InFlightDiagnostic error = emitError(rule.getLoc());
  error << "the signature of the rule " << name << " should be " << expected
        << ": it takes " << meaning;
  error.attachNote(function.getLoc()) << "the rule is named here";
  return error;
}

LogicalResult autodiff::verifyNotRefused(const Request &request,
                                         func::CallOp call, StringRef kind) {
  func::FuncOp function = getFunction(request.program, call);
  auto why = function->getAttrOfType<StringAttr>(kRefusalAttrName);
  if (!why || function->hasAttr(kind))
    return success();
  return request.emitError(call.getLoc()) << why.getValue();
}

LogicalResult autodiff::verifyCustomRule(Program &program,
                                         func::FuncOp function) {
  ArrayRef<Type> arguments = function.getArgumentTypes(),
                 results = function.getResultTypes(), residuals;
  if (func::FuncOp fprop = findRule(program, function, kFpropAttrName);
      fprop && fprop.getNumResults() > results.size())
    residuals = fprop.getResultTypes().drop_front(results.size());
  auto tangents = llvm::filter_to_vector(arguments, isDifferentiable),
       cotangents = llvm::filter_to_vector(results, isDifferentiable);
  auto chain = [](std::initializer_list<ArrayRef<Type>> lists) {
    SmallVector<Type> types;
    for (ArrayRef<Type> list : lists)
      llvm::append_range(types, list);
    return types;
  };
  std::string both =
      ("the arguments and results of @" + function.getName()).str();
  return success(
      succeeded(verifySignature(
          program, function, kFpropAttrName, arguments,
          chain({results, residuals}),
          "the arguments of @" + function.getName() +
              ", and returns its results and then residuals")) &&
      succeeded(verifySignature(
          program, function, kBpropAttrName,
          chain({arguments, results, residuals, cotangents}), tangents,
          both + (residuals.empty() ? "" : ", the residuals,") +
              " and a cotangent for each differentiable result, and returns a "
              "gradient for each differentiable argument")) &&
      succeeded(
          function->hasAttr(kFusedAttrName)
              ? verifySignature(program, function, kJvpAttrName,
                                chain({arguments, tangents}),
                                chain({results, cotangents}),
                                "the arguments of @" + function.getName() +
                                    " and a tangent for each differentiable "
                                    "one, and returns its results and "
                                    "a tangent for each differentiable one")
              : verifySignature(
                    program, function, kJvpAttrName,
                    chain({arguments, results, tangents}), cotangents,
                    both + " and a tangent for each differentiable argument, "
                           "and returns a "
                           "tangent for each differentiable result")));
}

//===----------------------------------------------------------------------===//
// Rules in forward form
//===----------------------------------------------------------------------===//

bool autodiff::hasForwardRule(Program &program, Operation *op) {
  if (!isa<CustomResultOp, func::CallOp>(op))
    return false;
  func::FuncOp function = getFunction(program, op);
  return function->hasAttr(kJvpAttrName) && !function->hasAttr(kFusedAttrName);
}

/// Calls the forward rule of `function`, and checks the shapes of what it
/// gives.
static SmallVector<Value> buildTangents(ImplicitLocOpBuilder &builder,
                                        ExtentAnalysis &extents,
                                        func::FuncOp rule, ValueRange arguments,
                                        ValueRange results,
                                        ValueRange tangents) {
  SmallVector<Value> all =
      buildCall(builder, rule, join({arguments, results, tangents}));
  auto *given = all.begin();
  SmallVector<Value> checked;
  for (auto [i, result] : llvm::enumerate(results))
    checked.push_back(isDifferentiable(result.getType())
                          ? expectShape(builder, extents, *given++, result,
                                        "the tangent that @" + rule.getName() +
                                            " gives for result " + Twine(i))
                          : nullptr);
  return checked;
}

SmallVector<Value, 1>
autodiff::callForwardRule(Program &program, ImplicitLocOpBuilder &builder,
                          ExtentAnalysis &extents, Operation *op,
                          function_ref<Value(Value)> getTangent) {
  func::FuncOp function = getFunction(program, op);
  ValueRange arguments =
      op->getOperands().take_front(function.getNumArguments());
  auto tangents =
      llvm::map_to_vector(getDifferentiable(arguments), [&](Value x) {
        Value tangent = getTangent(x);
        return tangent ? tangent : buildZeros(builder, extents, x);
      });
  return buildTangents(builder, extents,
                       findRule(program, function, kJvpAttrName), arguments,
                       op->getResults(), tangents);
}

/// The reverse derivative of a forward rule in its tangents is the reverse
/// rule.
static LogicalResult transposeForwardRule(func::CallOp call, func::FuncOp rule,
                                          Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  Program::Visit visit(sweep.request.program, rule);
  if (visit.isRepeated())
    return sweep.request.emitError(call)
           << "applies " << call.getCalleeAttr()
           << " to tangents within its own rule @" << rule.getName()
           << ", so that cannot be transposed; give the function an '"
           << kBpropAttrName << "' too";
  SmallVector<Value> arguments = getDifferentiable(call.getOperands()),
                     results = getDifferentiable(call.getResults());
  SmallVector<unsigned> seeded;
  SmallVector<Value> seeds;
  for (auto [i, result] : llvm::enumerate(results)) {
    if (pullback.hasCotangent(result)) {
      seeded.push_back(i);
      seeds.push_back(pullback.getCotangent(result));
    }
  }
  if (failed(verifyLinear(sweep.request, rule, arguments.size(), seeded,
                          /*isForward=*/true)))
    return failure();

  // The block takes the call's operands and results too, so that they do not
  // count as active.
  SmallVector<Value> inputs = join({call.getOperands(), call.getResults()});
  SmallVector<bool> isActive(inputs.size());
  for (Value argument : arguments) {
    inputs.push_back(pullback.buildZeros(argument));
    isActive.push_back(pullback.isActive(argument));
  }
  Scratch scratch(sweep.builder);
  Block *block = scratch.addBlock(ValueRange(inputs));
  auto inside = ImplicitLocOpBuilder::atBlockEnd(call.getLoc(), block);
  {
    ExtentAnalysis extents;
    ValueRange own = block->getArguments();
    SmallVector<Value> tangents = buildTangents(
        inside, extents, rule, own.take_front(call.getNumOperands()),
        own.slice(call.getNumOperands(), call.getNumResults()),
        own.take_back(arguments.size()));
    llvm::erase(tangents, nullptr);
    scf::YieldOp::create(inside, llvm::map_to_vector(seeded, [&](unsigned i) {
                           return castTo(inside, tangents[i],
                                         results[i].getType());
                         }));
  }
  prepareBody(sweep.request.program, *block,
              block->getArguments().take_back(arguments.size()));
  FailureOr<BlockPullback> found =
      pullback.differentiateBlock(*block, inputs, isActive, seeds);
  if (failed(found))
    return failure();
  for (auto [argument, cotangent] : llvm::zip_equal(
           arguments,
           ArrayRef(found->argumentCotangents).take_back(arguments.size())))
    pullback.accumulate(argument, cotangent);
  return success();
}

//===----------------------------------------------------------------------===//
// Rules in reverse form
//===----------------------------------------------------------------------===//

/// The rule of `op`, a call or a `custom_result`. `saved` has the function's
/// arguments, results and residuals.
static LogicalResult callBprop(Operation *op, ValueRange saved,
                               Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  func::FuncOp function = getFunction(sweep.request.program, op),
               rule = findRule(sweep.request.program, function, kBpropAttrName);
  ValueRange arguments = saved.take_front(function.getNumArguments());
  auto cotangents = llvm::map_to_vector(
      getDifferentiable(op->getResults()),
      [&](Value result) -> Value { return pullback.getCotangent(result); });
  if (sweep.request.isTransposed) {
    SmallVector<unsigned> wanted;
    for (auto [i, argument] : llvm::enumerate(getDifferentiable(arguments)))
      if (pullback.isActive(argument))
        wanted.push_back(i);
    if (failed(verifyLinear(sweep.request, rule, cotangents.size(), wanted,
                            /*isForward=*/false)))
      return failure();
  }
  SmallVector<Value> gradients =
      buildCall(sweep.builder, rule, join({saved, cotangents}));
  auto *gradient = gradients.begin();
  for (auto [i, argument] : llvm::enumerate(arguments))
    if (isDifferentiable(argument.getType()))
      pullback.accumulate(argument,
                          expectShape(sweep.builder, sweep.extents, *gradient++,
                                      argument,
                                      "the gradient that @" + rule.getName() +
                                          " gives for argument " + Twine(i)));
  return success();
}

Operation *autodiff::buildCustomResult(Program &program,
                                       ImplicitLocOpBuilder &builder,
                                       func::CallOp call) {
  SmallVector<Value> all = buildCall(
      builder, findRule(program, getFunction(program, call), kFpropAttrName),
      call.getOperands());
  ValueRange computed = all;
  SmallVector<Value> results =
      castAll(builder, computed.take_front(call.getNumResults()),
              call.getResultTypes());
  return CustomResultOp::create(
      builder, call.getResultTypes(),
      join({call.getOperands(), results, computed.drop_front(results.size())}),
      call.getCalleeAttr());
}

/// The rule reads the results of the `custom_result`, and not its operands. A
/// second derivative thus takes the rule for those, and differentiates the
/// `fprop` for the residuals alone.
static SmallVector<Value> getSaved(Program &program, Operation *result) {
  size_t numArguments = getFunction(program, result).getNumArguments();
  ValueRange operands = result->getOperands();
  return join({operands.take_front(numArguments), result->getResults(),
               operands.drop_front(numArguments + result->getNumResults())});
}

LogicalResult autodiff::reverseCustomRule(func::CallOp call,
                                          Pullback &pullback) {
  Sweep &sweep = pullback.getSweep();
  Program &program = sweep.request.program;
  func::FuncOp function = getFunction(program, call);
  if (failed(verifyNotRefused(sweep.request, call, kBpropAttrName)))
    return failure();
  if (!function->hasAttr(kBpropAttrName))
    return transposeForwardRule(call, findRule(program, function, kJvpAttrName),
                                pullback);
  if (!function->hasAttr(kFpropAttrName))
    return callBprop(call, join({call.getOperands(), call.getResults()}),
                     pullback);
  ImplicitLocOpBuilder before(call.getLoc(), call);
  if (function->hasAttr(kFusedAttrName)) {
    SmallVector<Value> saved =
        buildCall(before, findRule(program, function, kFpropAttrName),
                  call.getOperands());
    sweep.replaceForward(
        call,
        castAll(before, ValueRange(saved).take_front(call.getNumResults()),
                call.getResultTypes()));
    return callBprop(call, join({call.getOperands(), saved}), pullback);
  }
  Operation *result = buildCustomResult(program, before, call);
  sweep.replaceForward(call, result->getResults());
  return callBprop(call, getSaved(program, result), pullback);
}

void autodiff::attachCustomResultRule(MLIRContext &context) {
  attachRule<CustomResultOp>(
      context,
      [](CustomResultOp op, Pullback &pullback) {
        return callBprop(op, getSaved(pullback.getSweep().request.program, op),
                         pullback);
      },
      [](CustomResultOp op, DependFn depend) {
        auto function = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
            op, op.getCalleeAttr());
        for (Value argument :
             op.getInputs().take_front(function.getNumArguments()))
          for (Value result : op.getResults())
            depend(argument, result);
      });
}
