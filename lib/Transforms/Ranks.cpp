//===- Ranks.cpp - Inferring the ranks of unranked tensors ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Transforms/Ranks.h"

#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::autodiff;

/// The ranked tensor that an unranked `value` was cast from, or else `value`.
static Value findRanked(Value value) {
  for (Value source = value; lacksRank(source.getType());) {
    auto cast = source.getDefiningOp<tensor::CastOp>();
    if (!cast)
      break;
    if (source = cast.getSource(); !lacksRank(source.getType()))
      return source;
  }
  return value;
}

static void takeRankedOperands(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    operand.set(findRanked(operand.get()));
}

/// Changes the type of `value`. Its users still see the old type, through a
/// cast.
static void retype(Value value, Type type) {
  Type old = value.getType();
  if (old == type)
    return;
  OpBuilder builder(value.getContext());
  builder.setInsertionPointAfterValue(value);
  value.setType(type);
  auto cast = tensor::CastOp::create(builder, value.getLoc(), old, value);
  value.replaceAllUsesExcept(cast, cast);
}

/// If `operand` is known to have the rank of `type`, casts it to `type` and
/// returns true.
static bool conform(OpOperand &operand, Type type) {
  Value ranked = findRanked(operand.get());
  if (lacksRank(ranked.getType()) ||
      getRank(ranked) != cast<ShapedType>(type).getRank())
    return false;
  OpBuilder builder(operand.getOwner());
  operand.set(
      builder.createOrFold<tensor::CastOp>(ranked.getLoc(), type, ranked));
  return true;
}

/// If `value` is unranked but its rank is known, returns the fully dynamic type
/// of that rank. Otherwise returns null.
static Type getTypeOfRank(Value value) {
  Value ranked = findRanked(value);
  if (ranked == value)
    return nullptr;
  return RankedTensorType::get(
      SmallVector<int64_t>(getRank(ranked), ShapedType::kDynamic),
      getElementTypeOrSelf(value));
}

static void refineBranches(Operation *op) {
  for (OpResult result : op->getResults()) {
    auto yielded = llvm::map_to_vector(op->getRegions(), [&](Region &region) {
      return &region.front().back().getOpOperand(result.getResultNumber());
    });
    Type type = getTypeOfRank(yielded.front()->get());
    if (!type || !llvm::all_of(yielded, [&](OpOperand *operand) {
          return getTypeOfRank(operand->get()) == type;
        }))
      continue;
    for (OpOperand *operand : yielded)
      conform(*operand, type);
    retype(result, type);
  }
}

static LogicalResult refineInferred(InferTypeOpInterface op) {
  takeRankedOperands(op);
  SmallVector<Type> types(op->getResultTypes());
  if (failed(op.refineReturnTypes(
          op.getContext(), op.getLoc(), op->getOperands(),
          op->getRawDictionaryAttrs(), op->getPropertiesStorage(), {}, types)))
    return failure();
  for (auto [result, type] : llvm::zip_equal(op->getResults(), types))
    retype(result, type);
  return success();
}

/// Refines an upstream elementwise op, whose tensors all have the same shape.
static void refineElementwise(Operation *op) {
  SmallVector<OpOperand *> tensors;
  ShapedType known;
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<TensorType>(operand.get().getType()))
      continue;
    tensors.push_back(&operand);
    if (auto type =
            dyn_cast<RankedTensorType>(findRanked(operand.get()).getType());
        type && !known)
      known = type;
  }
  if (!known)
    return;
  OpBuilder builder(op);
  for (OpOperand *operand : tensors)
    if (Value value = operand->get(); lacksRank(value.getType()))
      operand->set(tensor::CastOp::create(
          builder, op->getLoc(), known.clone(getElementTypeOrSelf(value)),
          value));
  for (Value result : op->getResults())
    if (lacksRank(result.getType()))
      retype(result, known.clone(getElementTypeOrSelf(result)));
}

/// Removes the casts through unranked types that refinement leaves behind.
static LogicalResult shortenCasts(func::FuncOp function) {
  SmallVector<tensor::CastOp> casts;
  function.walk([&](tensor::CastOp cast) {
    if (lacksRank(cast))
      casts.push_back(cast);
  });
  for (tensor::CastOp cast : llvm::reverse(casts)) {
    Value source = findRanked(cast.getSource());
    if (!cast->use_empty() && source.getType() != cast.getType()) {
      cast->setOperand(0, source);
      if (failed(verify(cast)))
        return failure();
      continue;
    }
    cast.replaceAllUsesWith(source);
    cast.erase();
  }
  return success();
}

namespace {
class RankRefiner {
public:
  explicit RankRefiner(ModuleOp module) : symbols(module) {}

  /// With `mayChangeType`, the function's own type may change.
  LogicalResult refine(func::FuncOp function, bool mayChangeType);

  /// The functions of which specialized copies were made.
  SetVector<func::FuncOp> generic;

private:
  LogicalResult refine(Region &region);
  LogicalResult refineOp(Operation *op);
  LogicalResult refineCall(func::CallOp call);
  /// Fails unless the loop-carried tensors keep their initial ranks.
  LogicalResult refineLoop(Operation *loop);

  SymbolTable symbols;
  DenseMap<std::pair<Operation *, Type>, func::FuncOp> copies;
  /// The functions whose copy is being refined.
  DenseSet<Operation *> inProgress;
};
} // namespace

LogicalResult RankRefiner::refineCall(func::CallOp call) {
  auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
  if (callee.isExternal() || hasCustomRule(callee) ||
      inProgress.contains(callee))
    return success();
  takeRankedOperands(call);
  Type type = call.getCalleeType();
  func::FuncOp copy = copies.lookup({callee, type});
  if (!copy) {
    copy = copies[{callee, type}] = callee.clone();
    copy.setPrivate();
    symbols.insert(copy, callee->getIterator());
    generic.insert(callee);
    for (auto [argument, given] :
         llvm::zip_equal(copy.getArguments(), call.getOperandTypes()))
      retype(argument, given);
    inProgress.insert(callee);
    if (failed(refine(copy, /*mayChangeType=*/true)))
      return failure();
    inProgress.erase(callee);
  }
  call.setCallee(copy.getName());
  for (auto [result, refined] :
       llvm::zip_equal(call.getResults(), copy.getResultTypes()))
    retype(result, refined);
  return success();
}

LogicalResult RankRefiner::refineLoop(Operation *loop) {
  auto inits = cast<LoopLikeOpInterface>(loop).getInitsMutable();
  SmallVector<Type> types;
  for (auto [init, state] : llvm::zip_equal(
           inits, cast<LoopLikeOpInterface>(loop).getRegionIterArgs())) {
    types.push_back(getTypeOfRank(init.get()));
    if (types.back() && conform(init, types.back()))
      retype(state, types.back());
  }
  if (failed(refine(loop->getRegion(0))))
    return failure();

  auto whileOp = dyn_cast<scf::WhileOp>(loop);
  for (OpResult result : loop->getResults()) {
    unsigned position = result.getResultNumber();
    Type type = whileOp ? nullptr : types[position];
    if (whileOp) {
      OpOperand &passed = whileOp.getConditionOp().getArgsMutable()[position];
      if (type = getTypeOfRank(passed.get()); type && conform(passed, type))
        retype(whileOp.getAfterArguments()[position], type);
    }
    if (type)
      retype(result, type);
  }
  if (whileOp && failed(refine(whileOp.getAfter())))
    return failure();

  Operation *yield = loop->getRegions().back().front().getTerminator();
  for (auto [next, type] : llvm::zip_equal(yield->getOpOperands(), types))
    if (type && !conform(next, type))
      return yield->emitOpError("changes the rank of a tensor that the loop "
                                "carries, or hides it; give it one with "
                                "'tensor.cast'");
  return success();
}

LogicalResult RankRefiner::refineOp(Operation *op) {
  if (isa<scf::ForOp, scf::WhileOp>(op))
    return refineLoop(op);
  for (Region &region : op->getRegions())
    if (failed(refine(region)))
      return failure();
  if (!lacksRank(op))
    return success();
  if (auto call = dyn_cast<func::CallOp>(op))
    return refineCall(call);
  if (auto inferred = dyn_cast<InferTypeOpInterface>(op);
      inferred && isa<AutodiffDialect>(op->getDialect()))
    return refineInferred(inferred);
  if (isa<scf::IfOp, scf::IndexSwitchOp>(op))
    refineBranches(op);
  else if (isa<tensor::DimOp, tensor::RankOp, tensor::ReshapeOp>(op))
    takeRankedOperands(op);
  else if (OpTrait::hasElementwiseMappableTraits(op))
    refineElementwise(op);
  return success();
}

LogicalResult RankRefiner::refine(Region &region) {
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(region.getOps())))
    if (failed(refineOp(op)))
      return failure();
  return success();
}

LogicalResult RankRefiner::refine(func::FuncOp function, bool mayChangeType) {
  if (failed(refine(function.getBody())))
    return failure();
  if (mayChangeType) {
    TypeRange results = function.getResultTypes();
    if (function.getBody().hasOneBlock()) {
      takeRankedOperands(&function.front().back());
      results = function.front().back().getOperandTypes();
    }
    function.setFunctionType(FunctionType::get(
        function.getContext(), function.front().getArgumentTypes(), results));
  }
  return shortenCasts(function);
}

/// Gives an unranked argument the type to which the entry block casts it. That
/// cast always runs, so no other type is valid.
static void refineArguments(func::FuncOp function) {
  for (auto cast : llvm::to_vector(function.front().getOps<tensor::CastOp>()))
    if (auto argument = dyn_cast<BlockArgument>(cast.getSource());
        argument && lacksRank(argument.getType()))
      retype(argument, cast.getType());
}

static LogicalResult
refineFunctions(ModuleOp module, ArrayRef<func::FuncOp> candidates,
                function_ref<bool(func::FuncOp)> mayChangeSignature) {
  auto functions =
      llvm::filter_to_vector(candidates, [](func::FuncOp function) {
        return function
            .walk([](Operation *op) {
              return WalkResult(failure(lacksRank(op)));
            })
            .wasInterrupted();
      });
  // Outside a pass, only the dialects that the source uses are loaded.
  module.getContext()->loadDialect<tensor::TensorDialect>();
  RankRefiner refiner(module);
  for (func::FuncOp function : functions) {
    bool mayChangeType = mayChangeSignature(function) &&
                         !hasCustomRule(function) &&
                         function.symbolKnownUseEmpty(module);
    if (mayChangeType)
      refineArguments(function);
    if (failed(refiner.refine(function, mayChangeType)))
      return failure();
  }
  for (func::FuncOp function : refiner.generic)
    if (function.isPrivate() && function.symbolKnownUseEmpty(module))
      function.erase();
  return success();
}

LogicalResult autodiff::refineRanks(ModuleOp module) {
  return refineFunctions(module, llvm::to_vector(module.getOps<func::FuncOp>()),
                         [](func::FuncOp) { return true; });
}

LogicalResult autodiff::refineRanks(ModuleOp module,
                                    ArrayRef<func::FuncOp> functions,
                                    func::FuncOp entry) {
  return refineFunctions(module, functions, [&](func::FuncOp function) {
    return function == entry;
  });
}
