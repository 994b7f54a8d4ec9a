//===- Loops.cpp - Nests as loops on tensors ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Nests.h"

#include "autodiff/IR/Dialect.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

static FailureOr<Value> thread(Block &block, Value dest, Value tensor);

static FailureOr<Value> thread(scf::ForOp loop, Value dest, Value tensor) {
  IRRewriter rewriter(loop->getContext());
  auto longer = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
      rewriter, tensor, /*replaceInitOperandUsesInLoop=*/false));
  FailureOr<Value> next =
      thread(*longer.getBody(), dest, longer.getRegionIterArgs().back());
  if (failed(next))
    return failure();
  longer.getYieldedValuesMutable()->back().set(*next);
  return longer.getResults().back();
}

static FailureOr<Value> thread(scf::IfOp branch, Value dest, Value tensor) {
  OpBuilder builder(branch);
  SmallVector<Type> types(branch.getResultTypes());
  types.push_back(tensor.getType());
  auto longer =
      scf::IfOp::create(builder, branch.getLoc(), types, branch.getCondition());
  for (auto [to, from] :
       llvm::zip_equal(longer->getRegions(), branch->getRegions()))
    to.takeBody(from);
  branch.replaceAllUsesWith(longer.getResults().drop_back());
  branch.erase();
  for (Region &region : longer->getRegions()) {
    scf::IfOp::ensureTerminator(region, builder, longer.getLoc());
    FailureOr<Value> next = thread(region.front(), dest, tensor);
    if (failed(next))
      return failure();
    cast<scf::YieldOp>(region.front().back()).getResultsMutable().append(*next);
  }
  return longer.getResults().back();
}

static Value thread(StoreOp store, Value tensor) {
  ImplicitLocOpBuilder b(store.getLoc(), store);
  Value value = store.getValue();
  if (store.getKind() != arith::AtomicRMWKind::assign)
    value = buildCombine(
        b, b.getLoc(), store.getKind(),
        tensor::ExtractOp::create(b, tensor, store.getIndices()), value);
  tensor = tensor::InsertOp::create(b, value, tensor, store.getIndices());
  store.erase();
  return tensor;
}

static Value thread(memref::LoadOp load, Value tensor) {
  ImplicitLocOpBuilder b(load.getLoc(), load);
  load.replaceAllUsesWith(
      tensor::ExtractOp::create(b, tensor, load.getIndices()).getResult());
  load.erase();
  return tensor;
}

/// Turns the accesses to `dest` in `block` into a chain of values that starts
/// at `tensor`, and returns its end.
static FailureOr<Value> thread(Block &block, Value dest, Value tensor) {
  FailureOr<Value> current = tensor;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (llvm::none_of(dest.getUsers(),
                      [&](Operation *user) { return op.isAncestor(user); }))
      continue;
    current =
        TypeSwitch<Operation *, FailureOr<Value>>(&op)
            .Case<StoreOp, memref::LoadOp>(
                [&](auto access) { return thread(access, *current); })
            .Case<scf::ForOp, scf::IfOp>(
                [&](auto inner) { return thread(inner, dest, *current); })
            .Default([](Operation *other) -> LogicalResult {
              return other->emitOpError("uses a nest's destination in a way "
                                        "that tensors cannot express");
            });
    if (failed(current))
      break;
  }
  return current;
}

/// Whether each iteration of `loop` accesses its own slices of the results.
static bool isBatchLoop(NestOp nest, unsigned loop) {
  auto isBatched = [&](Operation *user) {
    auto load = dyn_cast<memref::LoadOp>(user);
    auto store = dyn_cast<StoreOp>(user);
    return (load || store) &&
           llvm::is_contained(load ? load.getIndices() : store.getIndices(),
                              nest.getInductionVars()[loop]);
  };
  return nest.getNumResults() != 0 && !nest->getParentOfType<NestOp>() &&
         !llvm::is_contained(nest.getOrdered(), loop) &&
         llvm::all_of(nest.getDestinations(), [&](Value dest) {
           return llvm::all_of(dest.getUsers(), isBatched);
         });
}

scf::LoopNest kernel::buildLoops(ImplicitLocOpBuilder &b, NestOp nest,
                                 ArrayRef<unsigned> loops,
                                 const Extents &extents, LoopBodyFn buildBody) {
  SmallVector<unsigned> order, inner;
  for (auto [i, loop] : llvm::enumerate(loops))
    (isBatchLoop(nest, loop) ? order : inner).push_back(i);
  size_t numBatchLoops = order.size();
  order.append(inner);
  SmallVector<Value> ends = llvm::map_to_vector(
      order, [&](unsigned i) { return Index(b, extents[i]).getValue(); });
  SmallVector<Value> starts(ends.size(), Index(b, 0).getValue()),
      steps(ends.size(), Index(b, 1).getValue());
  scf::LoopNest built = scf::buildLoopNest(
      b, b.getLoc(), starts, ends, steps, SmallVector<Value>(nest.getInits()),
      [&](OpBuilder &builder, Location, ValueRange indices,
          ValueRange carried) {
        SmallVector<Value> point(indices.size());
        for (auto [i, index] : llvm::zip_equal(order, indices))
          point[i] = index;
        return buildBody(builder, point, carried);
      });
  for (scf::ForOp loop : ArrayRef(built.loops).take_front(numBatchLoops))
    loop->setAttr(kParallelAttrName, b.getUnitAttr());
  return built;
}

LogicalResult kernel::replaceByLoops(NestOp nest) {
  ImplicitLocOpBuilder b(nest.getLoc(), nest);
  LogicalResult status = success();
  auto buildBody = [&](OpBuilder &builder, ValueRange indices,
                       ValueRange carried) {
    Block &body = *nest.getBody();
    for (auto [inductionVar, index] :
         llvm::zip_equal(nest.getInductionVars(), indices))
      inductionVar.replaceAllUsesWith(index);
    // Threading a destination replaces loops and branches, and so may replace
    // the final value of an earlier one. A user keeps track of those values.
    OpBuilder atEnd = OpBuilder::atBlockEnd(&body);
    OwningOpRef<scf::YieldOp> ends = scf::YieldOp::create(atEnd, nest.getLoc());
    for (auto [dest, start] :
         llvm::zip_equal(nest.getDestinations(), carried)) {
      FailureOr<Value> end = thread(body, dest, start);
      if (failed(end)) {
        status = failure();
        return scf::ValueVector(carried);
      }
      ends->getResultsMutable().append(*end);
    }
    builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                               body.getOperations());
    return scf::ValueVector(ends->getResults());
  };
  scf::LoopNest loops = buildLoops(
      b, nest, llvm::to_vector(llvm::seq<unsigned>(nest.getNumLoops())),
      nest.getExtents(), buildBody);
  if (failed(status))
    return failure();
  nest.replaceAllUsesWith(loops.results);
  nest.erase();
  return success();
}
