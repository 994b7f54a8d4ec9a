//===- Schedule.cpp - Buffers and nests on the device ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Every tensor lives on the device, from an entry's start to its end. The host
// runs control flow, and launches kernels on one stream.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "Stores.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Guards.h"
#include "autodiff/Kernel/Transforms/Outlining.h"
#include "autodiff/Target/GPU/Passes.h"
#include "autodiff/Target/Host/Contractions.h"
#include "autodiff/Target/Host/Entries.h"
#include "autodiff/Target/Host/Transfers.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/Matchers.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_SCHEDULEDEVICEPASS
#include "autodiff/Target/GPU/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

/// Builds a scalar on the host, lets `fill` write it, and returns its value.
static Value readCell(ImplicitLocOpBuilder &builder, Type type,
                      function_ref<void(Value)> fill) {
  auto cell = AllocOp::create(builder, MemRefType::get({}, type),
                              /*sizes=*/ValueRange(), /*fill=*/Value());
  fill(cell);
  Value value = memref::LoadOp::create(builder, cell, ValueRange());
  ReleaseOp::create(builder, cell);
  return value;
}

static void readOnHost(memref::LoadOp load) {
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  Index offset = linearize(builder, load.getIndices(),
                           getExtents(builder, load.getMemRef()));
  Value element = buildView(builder, load.getLoc(), load.getMemRef(), {},
                            Type(), offset.getValue());
  load.replaceAllUsesWith(readCell(builder, load.getType(), [&](Value cell) {
    copy(builder, element, cell, /*toDevice=*/false);
  }));
  load.erase();
}

scf::IfOp kernel::buildLibraryBranch(ImplicitLocOpBuilder &builder,
                                     function_ref<void(Value)> call) {
  Value flag = readCell(builder, builder.getI64Type(), call);
  return scf::IfOp::create(
      builder, arith::TruncIOp::create(builder, builder.getI1Type(), flag),
      /*withElseRegion=*/true);
}

/// The data of a collective stays on the device, but its tables do not.
static LogicalResult lowerCollective(LibraryOp op) {
  SmallVector<OpOperand *, 2> tables = getCollectiveTables(op);
  if (tables.empty())
    return failure();
  op.setCallee("autodiffRtDeviceAllReduce");
  ImplicitLocOpBuilder before(op.getLoc(), op),
      after(op.getLoc(), op->getNextNode());
  for (OpOperand *table : tables) {
    Operation *source = table->get().getDefiningOp();
    if (auto constant = dyn_cast_if_present<ResidentOp>(source)) {
      table->set(constant.getSource());
    } else if (!source || !source->hasAttr(hostAttrName)) {
      table->set(transfer(before, table->get(), /*toDevice=*/false));
      ReleaseOp::create(after, table->get());
    }
  }
  return success();
}

static void lowerLibraryCall(LibraryOp op) {
  if (succeeded(lowerFactorization(op)) || succeeded(lowerFourier(op)) ||
      succeeded(lowerCollective(op)))
    return;
  if (op.getCallee() == "autodiffRtTridiagonalSolve" ? offerTridiagonalSolve(op)
                                                     : offerDecomposition(op))
    return;
  emitRemark(op.getLoc())
      << "this runs on the host, and its operands are copied there and back ("
      << op.getCallee() << ")";
  runOnHost(op);
}

static void placeOnDevice(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op->getContext());
  if (op->hasAttr(hostAttrName))
    return;
  if (auto alloc = dyn_cast<AllocOp>(op)) {
    alloc.setDevice(true);
  } else if (auto unique = dyn_cast<MakeUniqueOp>(op)) {
    unique.setDevice(true);
  } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
    readOnHost(load);
  } else if (auto constant = dyn_cast<ViewOp>(op);
             constant && constant.getBorrowed()) {
    builder.setInsertionPointAfter(op);
    upload(builder, constant);
  }
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

/// Launches the nests for which `isChosen` holds.
static LogicalResult launchNests(ModuleOp module, SymbolTable &kernels,
                                 function_ref<bool(NestOp)> isChosen) {
  auto nests =
      llvm::filter_to_vector(getOutermostNests(module), [&](NestOp nest) {
        return !nest->hasAttr(hostAttrName) &&
               !nest->getParentOfType<gpu::GPUModuleOp>() && isChosen(nest);
      });
  return success(llvm::all_of(nests, [&](NestOp nest) {
    return succeeded(launchNest(nest, kernels));
  }));
}

/// Whether each element of `buffer` is extended from `f16` or `bf16`. A
/// product keeps such factors if their original types differ.
static bool isWidened(Value buffer) {
  auto keepsWidened = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (auto contraction = dyn_cast<linalg::LinalgOp>(user))
      return contraction.isDpsInput(&use);
    auto store = dyn_cast<StoreOp>(user);
    if (!store)
      return isa<ReleaseOp, memref::DimOp, memref::LoadOp>(user);
    auto extension = store.getValue().getDefiningOp<arith::ExtFOp>();
    return store.getKind() == arith::AtomicRMWKind::assign && extension &&
           isa<Float16Type, BFloat16Type>(extension.getIn().getType());
  };
  auto alloc = buffer.getDefiningOp<AllocOp>();
  return alloc && !alloc.getFill() &&
         llvm::all_of(buffer.getUses(), keepsWidened);
}

static LogicalResult launchAll(ModuleOp module, SymbolTable &kernels,
                               bool merges) {
  SmallVector<std::pair<linalg::LinalgOp, bool>> contractions;
  module.walk([&](linalg::LinalgOp op) {
    contractions.emplace_back(op, llvm::all_of(op.getDpsInputs(), isWidened));
  });
  for (auto [op, areWidened] : contractions) {
    bool isInjective = op.getIndexingMapsArray().back().isProjectedPermutation(
        /*allowZeroInResults=*/true);
    FailureOr<ContractOp> call = lowerContraction(op);
    if (failed(call))
      return failure();
    call->setWidened(areWidened);
    if (failed(launchGemm(*call, isInjective, kernels)))
      return failure();
  }
  SmallVector<AllocOp> allocs;
  module.walk([&](AllocOp alloc) {
    if (!alloc->hasAttr(hostAttrName))
      allocs.push_back(alloc);
  });
  llvm::for_each(allocs, buildFillNest);

  // Large nests go first, since they take over fills and leave small nests.
  if (failed(launchNests(module, kernels, [&](NestOp nest) {
        return !isFillNest(nest) && !(merges && fitsOneBlock(nest));
      })))
    return failure();
  if (merges)
    mergeSmallNests(module);
  while (llvm::any_of(getOutermostNests(module),
                      [](NestOp nest) { return !nest->hasAttr(hostAttrName); }))
    if (failed(launchNests(module, kernels, [](NestOp) { return true; })))
      return failure();
  return success();
}

namespace {
struct ScheduleDevicePass
    : autodiff::impl::ScheduleDevicePassBase<ScheduleDevicePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    markHostTables(module);
    if (merge)
      moveLoopsToDevice(module);
    llvm::for_each(getOutermostNests(module), guardDivisions);
    llvm::for_each(getHostOps(module), placeOnDevice);
    for (Operation *op : getHostOps(module))
      if (auto call = dyn_cast<LibraryOp>(op);
          call && !call.getCallee().starts_with("autodiffRtDevice"))
        lowerLibraryCall(call);

    auto builder =
        ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    builder.getUnitAttr());
    SymbolTable kernels(gpu::GPUModuleOp::create(builder, deviceModuleName));
    if (failed(launchAll(module, kernels, merge)))
      return signalPassFailure();
    module.walk([](Operation *op) { op->removeAttr(hostAttrName); });
  }
};
} // namespace
