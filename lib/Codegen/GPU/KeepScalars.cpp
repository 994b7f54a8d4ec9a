//===- KeepScalars.cpp - Scalars that stay on the device ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "../Nests.h"
#include "Kernel.h"
#include "autodiff/Codegen/Passes.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_KEEPSCALARSONDEVICEPASS
#include "autodiff/Codegen/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff::kernel;

namespace {
class Keeper {
public:
  void run(func::FuncOp function);

private:
  /// Whether the host would have to read the device to know the number `value`.
  bool isResident(Value value);
  bool boxCarried(scf::ForOp loop);
  void replaceByNest(Operation *op);
  Value sink(OpBuilder &builder, Value value, IRMapping &copies);

  DenseMap<Value, bool> resident;
};
} // namespace

/// Indices stay as they are, since extents are known by them.
bool Keeper::isResident(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() || !isMemoryEffectFree(op) ||
      isa<ShapedType, IndexType>(value.getType()))
    return false;
  if (auto known = resident.find(value); known != resident.end())
    return known->second;
  bool result =
      isa<tensor::ExtractOp>(op) ||
      llvm::any_of(op->getOperands(), [&](Value x) { return isResident(x); });
  return resident[value] = result;
}

/// Makes `loop` carry a resident float in a tensor. Says whether there was one.
bool Keeper::boxCarried(scf::ForOp loop) {
  bool changed = false;
  for (auto [init, argument, yielded, result] :
       llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                       *loop.getYieldedValuesMutable(), loop.getResults())) {
    if (!isa<FloatType, ComplexType>(result.getType()) ||
        !isResident(yielded.get()))
      continue;
    OpBuilder builder(loop);
    for (OpOperand *use : {&init, &yielded}) {
      builder.setInsertionPoint(use->getOwner());
      use->set(buildSplat(builder, loop.getLoc(), {}, use->get()));
    }
    for (Value value : {Value(argument), Value(result)}) {
      value.setType(init.get().getType());
      builder.setInsertionPointAfterValue(value);
      auto element = tensor::ExtractOp::create(builder, loop.getLoc(), value,
                                               ValueRange());
      value.replaceAllUsesExcept(element, element);
    }
    resident.clear();
    changed = true;
  }
  return changed;
}

void Keeper::replaceByNest(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Value result = op->getResult(0), replacement;
  auto assign = [&](Value value, Value dest, ValueRange indices) {
    StoreOp::create(builder, arith::AtomicRMWKind::assign, value, dest,
                    indices);
  };
  auto update = [&](ArrayRef<OpFoldResult> loops, Value init,
                    function_ref<void(ValueRange, ValueRange)> body) {
    replacement =
        buildNest(builder, op->getLoc(), loops, init, body).getResult(0);
  };
  if (auto insert = dyn_cast<tensor::InsertOp>(op)) {
    update({}, insert.getDest(), [&](ValueRange, ValueRange dests) {
      assign(insert.getScalar(), dests[0], insert.getIndices());
    });
  } else if (auto splat = dyn_cast<tensor::SplatOp>(op)) {
    update(getExtents(builder, result),
           buildEmptyLike(builder, op->getLoc(), result),
           [&](ValueRange point, ValueRange dests) {
             assign(splat.getInput(), dests[0], point);
           });
  } else {
    SmallVector<int64_t> strides =
        computeStrides(cast<ShapedType>(result.getType()).getShape());
    update({}, buildEmptyLike(builder, op->getLoc(), result),
           [&](ValueRange, ValueRange dests) {
             for (auto [position, element] : llvm::enumerate(op->getOperands()))
               assign(element, dests[0],
                      llvm::map_to_vector(
                          mlir::delinearize(position, strides),
                          [&](int64_t index) {
                            return Index(builder, index).getValue();
                          }));
           });
  }
  result.replaceAllUsesWith(replacement);
  op->erase();
}

Value Keeper::sink(OpBuilder &builder, Value value, IRMapping &copies) {
  if (!copies.contains(value) && isResident(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      sink(builder, operand, copies);
    builder.clone(*value.getDefiningOp(), copies);
  }
  return copies.lookupOrDefault(value);
}

void Keeper::run(func::FuncOp function) {
  auto isOnHost = [](Operation *op) { return !op->getParentOfType<NestOp>(); };
  // Each round but the last leaves fewer carried scalars.
  for (bool changed = true; std::exchange(changed, false);)
    function.walk([&](scf::ForOp loop) {
      changed |= isOnHost(loop) && boxCarried(loop);
    });
  function.walk([&](Operation *op) {
    if (isOnHost(op) &&
        (isa<tensor::InsertOp, tensor::FromElementsOp>(op) ||
         (isa<tensor::SplatOp>(op) && isResident(op->getOperand(0)))))
      replaceByNest(op);
  });
  function.walk<WalkOrder::PreOrder>([&](NestOp nest) {
    SetVector<Value> used;
    getUsedValuesDefinedAbove(nest.getRegion(), used);
    OpBuilder builder(nest.getRegion());
    IRMapping copies;
    for (Value value : used)
      replaceAllUsesInRegionWith(value, sink(builder, value, copies),
                                 nest.getRegion());
    return WalkResult::skip();
  });
  function.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

/// Users' own buffers stay on the host, so they may not meet tensors.
static LogicalResult markHostMemory(Operation *op) {
  auto has = [&](auto isKind) {
    return llvm::any_of(op->getOperandTypes(), isKind) ||
           llvm::any_of(op->getResultTypes(), isKind);
  };
  bool hasTensors = has(llvm::IsaPred<TensorType>);
  auto call = dyn_cast<func::CallOp>(op);
  if (call && hasTensors &&
      SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(op,
                                                         call.getCalleeAttr())
          .isExternal())
    return op->emitOpError("passes a tensor to an external function, which the "
                           "GPU target cannot do");
  if (!has(llvm::IsaPred<BaseMemRefType>))
    return success();
  if (op->getParentOfType<NestOp>()
          ? llvm::all_of(op->getOperands(),
                         [](Value value) {
                           return !isa<BaseMemRefType>(value.getType()) ||
                                  (isa<BlockArgument>(value) &&
                                   isa<NestOp>(
                                       value.getParentRegion()->getParentOp()));
                         })
          : !isa<bufferization::ToTensorOp, bufferization::ToBufferOp>(op)) {
    if (!op->getParentOfType<NestOp>())
      op->setAttr(hostAttrName, UnitAttr::get(op->getContext()));
    return success();
  }
  return op->emitOpError(
      "mixes a memref with tensors, which the GPU target cannot do");
}

namespace {
struct KeepScalarsOnDevicePass
    : autodiff::impl::KeepScalarsOnDevicePassBase<KeepScalarsOnDevicePass> {
  void runOnOperation() override {
    if (getOperation()
            .walk([](Operation *op) { return WalkResult(markHostMemory(op)); })
            .wasInterrupted())
      return signalPassFailure();
    Keeper().run(getOperation());
  }
};
} // namespace
