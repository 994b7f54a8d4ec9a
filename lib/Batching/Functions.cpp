//===- Functions.cpp - Batching calls -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Session.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Support/Builders.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::batching;

static BatchedFunction getBatched(Batcher &caller, func::FuncOp callee,
                                  const Flags &flags,
                                  SmallVector<Return> returns);

/// Builds the body of `batched`, and sets the types and the flags of its
/// results.
static LogicalResult defineBatched(Batcher &caller, func::FuncOp callee,
                                   const Flags &flags, ArrayRef<Return> returns,
                                   BatchedFunction &batched) {
  Block *body = batched.function.addEntryBlock();
  auto b = ImplicitLocOpBuilder::atBlockEnd(callee.getLoc(), body);
  ExtentAnalysis extents;
  llvm::SaveAndRestore own(caller.session.extents, &extents);
  std::optional<int64_t> size = caller.getSize().getConstant();
  Batcher batcher(caller.session, b,
                  size ? Index(b, *size) : Index(b, body->getArgument(0)));
  // Batching puts temporary ops in the code, which a recursive call must not
  // see.
  OwningOpRef<func::FuncOp> copy = callee.clone();
  FailureOr<SmallVector<BatchValue>> results =
      batcher.run(copy->front(), unpack(body->getArguments().drop_front(),
                                        callee.getArgumentTypes(), flags));
  caller.session.forget(*copy);
  if (failed(results))
    return failure();
  for (auto [x, type, how] :
       llvm::zip_equal(*results, callee.getResultTypes(), returns)) {
    if (how != Return::Summed)
      continue;
    if (!getBatchedType(type, 1))
      return failure();
    x = {sum({b, batcher.toBatched(x, type).value}, 0)};
  }
  auto exit = func::ReturnOp::create(
      b, pack(batcher, *results, callee.getResultTypes(), batched.results));
  batched.function.setFunctionType(
      b.getFunctionType(body->getArgumentTypes(), exit.getOperandTypes()));
  return success();
}

/// Gives `batched` the custom rules of `callee`, batched in turn. All results,
/// residuals and cotangents are batches, and a tangent is one if its argument
/// is.
static LogicalResult inheritRules(Batcher &caller, func::FuncOp callee,
                                  const Flags &flags, func::FuncOp batched) {
  Flags ofTangents;
  for (auto [flag, type] : llvm::zip_equal(flags, callee.getArgumentTypes()))
    if (isDifferentiable(type))
      ofTangents.push_back(flag);
  for (StringRef kind : kRuleAttrNames) {
    auto name = callee->getAttrOfType<FlatSymbolRefAttr>(kind);
    if (!name)
      continue;
    func::FuncOp rule = caller.session.calls.lookup(name);
    Flags arguments = flags;
    arguments.resize(rule.getNumArguments(), true);
    SmallVector<Return> returns(rule.getNumResults(), Return::Batched);
    if (kind == kJvpAttrName)
      llvm::copy(ofTangents, arguments.end() - ofTangents.size());
    if (kind == kBpropAttrName)
      returns = llvm::map_to_vector(ofTangents, [](bool flag) {
        return flag ? Return::Batched : Return::Summed;
      });
    // A batched sparse tensor is two values, which the signature of a rule
    // cannot say.
    auto fits = [&](Type type) {
      return !isSparse(type) && caller.getType(type);
    };
    for (auto [flag, type] :
         llvm::zip_equal(arguments, rule.getArgumentTypes()))
      if (flag && !fits(type))
        return failure();
    if (!llvm::all_of(rule.getResultTypes(), fits))
      return failure();
    func::FuncOp copy = getBatched(caller, rule, arguments, returns).function;
    if (!copy)
      return failure();
    batched->setAttr(kind, SymbolRefAttr::get(copy));
  }
  for (StringRef option : kRuleOptionNames)
    if (Attribute value = callee->getAttr(option))
      batched->setAttr(option, value);
  return success();
}

/// The copy of `callee` for the arguments that `flags` marks as batched. Its
/// function is null if there can be none.
static BatchedFunction getBatched(Batcher &caller, func::FuncOp callee,
                                  const Flags &flags,
                                  SmallVector<Return> returns) {
  Session &session = caller.session;
  // The signature of such a function is needed before its body is built.
  if (hasCustomRule(callee) || session.calls.isRecursive(callee))
    llvm::replace(returns, Return::AsItIs, Return::Batched);
  Session::Key key = {
      callee, caller.getSize().getConstant().value_or(ShapedType::kDynamic),
      flags, returns};
  if (auto *known = session.functions.find(key);
      known != session.functions.end())
    return known->second;

  BatchedFunction batched;
  for (auto [how, type] : llvm::zip_equal(returns, callee.getResultTypes()))
    if (batched.results.emplace_back(how == Return::Batched) &&
        !caller.getType(type))
      return {};
  if (!callee.getBody().hasOneBlock())
    return {};
  Builder b(callee);
  SmallVector<Type> inputs =
      getPackedTypes(caller, callee.getArgumentTypes(), flags);
  inputs.insert(inputs.begin(), b.getIndexType());
  batched.function = func::FuncOp::create(
      callee.getLoc(), (callee.getName() + "_batched").str(),
      b.getFunctionType(inputs, getPackedTypes(caller, callee.getResultTypes(),
                                               batched.results)));
  batched.function.setPrivate();
  batched.function.setNoInline(callee.getNoInline());
  if (Attribute mark = callee->getAttr(kRecomputeAttrName))
    batched.function->setAttr(kRecomputeAttrName, mark);
  session.symbols.insert(batched.function, std::next(callee->getIterator()));

  size_t numEarlier = session.functions.size();
  session.functions[key] = batched;
  if (succeeded(defineBatched(caller, callee, flags, returns, batched)) &&
      succeeded(inheritRules(caller, callee, flags, batched.function)))
    return session.functions[key] = batched;
  // The functions that were begun since may call this one.
  for (; session.functions.size() > numEarlier; session.functions.pop_back())
    if (func::FuncOp begun = session.functions.back().second.function)
      session.symbols.erase(begun);
  return session.functions[key] = {};
}

static LogicalResult batchCall(func::CallOp op, Batcher &batcher) {
  ImplicitLocOpBuilder &b = batcher.getBuilder();
  Flags flags(op.getNumOperands());
  SmallVector<Value> operands = pack(batcher, batcher.lookup(op.getOperands()),
                                     op.getOperandTypes(), flags);
  BatchedFunction batched = getBatched(
      batcher, batcher.session.calls.lookup(op.getCalleeAttr()), flags,
      SmallVector<Return>(op.getNumResults(), Return::AsItIs));
  if (!batched.function)
    return failure();
  auto call = func::CallOp::create(
      b, batched.function, join({batcher.getSize().getValue(), operands}));
  call.setNoInline(op.getNoInline());
  batcher.map(op.getResults(),
              unpack(call.getResults(), op.getResultTypes(), batched.results));
  return success();
}

static LogicalResult batchCustomResult(CustomResultOp op, Batcher &batcher) {
  func::FuncOp callee = batcher.session.calls.lookup(op.getCalleeAttr());
  Flags flags =
      llvm::map_to_vector(op.getInputs().take_front(callee.getNumArguments()),
                          [&](Value x) { return batcher.isBatched(x); });
  func::FuncOp batched =
      getBatched(batcher, callee, flags,
                 SmallVector<Return>(op.getNumResults(), Return::Batched))
          .function;
  if (!batched)
    return failure();
  flags.resize(op.getNumOperands(), true);
  SmallVector<Value> operands = pack(batcher, batcher.lookup(op.getInputs()),
                                     op.getOperandTypes(), flags);
  cast<CustomResultOp>(
      batcher.cloneBatched(op, join({batcher.getSize().getValue(), operands})))
      .setCalleeAttr(SymbolRefAttr::get(batched));
  return success();
}

void batching::attachCallRules(MLIRContext &context) {
  attachBatching<func::CallOp>(context, Call<batchCall>());
}

void batching::attachCustomResultRule(MLIRContext &context) {
  attachBatching<CustomResultOp>(context, Call<batchCustomResult>());
}
