//===- Sweep.cpp - One backward pass over a list of ops -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Sweep.h"
#include "Remarks.h"

#include "Conditional.h"
#include "Precision.h"
#include "Program.h"
#include "autodiff/Analysis/Channels.h"
#include "autodiff/Differentiation/Interfaces.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Support/Structured.h"
#include "autodiff/Transforms/DeadCode.h"
#include "autodiff/Transforms/PartialReads.h"
#include "autodiff/Transforms/SharedPatterns.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;

InFlightDiagnostic Request::emitError(Location place) const {
  InFlightDiagnostic error = mlir::emitError(place);
  constexpr size_t kMostObstacles = 3;
  SetVector<Location> seen;
  for (const Obstacle &obstacle : obstacles)
    if (seen.size() < kMostObstacles && seen.insert(obstacle.loc))
      error.attachNote(obstacle.loc)
          << "not raised to tensors: " << obstacle.message;
  error.attachNote(loc) << "in the derivative that is requested here";
  return error;
}

InFlightDiagnostic Request::emitError(Operation *op) const {
  return emitError(op->getLoc()) << "'" << op->getName() << "' op ";
}

/// Decomposes the ops that depend on `sources`, and says whether there was one.
static bool decomposeOnce(Block &block, ValueRange sources) {
  SmallVector<DecomposableOpInterface> candidates;
  block.walk([&](DecomposableOpInterface op) { candidates.push_back(op); });
  if (candidates.empty())
    return false;
  Activity activity(getBodyOps(block), sources, {});
  llvm::erase_if(candidates, [&](Operation *op) {
    return (op->hasTrait<Composite>() && isa<DifferentiableOpInterface>(op)) ||
           llvm::none_of(op->getResults(),
                         [&](Value x) { return activity.isVaried(x); });
  });
  // The walk is post-order, so an inner op is decomposed before its parent can
  // erase it.
  IRRewriter rewriter(block.getParent()->getContext());
  bool changed = false;
  for (DecomposableOpInterface op : candidates) {
    rewriter.setInsertionPoint(op);
    changed |= succeeded(op.decompose(rewriter));
  }
  return changed;
}

static void preparePartialReads(Block &block, ValueRange sources,
                                bool repeats) {
  BlockSet blocks = findRepeatedBlocks(block, repeats);
  if (blocks.empty())
    return;
  foldSequenceViews(blocks);
  std::optional<Activity> activity;
  foldTensorViews(blocks, [&](Value view) {
    if (!activity)
      activity.emplace(getBodyOps(block), sources, ValueRange());
    return activity->isVaried(view);
  });
  if (activity)
    eraseDeadCode(block);
  hoistPartialReads(findRepeatedBlocks(block, repeats));
}

void autodiff::prepareBody(Program &program, Block &block, ValueRange sources,
                           bool repeats) {
  program.inlineCalls(block);
  // An op that is left after the last round is reported as having no rule.
  unsigned rounds = 0;
  do
    eraseDeadCode(block);
  while (rounds++ < kMostDecompositionRounds && decomposeOnce(block, sources));
  carryValuesOnly(block);
  preparePartialReads(block, sources, repeats);
  outlineDeepLoops(program, block);
}

Sweep::Sweep(const Request &request, ExtentAnalysis &extents,
             ImplicitLocOpBuilder &builder, ArrayRef<Operation *> ops,
             ValueRange sources, ValueRange sinks, Sweep *parent)
    : request(request), extents(extents), builder(builder),
      activity(ops, sources, sinks), cotangents(builder, extents, activity),
      ops(ops), parent(parent) {
  for (Operation *op : ops)
    extents.visit(op);
}

LogicalResult Sweep::run() {
  if (failed(activity.checkMemory(
          [&](Operation *op) { return request.emitError(op); })))
    return failure();
  Location loc = builder.getLoc();
  ConditionalRules rules(*this);
  for (Operation *op : llvm::reverse(ops)) {
    if (llvm::none_of(op->getResults(),
                      [&](Value result) { return cotangents.has(result); }))
      continue;
    builder.setLoc(op->getLoc());
    if (failed(rules.run(op, [&] { return backpropagate(op); })))
      return failure();
  }
  rules.close();
  builder.setLoc(loc);
  return success();
}

/// Whether the rule of `op` can compute the cotangent of a value of `type`.
static bool hasCotangentType(Operation *op, Type type) {
  if (isAggregate(type))
    return isa<AutodiffDialect>(op->getDialect()) || hasChannels(op) ||
           isa<CallOpInterface>(op);
  if (auto complex = dyn_cast<ComplexType>(getElementTypeOrSelf(type));
      complex && getPrecision(complex) < 32)
    return false;
  auto tensor = dyn_cast<RankedTensorType>(type);
  // Our ops cannot compute on tensors of floats such as `f8E5M2`, so only rules
  // that pass a cotangent on will do.
  if (Type element = getElementTypeOrSelf(type);
      tensor && isa<FloatType>(element) &&
      (element.isTF32() || element.getIntOrFloatBitWidth() < 16) &&
      llvm::is_contained({"arith", "linalg", "math"},
                         op->getName().getDialectNamespace()))
    return isa<arith::AddFOp, arith::ExtFOp, arith::NegFOp, arith::SelectOp,
               arith::SubFOp, arith::TruncFOp>(op);
  return isDifferentiable(type) && !(tensor && tensor.getEncoding());
}

LogicalResult Sweep::backpropagate(Operation *op) {
  // Such a cast is a placeholder for a source.
  if (isa<UnrealizedConversionCastOp>(op) &&
      llvm::none_of(op->getOperands(),
                    [&](Value x) { return activity.isActive(x); }))
    return success();
  if (failed(verifyRule(request, activity, op)))
    return failure();
  if (!isa<func::CallOp, scf::ForOp, scf::IfOp, scf::IndexSwitchOp>(op) &&
      mustJoin(op))
    request.program.requireStacks(jointOf);
  OpBuilder::InsertionGuard guard(builder);
  Pullback pullback(*this, op);
  if (needsWideCopy(op) &&
      (isa<MatmulOp, MatmulToShapeOp>(op) || !isPerTrip(op->getResult(0))))
    return backpropagateWideCopy(op, pullback);
  return cast<DifferentiableOpInterface>(op).backpropagate(pullback);
}

LogicalResult autodiff::verifyRule(const Request &request,
                                   const Activity &activity, Operation *op) {
  if (!isa<DifferentiableOpInterface>(op)) {
    InFlightDiagnostic error = request.emitError(op);
    error << "has no gradient rule; " << suggestLowering(op)
          << "put it in a function with '" << kBpropAttrName
          << "', or behind 'autodiff.stop_gradient'";
    explainPath(error, activity, op);
    return error;
  }
  SmallVector<Value> values = activity.getActiveCaptures(op);
  llvm::append_range(values, op->getOperands());
  llvm::append_range(values, op->getResults());
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  for (Value value : values) {
    if (!activity.isActive(value) || hasCotangentType(op, value.getType()))
      continue;
    InFlightDiagnostic error = request.emitError(op);
    error << "has an active value of type " << value.getType()
          << ", for which it has no gradient";
    explainPath(error, activity, op);
    return error;
  }
  return success();
}

void autodiff::explainPath(InFlightDiagnostic &error, const Activity &activity,
                           Operation *op) {
  auto isActive = [&](Value value) { return activity.isActive(value); };
  auto operand = llvm::find_if(op->getOperands(), isActive);
  if (operand != op->operand_end()) {
    Diagnostic &note = error.attachNote((*operand).getLoc());
    note << "its operand " << operand - op->operand_begin();
    note
        << (activity.getSource(*operand) == *operand &&
                    isa<BlockArgument>(*operand)
                ? " is this active argument"
                : " is defined here, and depends on a differentiated argument");
  }
  auto result = llvm::find_if(op->getResults(), isActive);
  if (result == op->result_end())
    return;
  if (Operation *next = activity.getNextOp(*result))
    error.attachNote(next->getLoc())
        << "the gradient comes to its result from '" << next->getName()
        << "' here";
}

void Sweep::replaceForward(Operation *op, ValueRange results) {
  assert(results.size() == op->getNumResults() &&
         "residuals must be dropped from the replacement");
  replacements.emplace_back(op, results);
}

void Sweep::mergeForward(Operation *op, Operation *joint) {
  if (joint->getBlock() == op->getBlock())
    merges.emplace_back(op, joint);
  else if (mustJoin(op))
    request.program.requireStacks(jointOf);
}

bool Sweep::mustJoin(Operation *op) const {
  return jointOf &&
         llvm::is_contained(request.program.getReferences(op), jointOf);
}

bool Sweep::isPerTrip(Value value) const {
  for (const Sweep *sweep = this; sweep; sweep = sweep->parent)
    if (sweep->repeats && !sweep->ops.empty() &&
        sweep->ops.front()->getParentRegion()->isAncestor(
            value.getParentRegion()))
      return true;
  return false;
}

/// Moves each `dim` and `shape_of` of a forward value to just after its
/// definition, so that no tensor is kept for its shape alone.
void Sweep::hoistShapeQueries() {
  SmallVector<Value> defined;
  if (!ops.empty())
    llvm::append_range(defined, ops.front()->getBlock()->getArguments());
  for (Operation *op : ops)
    llvm::append_range(defined, op->getResults());
  for (Value value : defined) {
    if (!isa<RankedTensorType>(value.getType()))
      continue;
    OpBuilder after(value.getContext());
    after.setInsertionPointAfterValue(value);
    for (Operation *user : llvm::to_vector(value.getUsers())) {
      auto dim = dyn_cast<tensor::DimOp>(user);
      std::optional<int64_t> axis = dim ? dim.getConstantIndex() : std::nullopt;
      if (!isa<ShapeOfOp>(user) && !axis)
        continue;
      after.setInsertionPointAfterValue(value);
      if (axis)
        dim.getIndexMutable().assign(
            arith::ConstantIndexOp::create(after, dim.getLoc(), *axis));
      if (user != &*after.getInsertionPoint())
        user->moveBefore(after.getBlock(), after.getInsertionPoint());
    }
  }
}

LogicalResult Sweep::merge(Operation *op, Operation *joint) const {
  // An earlier merge may have moved `joint` above `op` already.
  bool isAbove = joint->isBeforeInBlock(op);
  Producers needed(*op->getBlock(), /*roots=*/{}, /*known=*/{}, joint);
  SmallVector<Operation *> moved;
  for (Operation *next = isAbove ? joint : op; next != joint;
       next = next->getNextNode())
    if (needed.ops.contains(next))
      moved.push_back(next);
  // Outside a joint function, an assertion on the way may guard a producer.
  if (needed.ops.contains(op) || (!jointOf && !llvm::all_of(moved, isPure)))
    return failure();
  if (!isAbove)
    moved.push_back(joint);
  for (Operation *producer : moved)
    producer->moveBefore(op);
  op->replaceAllUsesWith(joint->getResults().take_front(op->getNumResults()));
  op->erase();
  return success();
}

void Sweep::finish() {
  hoistShapeQueries();
  for (auto &[op, results] : replacements) {
    op->replaceAllUsesWith(results);
    op->erase();
  }
  for (auto [op, joint] : merges)
    if (failed(merge(op, joint)) && mustJoin(op))
      request.program.requireStacks(jointOf);
}
