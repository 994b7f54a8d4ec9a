//===- Program.cpp - The functions of a module, and their derivatives -----===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "Limits.h"
#include "Recursion.h"
#include "Requests.h"
#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Shapes.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace mlir::autodiff;

func::FuncOp Program::declare(FunctionOpInterface like, StringRef suffix,
                              TypeRange inputs, TypeRange results) {
  func::FuncOp function =
      declare(like.getLoc(), like.getName() + suffix,
              FunctionType::get(like.getContext(), inputs, results),
              std::next(like->getIterator()));
  if (isa<func::FuncOp>(like))
    copyHostAttributes(like, function);
  return function;
}

func::FuncOp Program::declare(Location loc, const Twine &name,
                              FunctionType type, Block::iterator before) {
  auto function = func::FuncOp::create(loc, name.str(), type);
  function.setPrivate();
  getSymbols().insert(function, before);
  declared.push_back(function);
  return function;
}

func::FuncOp Program::build(
    FunctionOpInterface like, StringRef suffix, TypeRange inputs,
    function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
        buildBody) {
  func::FuncOp function = declare(like, suffix, inputs, {});
  define(function, buildBody);
  function.setFunctionType(
      FunctionType::get(function.getContext(), inputs,
                        function.front().back().getOperandTypes()));
  return function;
}

const RaisedFunction &Program::getRaised(FunctionOpInterface callee) {
  auto [entry, isNew] = raised.try_emplace(callee);
  if (isNew && needsRaising(getSymbols(), callee))
    entry->second = raiseFunction(getSymbols(), callee);
  else if (isNew)
    entry->second.function = dyn_cast<func::FuncOp>(*callee);
  return entry->second;
}

void autodiff::copyHostAttributes(Operation *original, Operation *derived) {
  for (NamedAttribute attribute : original->getDiscardableAttrs())
    if (!isa_and_present<AutodiffDialect>(attribute.getNameDialect()))
      derived->setDiscardableAttr(attribute.getName(), attribute.getValue());
}

void autodiff::copySignatureAttributes(FunctionOpInterface original,
                                       func::FuncOp derived) {
  for (unsigned i : llvm::seq(original.getNumArguments()))
    derived.setArgAttrs(i, original.getArgAttrDict(i));
  for (unsigned i : llvm::seq(original.getNumResults()))
    derived.setResultAttrs(i, original.getResultAttrDict(i));
}

//===----------------------------------------------------------------------===//
// Splitting
//===----------------------------------------------------------------------===//

FunctionType autodiff::getCotangentTypes(func::FuncOp function,
                                         const SplitOptions &options) {
  SmallVector<Type> inputs, results;
  for (unsigned position : options.activeArguments)
    results.push_back(function.getArgumentTypes()[position]);
  for (unsigned position : options.seeded)
    inputs.push_back(function.getResultTypes()[position]);
  for (unsigned position : options.running)
    inputs.push_back(results[position]);
  Type flag = IntegerType::get(function.getContext(), 1);
  inputs.append(options.conditionalSeeds.size(), flag);
  results.append(options.conditionalArguments.size(), flag);
  return FunctionType::get(function.getContext(), inputs, results);
}

FailureOr<SplitFunction> autodiff::splitFunction(const Request &request,
                                                 func::FuncOp function,
                                                 Block &body,
                                                 const SplitOptions &options,
                                                 bool passesArguments) {
  ImplicitLocOpBuilder beside(function.getLoc(), function);
  FailureOr<SplitBlock> halves =
      SplitBlock::ofFunction(request, beside, body, options);
  if (failed(halves))
    return failure();

  // The backward half takes the passed arguments first.
  SplitFunction split{function, nullptr, {}};
  ArrayRef<Value> residuals = halves->getResiduals();
  SmallVector<unsigned> order, returned;
  for (auto [i, residual] : llvm::enumerate(residuals)) {
    auto argument = dyn_cast<BlockArgument>(residual);
    if (!argument || !passesArguments) {
      returned.push_back(i);
      continue;
    }
    order.push_back(i);
    split.passedArguments.push_back(argument.getArgNumber());
  }
  order.append(returned);

  FunctionType cotangents = getCotangentTypes(function, options);
  SmallVector<Type> inputs;
  for (unsigned i : order)
    inputs.push_back(residuals[i].getType());
  SmallVector<Type> results(function.getResultTypes());
  llvm::append_range(results, ArrayRef(inputs).take_back(returned.size()));
  llvm::append_range(inputs, cotangents.getInputs());

  split.backward = request.program.declare(function, "_backward", inputs,
                                           cotangents.getResults());
  define(split.backward, [&](OpBuilder &builder, ValueRange arguments) {
    SmallVector<Value> saved(order.size());
    for (auto [i, argument] : llvm::zip(order, arguments))
      saved[i] = argument;
    return halves->buildBackward(builder, saved,
                                 arguments.drop_front(saved.size()));
  });
  if (passesArguments && returned.empty())
    return split;

  split.forward = request.program.declare(function, "_forward",
                                          function.getArgumentTypes(), results);
  define(split.forward, [&](OpBuilder &builder, ValueRange arguments) {
    auto [values, saved] = halves->buildForward(builder, arguments);
    for (unsigned i : returned)
      values.push_back(saved[i]);
    return values;
  });
  return split;
}

FailureOr<SplitFunction> Program::getSplit(const Request &request,
                                           func::FuncOp function,
                                           SplitOptions options) {
  auto [entry, isNew] = splits.try_emplace(
      {function, options.activeArguments, options.seeded, options.running,
       options.conditionalSeeds, options.tapedArguments, options.repeats,
       request.strongZero, request.isTransposed});
  SplitFunction &split = entry->second;
  if (!isNew)
    return split;

  bool recomputes = function->hasAttr(kRecomputeAttrName);
  if (recomputes) {
    options.saving = Saving::Least;
    options.numFreeArguments = function.getNumArguments();
  }
  if (isRecursive(function)) {
    // Cache the declarations before building the bodies, whose recursive calls
    // look them up.
    if (!needStacks.contains(function) && mayBeJoint(*this, function)) {
      std::map<SplitKey, SplitFunction> earlier = splits;
      split = declareJoint(*this, function, options);
      if (failed(defineJoint(request, function, options, split)))
        return failure();
      if (!needStacks.contains(function))
        return split;
      // What was built since may call the discarded function.
      std::erase_if(
          splits, [&](auto &other) { return !earlier.contains(other.first); });
    }
    split = declareRecursiveSplit(*this, function, options);
    if (failed(defineRecursiveSplit(request, function, options, split)))
      return failure();
    return split;
  }

  FailureOr<SplitFunction> built = splitFunction(
      request, function, function.front(), options, /*passesArguments=*/true);
  if (failed(built))
    return failure();
  split = *built;
  // The halves are not to be inlined, which also keeps CSE from undoing a
  // rematerialization.
  for (func::FuncOp half : {split.forward, split.backward}) {
    if (half == function)
      continue;
    half.setNoInline(true);
    if (recomputes)
      half->setAttr(kRecomputeAttrName, UnitAttr::get(half.getContext()));
  }
  return split;
}

//===----------------------------------------------------------------------===//
// Expanding requests
//===----------------------------------------------------------------------===//

void autodiff::simplify(Operation *op) {
  IRRewriter rewriter(op->getContext());
  DominanceInfo dominance;
  for (Region &region : op->getRegions())
    eraseDeadCode(region);
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

SetVector<func::FuncOp> Program::findReached(Operation *op) {
  SetVector<func::FuncOp> reached(llvm::from_range, getReferences(op));
  for (size_t i = 0; i < reached.size(); ++i)
    reached.insert_range(getReferences(reached[i]));
  return reached;
}

LogicalResult Program::expandWithin(Operation *op) {
  if (!finished.try_emplace(op, false).second)
    return success();
  SmallVector<RequestOpInterface> requests;
  op->walk([&](RequestOpInterface request) { requests.push_back(request); });
  for (RequestOpInterface request : requests) {
    auto callee = getSymbols().lookup<FunctionOpInterface>(
        request.getCalleeAttr().getAttr());
    if (failed(expandReached(callee, request.getLoc())) ||
        failed(expandRequest(*this, request, callee)))
      return failure();
  }
  if (!requests.empty() && requests.front() != op)
    simplify(op);
  finished[op] = true;
  return success();
}

LogicalResult Program::expandReached(FunctionOpInterface function,
                                     Location loc) {
  SetVector<FunctionOpInterface> reached;
  reached.insert(function);
  for (size_t i = 0; i < reached.size(); ++i) {
    FunctionOpInterface next = reached[i];
    if (requestFree.contains(next))
      continue;
    if (failed(verifyRanks(next)) || failed(expandWithin(next)) ||
        failed(verifySize(next, loc)))
      return failure();
    if (!finished.lookup(next))
      return emitError(loc)
             << "this request reaches itself: the derivative of @"
             << function.getName() << " needs @" << next.getName()
             << ", which needs that derivative";
    reached.insert_range(getReferences<FunctionOpInterface>(next));
  }
  requestFree.insert_range(reached);
  return success();
}
