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

#include "Kernel.h"
#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/Transforms/Fills.h"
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

static void readOnHost(memref::LoadOp load) {
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  auto entry = ImplicitLocOpBuilder::atBlockBegin(
      load.getLoc(), &load->getParentOfType<func::FuncOp>().front());
  Value cell =
      memref::AllocaOp::create(entry, MemRefType::get({}, load.getType()));
  Index offset = linearize(builder, load.getIndices(),
                           getExtents(builder, load.getMemRef()));
  copy(builder,
       buildView(builder, load.getLoc(), load.getMemRef(), {}, Type(),
                 offset.getValue()),
       cell, /*toDevice=*/false);
  load->setOperands(cell);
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
  } else if (auto library = dyn_cast<LibraryOp>(op)) {
    runOnHost(library);
  } else if (auto constant = dyn_cast<ViewOp>(op);
             constant && constant.getBorrowed()) {
    builder.setInsertionPointAfter(op);
    upload(builder, constant);
  }
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

static void clear(ImplicitLocOpBuilder &builder, Value buffer) {
  callRuntime(builder, "autodiffRtDeviceClear",
              {buffer, getBytes(builder, buffer)});
}

static LogicalResult launchAll(ModuleOp module, SymbolTable &kernels) {
  auto getNests = [&] {
    return llvm::filter_to_vector(getOutermostNests(module), [](NestOp nest) {
      return !nest->hasAttr(hostAttrName);
    });
  };
  WalkResult result = module.walk([&](linalg::LinalgOp op) -> WalkResult {
    bool isInjective = op.getIndexingMapsArray().back().isProjectedPermutation(
        /*allowZeroInResults=*/true);
    FailureOr<ContractOp> call = lowerContraction(op);
    if (failed(call))
      return failure();
    if (ImplicitLocOpBuilder builder(call->getLoc(), *call);
        getConstantIntValue(call->getFreshCount()) != -1)
      clear(builder, call->getC());
    return launchGemm(*call, isInjective, kernels);
  });
  if (result.wasInterrupted())
    return failure();
  for (NestOp nest : getNests())
    llvm::for_each(takeOverFills(nest), assignIfCovering);
  module.walk([](AllocOp alloc) {
    if (alloc->hasAttr(hostAttrName))
      return;
    Value fill = alloc.getFill();
    if (!alloc.getDevice() || !fill ||
        !(matchPattern(fill, m_PosZeroFloat()) || matchPattern(fill, m_Zero())))
      return lowerFill(alloc);
    ImplicitLocOpBuilder builder(alloc.getLoc(), alloc->getNextNode());
    clear(builder, alloc);
    alloc.getFillMutable().clear();
  });
  return success(llvm::all_of(getNests(), [&](NestOp nest) {
    return succeeded(launchNest(nest, kernels));
  }));
}

namespace {
struct ScheduleDevicePass
    : autodiff::impl::ScheduleDevicePassBase<ScheduleDevicePass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    llvm::for_each(getOutermostNests(module), guardDivisions);
    SmallVector<Operation *> onHost;
    module.walk<WalkOrder::PreOrder>([&](Operation *op) {
      onHost.push_back(op);
      return isa<NestOp>(op) ? WalkResult::skip() : WalkResult::advance();
    });
    markHostTables(onHost);
    llvm::for_each(onHost, placeOnDevice);
    for (auto function : module.getOps<func::FuncOp>())
      if (function->hasAttr(exportAttrName))
        wrapEntry(function);

    auto builder =
        ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    builder.getUnitAttr());
    SymbolTable kernels(gpu::GPUModuleOp::create(builder, deviceModuleName));
    if (failed(launchAll(module, kernels)))
      return signalPassFailure();
    module.walk([](Operation *op) { op->removeAttr(hostAttrName); });
  }
};
} // namespace
