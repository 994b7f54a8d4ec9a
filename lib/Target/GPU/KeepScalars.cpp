//===- KeepScalars.cpp - Scalars that stay on the device ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Reading a tensor element on the host costs a copy from the device. This pass
// therefore moves scalar code on such elements into the nests that use it, and
// makes loops and branches pass those scalars as tensors of rank 0.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Target/GPU/Passes.h"
#include "autodiff/Transforms/DeadCode.h"
#include "mlir/Analysis/SliceAnalysis.h"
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
#include "autodiff/Target/GPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

namespace {
class ScalarSinker {
public:
  void run(func::FuncOp function);

private:
  /// Whether `value` is a scalar that the host could compute only by reading
  /// device memory.
  bool isResident(Value value);
  bool boxCarried(scf::ForOp loop);
  bool boxResults(scf::IfOp branch);
  bool box(ArrayRef<OpOperand *> inputs, ValueRange values);
  void replaceByNest(Operation *op);
  Value sink(OpBuilder &builder, Value value, IRMapping &copies);

  DenseMap<Value, bool> resident;
};
} // namespace

/// An `index` never counts as resident: fusion identifies extents by their SSA
/// values, so those must not be cloned.
bool ScalarSinker::isResident(Value value) {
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

/// If one of `inputs` is a resident float or complex number, boxes all of them
/// in tensors of rank 0, and makes `values` receive the tensors. Returns
/// whether it did.
bool ScalarSinker::box(ArrayRef<OpOperand *> inputs, ValueRange values) {
  if (!isa<FloatType, ComplexType>(values.front().getType()) ||
      llvm::none_of(inputs,
                    [&](OpOperand *use) { return isResident(use->get()); }))
    return false;
  for (OpOperand *use : inputs) {
    OpBuilder builder(use->getOwner());
    use->set(buildSplat(builder, values.front().getLoc(), {}, use->get()));
  }
  for (Value value : values) {
    value.setType(inputs.front()->get().getType());
    OpBuilder builder(value.getContext());
    builder.setInsertionPointAfterValue(value);
    auto element =
        tensor::ExtractOp::create(builder, value.getLoc(), value, ValueRange());
    value.replaceAllUsesExcept(element, element);
  }
  resident.clear();
  return true;
}

bool ScalarSinker::boxCarried(scf::ForOp loop) {
  bool changed = false;
  for (auto [init, argument, yielded, result] :
       llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                       *loop.getYieldedValuesMutable(), loop.getResults()))
    if (isResident(yielded.get()))
      changed |= box({&init, &yielded}, {result, argument});
  return changed;
}

bool ScalarSinker::boxResults(scf::IfOp branch) {
  bool changed = false;
  for (OpResult result : branch.getResults()) {
    unsigned position = result.getResultNumber();
    changed |= box({&branch.thenYield()->getOpOperand(position),
                    &branch.elseYield()->getOpOperand(position)},
                   result);
  }
  return changed;
}

void ScalarSinker::replaceByNest(Operation *op) {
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

Value ScalarSinker::sink(OpBuilder &builder, Value value, IRMapping &copies) {
  if (!copies.contains(value) && isResident(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      sink(builder, operand, copies);
    builder.clone(*value.getDefiningOp(), copies);
  }
  return copies.lookupOrDefault(value);
}

void ScalarSinker::run(func::FuncOp function) {
  auto isOnHost = [](Operation *op) { return !op->getParentOfType<NestOp>(); };
  // Boxing one value can make another resident, so repeat until nothing
  // changes. That terminates, since each round leaves fewer scalars in loops
  // and branches.
  for (bool changed = true; std::exchange(changed, false);)
    function.walk([&](Operation *op) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        changed |= isOnHost(op) && boxCarried(loop);
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        changed |= isOnHost(op) && boxResults(branch);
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
  eraseDeadOps(function);
}

/// Moves into nests the checks that are the only reason for the host to read an
/// element. Later kernels exit if such a check has failed.
static void moveChecksToDevice(func::FuncOp function) {
  auto isScalarCode = [](Operation *op) {
    return !op->getNumRegions() && isMemoryEffectFree(op) &&
           !isa<tensor::DimOp>(op) &&
           llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>);
  };
  SmallVector<Operation *> hostOps = getHostOps(function);
  SetVector<Operation *> onlyChecked;
  for (Operation *op : llvm::reverse(hostOps))
    if (isa<CheckOp>(op) || (isScalarCode(op) && !op->use_empty() &&
                             llvm::all_of(op->getUsers(), [&](Operation *user) {
                               return user->getBlock() == op->getBlock() &&
                                      onlyChecked.contains(user);
                             })))
      onlyChecked.insert(op);

  for (Operation *check :
       llvm::filter_to_vector(hostOps, llvm::IsaPred<CheckOp>)) {
    SetVector<Operation *> slice;
    BackwardSliceOptions options;
    options.inclusive = options.omitBlockArguments = true;
    options.filter = [&](Operation *op) { return onlyChecked.contains(op); };
    if (failed(getBackwardSlice(check, &slice, options)) ||
        llvm::none_of(slice, llvm::IsaPred<tensor::ExtractOp>))
      continue;
    OpBuilder builder(check);
    buildNest(builder, check->getLoc(), /*extents=*/{}, /*inits=*/{},
              [&](ValueRange, ValueRange) {
                IRMapping copies;
                for (Operation *op : slice)
                  builder.clone(*op, copies);
              });
    onlyChecked.remove(check);
    check->erase();
  }
  for (Operation *op : onlyChecked)
    if (!isa<CheckOp>(op) && op->use_empty())
      op->erase();
}

/// Marks the ops on the source program's own memrefs, which stay on the host.
/// Reports an error where host memory would mix with tensors.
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
    ScalarSinker().run(getOperation());
    moveChecksToDevice(getOperation());
  }
};
} // namespace
