//===- Forward.cpp - Forward mode -----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each active op is followed by the ops that compute its tangent, so nothing is
// saved for later. A linear op is applied to the tangents, and an elementwise
// op multiplies them by its partial derivatives. The reverse rule of any other
// op is transposed. That happens op by op, and never across a loop of the
// program.
//
//===----------------------------------------------------------------------===//

#include "Forward.h"

#include "Companions.h"
#include "CustomRules.h"
#include "Implicit.h"
#include "Precision.h"
#include "Program.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/Differentiation/Rule.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::autodiff;

namespace {
class ForwardSweep : public CompanionSweep {
public:
  ForwardSweep(const Request &request, ExtentAnalysis &extents, Block &block,
               const Activity &activity)
      : CompanionSweep(extents, block, activity), request(request) {}

  FailureOr<SmallVector<Tangent>> run(Block &block, ValueRange sources,
                                      ArrayRef<Tangent> given,
                                      ArrayRef<unsigned> outputs);

private:
  /// The tangents that one application of a rule takes, by their values.
  using Inputs = llvm::SmallMapVector<Value, Value, 2>;
  /// A tangent, or null, for each result of an op.
  using Outputs = SmallVector<Value, 1>;

  LogicalResult visit(Operation *op) override;
  SmallVector<Type, 2> getCompanionTypes(Value carried) override;
  SmallVector<Value, 2> buildCompanions(Value value, Value carried) override;
  void setCompanions(Value carried, ValueRange companions) override;
  void rename(Value old, Value replacement) override;

  void findConditional(Block &block);
  void set(Value x, Tangent tangent);
  /// The tangent of `x`. One that is known to be absent is built as zeros.
  Tangent get(Value x);
  Value buildFlag(Value condition);
  Value add(Value a, Value b);
  Value zeroUnless(Value condition, Value tangent);

  LogicalResult visitCall(func::CallOp call, func::FuncOp callee);
  LogicalResult visitFused(func::CallOp call, func::FuncOp callee);
  FailureOr<func::FuncOp> getJvp(func::FuncOp callee,
                                 const JvpOptions &options);

  FailureOr<Outputs> applyRule(Operation *op, const Inputs &inputs);
  Outputs applyLinear(Operation *op, const Inputs &inputs, bool isJoint);
  Value applyPartials(PartialsOpInterface op, const Inputs &inputs);
  FailureOr<Outputs> transposeRule(Operation *op, const Inputs &inputs);

  const Request &request;
  DenseMap<Value, Tangent> tangents;
  /// The values whose tangents may be absent at run time.
  DenseSet<Value> conditional;
};
} // namespace

//===----------------------------------------------------------------------===//
// Tangents
//===----------------------------------------------------------------------===//

void ForwardSweep::set(Value x, Tangent tangent) {
  tangent.value = castTo(builder, tangent.value, x.getType());
  extents.set(tangent.value, extents.get(x));
  if (tangent.condition && matchPattern(tangent.condition, m_One()))
    tangent.condition = nullptr;
  tangents[x] = tangent;
}

Tangent ForwardSweep::get(Value x) {
  if (auto found = tangents.find(x); found != tangents.end())
    return found->second;
  return {buildZeros(builder, extents, x),
          arith::ConstantIntOp::create(builder, 0, 1)};
}

Value ForwardSweep::buildFlag(Value condition) {
  return condition ? condition : arith::ConstantIntOp::create(builder, 1, 1);
}

Value ForwardSweep::add(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  if (auto foreign = dyn_cast<DifferentiableTypeInterface>(a.getType()))
    return foreign.buildAdd(builder, a, b);
  if (isAggregate(a.getType()))
    return withPayload(builder, a,
                       add(getPayload(builder, a), getPayload(builder, b)));
  return convert(widenCotangent({builder, a}) + widenCotangent({builder, b}),
                 getElementTypeOrSelf(a));
}

Value ForwardSweep::zeroUnless(Value condition, Value tangent) {
  if (!condition || !tangent)
    return tangent;
  if (isa<DifferentiableTypeInterface>(tangent.getType()))
    return buildIf(
        builder, condition, tangent.getType(),
        [&] { return SmallVector<Value>{tangent}; },
        [&] {
          return SmallVector<Value>{buildZeros(builder, extents, tangent)};
        })[0];
  if (isAggregate(tangent.getType()))
    return withPayload(builder, tangent,
                       zeroUnless(condition, getPayload(builder, tangent)));
  return convert(
      select({builder, condition}, widenCotangent({builder, tangent}), 0),
      getElementTypeOrSelf(tangent));
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

/// A tangent is certain to be present if one input of its op has such a
/// tangent, or every input of its channel has.
void ForwardSweep::findConditional(Block &block) {
  auto mayBeAbsent = [&](Value x) {
    return !active.contains(x) || conditional.contains(x);
  };
  iterate(block, [&](Operation *op) {
    size_t count = conditional.size();
    if (hasChannels(op)) {
      for (const Channel &channel : getChannels(op))
        if (llvm::any_of(channel.inputs, [&](OpOperand *input) {
              return mayBeAbsent(input->get());
            }))
          conditional.insert_range(channel.values);
    } else if (isa<func::CallOp>(op) ||
               llvm::all_of(getInputs(op), mayBeAbsent)) {
      conditional.insert_range(op->getResults());
    }
    return conditional.size() != count;
  });
}

SmallVector<Type, 2> ForwardSweep::getCompanionTypes(Value carried) {
  if (conditional.contains(carried))
    return {carried.getType(), builder.getI1Type()};
  return {carried.getType()};
}

SmallVector<Value, 2> ForwardSweep::buildCompanions(Value value,
                                                    Value carried) {
  Tangent tangent = get(value);
  if (conditional.contains(carried))
    return {tangent.value, buildFlag(tangent.condition)};
  return {tangent.value};
}

void ForwardSweep::setCompanions(Value carried, ValueRange companions) {
  set(carried,
      {companions[0], companions.size() > 1 ? companions[1] : nullptr});
}

void ForwardSweep::rename(Value old, Value replacement) {
  CompanionSweep::rename(old, replacement);
  if (conditional.erase(old))
    conditional.insert(replacement);
}

/// The function takes the callee's arguments, their tangents and the conditions
/// of those. It returns the callee's results, their tangents and a condition
/// for each.
FailureOr<func::FuncOp> ForwardSweep::getJvp(func::FuncOp callee,
                                             const JvpOptions &options) {
  func::FuncOp &function = request.program.getJvp(callee, options);
  if (function)
    return function;
  SmallVector<Type> inputs(callee.getArgumentTypes()),
      results(callee.getResultTypes());
  for (unsigned position : options.arguments)
    inputs.push_back(callee.getArgumentTypes()[position]);
  inputs.append(options.conditional.size(), builder.getI1Type());
  for (unsigned position : options.results)
    results.push_back(callee.getResultTypes()[position]);
  results.append(options.results.size(), builder.getI1Type());
  function = request.program.declare(callee, "_jvp", inputs, results);
  function.setNoInline(callee.getNoInline());
  if (Attribute mark = callee->getAttr(kRecomputeAttrName))
    function->setAttr(kRecomputeAttrName, mark);

  IRMapping mapping;
  callee.getBody().cloneInto(&function.getBody(), mapping);
  Block &body = function.front();
  ExtentAnalysis own;
  SmallVector<Value> sources;
  SmallVector<Tangent> given;
  for (unsigned position : options.arguments) {
    Value source = sources.emplace_back(body.getArgument(position));
    given.push_back(
        {body.addArgument(source.getType(), source.getLoc()), nullptr});
  }
  for (unsigned position : options.conditional)
    given[position].condition =
        body.addArgument(builder.getI1Type(), callee.getLoc());
  prepareBody(request.program, body, sources);
  FailureOr<SmallVector<Tangent>> found =
      pushForward(request, own, body, sources, given, options.results);
  if (failed(found))
    return failure();

  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPoint(&body.back());
  auto exit = cast<func::ReturnOp>(body.back());
  for (const Tangent &tangent : *found)
    exit.getOperandsMutable().append(tangent.value);
  for (const Tangent &tangent : *found)
    exit.getOperandsMutable().append(buildFlag(tangent.condition));
  return function;
}

LogicalResult ForwardSweep::visitFused(func::CallOp call, func::FuncOp callee) {
  SmallVector<Value> operands(call.getOperands());
  for (Value operand : call.getOperands())
    if (isDifferentiable(operand.getType()))
      operands.push_back(get(operand).value);
  SmallVector<Value> all =
      buildCall(builder,
                request.program.lookup(
                    callee->getAttrOfType<FlatSymbolRefAttr>(kJvpAttrName)),
                operands);
  SmallVector<Value> results =
      castAll(builder, ValueRange(all).take_front(call.getNumResults()),
              call.getResultTypes());
  replace(call, results);
  auto *tangent = all.begin() + results.size();
  for (Value result : results)
    if (isDifferentiable(result.getType()))
      set(result, {expectShape(builder, extents, *tangent++, result,
                               "the tangent that the rule of @" +
                                   callee.getName() + " gives"),
                   nullptr});
  return success();
}

LogicalResult ForwardSweep::visitCall(func::CallOp call, func::FuncOp callee) {
  JvpOptions options;
  options.strongZero = request.strongZero;
  SmallVector<Value> operands(call.getOperands()), conditions;
  for (auto [position, operand] : llvm::enumerate(call.getOperands())) {
    Tangent tangent = tangents.lookup(operand);
    if (!tangent.value)
      continue;
    if (tangent.condition) {
      options.conditional.push_back(options.arguments.size());
      conditions.push_back(tangent.condition);
    }
    options.arguments.push_back(position);
    operands.push_back(tangent.value);
  }
  if (options.arguments.empty())
    return success();
  for (OpResult result : call->getResults())
    if (active.contains(result))
      options.results.push_back(result.getResultNumber());
  FailureOr<func::FuncOp> function = getJvp(callee, options);
  if (failed(function))
    return failure();

  auto longer =
      func::CallOp::create(builder, *function, join({operands, conditions}));
  longer.setNoInline(call.getNoInline());
  ValueRange results = longer.getResults();
  size_t numOwn = call.getNumResults(), count = options.results.size();
  replace(call, results.take_front(numOwn));
  // A recursive callee is not complete yet.
  Operation *exit = &function->front().back();
  bool isComplete = exit->getNumOperands() == results.size();
  for (auto [i, position] : llvm::enumerate(options.results)) {
    size_t flag = numOwn + count + i;
    bool isCertain =
        isComplete && matchPattern(exit->getOperand(flag), m_One());
    set(results[position],
        {results[numOwn + i], isCertain ? nullptr : results[flag]});
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Rules
//===----------------------------------------------------------------------===//

ForwardSweep::Outputs
ForwardSweep::applyLinear(Operation *op, const Inputs &inputs, bool isJoint) {
  Outputs sums(op->getNumResults());
  auto addTerm = [&](ValueRange operands) {
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    for (auto [sum, term, own] :
         llvm::zip(sums, copy->getResults(), op->getResults())) {
      extents.set(term, extents.get(own));
      sum = add(sum, term);
    }
  };
  SetVector<Value> counted = getInputs(op);
  SmallVector<Value> operands(op->getOperands());
  for (Value &operand : operands) {
    Value own = operand, tangent = inputs.lookup(own);
    if (isJoint && isDifferentiable(own.getType()) && counted.contains(own)) {
      operand = tangent ? tangent : buildZeros(builder, extents, own);
    } else if (tangent) {
      operand = tangent;
      addTerm(operands);
      operand = own;
    }
  }
  if (isJoint)
    addTerm(operands);
  return sums;
}

/// Returns null if a partial derivative is not a plain product.
Value ForwardSweep::applyPartials(PartialsOpInterface op,
                                  const Inputs &inputs) {
  Val result(builder, op->getResult(0));
  Partials partials;
  op.buildPartials([&](Value x) { return readWide(op, result.wrap(x)); },
                   partials);
  Value sum;
  for (auto [operand, partial] : llvm::zip(op->getOperands(), partials)) {
    Val tangent = result.wrap(inputs.lookup(operand));
    if (!tangent || partial.scale == 0)
      continue;
    if (partial.map || tangent.isComplex() != result.isComplex())
      return nullptr;
    Val term =
        applyPartial(partial, tangent, /*isAdjoint=*/false, request.strongZero);
    sum = add(sum, convert(term, result.getElementType()));
  }
  return sum ? broadcastTo(builder, extents, sum, extents.get(result))
             : nullptr;
}

/// A reverse rule is linear in its cotangents, so its own reverse derivative in
/// them is the forward rule. That holds at any cotangent, so zero is used.
FailureOr<ForwardSweep::Outputs>
ForwardSweep::transposeRule(Operation *op, const Inputs &inputs) {
  auto results =
      llvm::filter_to_vector(ValueRange(op->getResults()),
                             [&](Value x) { return active.contains(x); });
  Scratch scratch(builder);
  Block *block = scratch.addBlock(ValueRange(results));
  auto inside = ImplicitLocOpBuilder::atBlockEnd(op->getLoc(), block);
  auto yield = scf::YieldOp::create(inside);
  inside.setInsertionPoint(yield);
  auto setShapes = [&] {
    for (auto [argument, result] : llvm::zip(block->getArguments(), results))
      extents.set(argument, extents.get(result));
  };

  SmallVector<Value> seeds;
  {
    ExtentAnalysis::Scope scope(extents);
    setShapes();
    Request transposed = request;
    transposed.strongZero = false;
    transposed.isTransposed = true;
    Sweep rule(transposed, extents, inside, op, llvm::to_vector(inputs.keys()),
               results);
    for (auto [result, argument] : llvm::zip(results, block->getArguments()))
      rule.cotangents.add(result, argument);
    if (failed(rule.run()))
      return failure();
    for (auto [input, tangent] : inputs) {
      if (Value cotangent = rule.cotangents.take(input)) {
        yield.getResultsMutable().append(cotangent);
        seeds.push_back(tangent);
      }
    }
  }

  prepareBody(request.program, *block, block->getArguments());
  SmallVector<unsigned> reached;
  {
    ExtentAnalysis::Scope scope(extents);
    setShapes();
    Sweep transpose(request, extents, inside, getBodyOps(*block),
                    block->getArguments(), yield.getOperands());
    for (auto [cotangent, seed] : llvm::zip_equal(yield.getOperands(), seeds))
      transpose.cotangents.add(cotangent, seed);
    if (failed(transpose.run()))
      return failure();
    yield.getResultsMutable().clear();
    for (auto [argument, result] : llvm::zip(block->getArguments(), results)) {
      if (Value tangent = transpose.cotangents.take(argument)) {
        yield.getResultsMutable().append(tangent);
        reached.push_back(cast<OpResult>(result).getResultNumber());
      }
    }
    transpose.finish();
  }

  eraseDeadCode(*block);
  for (auto [argument, result] : llvm::zip(block->getArguments(), results))
    if (!argument.use_empty())
      argument.replaceAllUsesWith(buildZeros(builder, extents, result));
  builder.getBlock()->getOperations().splice(
      builder.getInsertionPoint(), block->getOperations(), block->begin(),
      yield->getIterator());
  Outputs outputs(op->getNumResults());
  for (auto [position, tangent] : llvm::zip_equal(reached, yield.getOperands()))
    outputs[position] = tangent;
  return outputs;
}

FailureOr<ForwardSweep::Outputs> ForwardSweep::applyRule(Operation *op,
                                                         const Inputs &inputs) {
  auto getTangent = [&](Value x) { return inputs.lookup(x); };
  if (auto rule = dyn_cast<ForwardOpInterface>(op)) {
    Pushforward pushforward{builder, getTangent};
    if (Value tangent = rule.buildTangent(pushforward))
      return Outputs{tangent};
  }
  if (auto linear = dyn_cast<LinearOpInterface>(op))
    return applyLinear(op, inputs, linear.getLinearity() != Linear::Separately);
  if (auto partials = dyn_cast<PartialsOpInterface>(op))
    if (Value tangent = applyPartials(partials, inputs))
      return Outputs{tangent};
  if (auto root = dyn_cast<ImplicitOp>(op))
    return pushImplicit(request, builder, root, getTangent);
  if (hasForwardRule(request.program, op))
    return callForwardRule(request.program, builder, extents, op, getTangent);
  return transposeRule(op, inputs);
}

/// The rule runs once for the inputs of each condition, so that the zeros of an
/// absent tangent can be kept out of the sum.
LogicalResult ForwardSweep::visit(Operation *op) {
  if (auto call = dyn_cast<func::CallOp>(op)) {
    func::FuncOp callee = request.program.lookup(call.getCalleeAttr());
    if (!hasCustomRule(callee) && callee.getBody().hasOneBlock())
      return visitCall(call, callee);
    if (failed(verifyNotRefused(request, call, kJvpAttrName)))
      return failure();
    if (callee->hasAttr(kFusedAttrName) && callee->hasAttr(kJvpAttrName))
      return visitFused(call, callee);
    if (callee->hasAttr(kFpropAttrName) && !callee->hasAttr(kJvpAttrName)) {
      op = buildCustomResult(request.program, builder, call);
      replace(call, op->getResults());
    }
  }
  extents.visit(op);

  auto linear = dyn_cast<LinearOpInterface>(op);
  bool keepsZeros = linear && linear.getLinearity() != Linear::Separately;
  llvm::SmallMapVector<Value, Inputs, 2> groups;
  SetVector<Value> conditions;
  for (Value input : getInputs(op)) {
    if (Tangent tangent = tangents.lookup(input); tangent.value) {
      groups[keepsZeros ? nullptr : tangent.condition][input] = tangent.value;
      conditions.insert(tangent.condition);
    }
  }
  Outputs sums(op->getNumResults());
  for (auto &[condition, inputs] : groups) {
    FailureOr<Outputs> terms = applyRule(op, inputs);
    if (failed(terms))
      return failure();
    for (auto [result, sum, term] : llvm::zip(op->getResults(), sums, *terms))
      if (term && active.contains(result))
        sum = add(sum, zeroUnless(condition, term));
  }

  Value isPresent;
  if (!conditions.contains(nullptr))
    for (Value condition : conditions)
      isPresent = isPresent
                      ? arith::OrIOp::create(builder, isPresent, condition)
                      : condition;
  for (auto [result, sum] : llvm::zip_equal(op->getResults(), sums))
    if (sum)
      set(result, {sum, isPresent});
  return success();
}

FailureOr<SmallVector<Tangent>> ForwardSweep::run(Block &block,
                                                  ValueRange sources,
                                                  ArrayRef<Tangent> given,
                                                  ArrayRef<unsigned> outputs) {
  for (auto [source, tangent] : llvm::zip_equal(sources, given)) {
    if (active.contains(source))
      set(source, tangent);
    if (tangent.condition)
      conditional.insert(source);
  }
  findConditional(block);
  if (failed(sweep(block)))
    return failure();
  return llvm::map_to_vector(outputs, [&](unsigned position) {
    return get(block.back().getOperand(position));
  });
}

FailureOr<SmallVector<Tangent>>
autodiff::pushForward(const Request &request, ExtentAnalysis &extents,
                      Block &block, ValueRange sources,
                      ArrayRef<Tangent> tangents, ArrayRef<unsigned> outputs) {
  SmallVector<Value> sinks = getSharedMemory(block);
  for (unsigned position : outputs)
    sinks.push_back(block.back().getOperand(position));
  Activity activity(getBodyOps(block), sources, sinks);
  if (failed(activity.checkMemory(
          [&](Operation *op) { return request.emitError(op); })))
    return failure();
  // The sweep replaces ops, after which `activity` could not explain an error.
  WalkResult outcome =
      block.walk<WalkOrder::PreOrder>([&](Operation *op) -> WalkResult {
        if (llvm::none_of(op->getResults(),
                          [&](Value x) { return activity.isActive(x); }))
          return WalkResult::skip();
        if (failed(verifyRule(request, activity, op)))
          return failure();
        return hasChannels(op) ? WalkResult::advance() : WalkResult::skip();
      });
  if (outcome.wasInterrupted())
    return failure();
  return ForwardSweep(request, extents, block, activity)
      .run(block, sources, tangents, outputs);
}
