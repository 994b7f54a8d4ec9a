//===- Kernels.cpp - Upstream's kernels in the runtime's calls ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Results.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "autodiff/Target/Host/Entries.h"
#include "autodiff/Target/Host/Routines.h"
#include "autodiff/Target/Host/Transfers.h"
#include "autodiff/Target/Upstream/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_ADOPTKERNELSPASS
#include "autodiff/Target/Upstream/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

/// Makes the host's load or store `op` go through a copy of its element.
template <typename Op>
static void accessFromHost(Op op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto entry = ImplicitLocOpBuilder::atBlockBegin(
      op.getLoc(), &op->template getParentOfType<func::FuncOp>().front());
  Value cell = memref::AllocaOp::create(
      entry, MemRefType::get({}, op.getMemRefType().getElementType()));
  auto layout = memref::ExtractStridedMetadataOp::create(b, op.getMemRef());
  Index offset(b, layout.getOffset());
  for (auto [index, stride] :
       llvm::zip_equal(op.getIndices(), layout.getStrides()))
    offset = offset + Index(b, index) * stride;
  Value element = buildView(b, op.getLoc(), layout.getBaseBuffer(), {}, Type(),
                            offset.getValue());
  op.getMemrefMutable().set(cell);
  op.getIndicesMutable().clear();
  if (isa<memref::LoadOp>(*op))
    return copy(b, element, cell, /*toDevice=*/false);
  b.setInsertionPointAfter(op);
  copy(b, cell, element, /*toDevice=*/true);
}

/// Makes `function`, which passes its buffers to the runtime, pass copies on
/// the host. It writes them all back, since any may be a result.
static void callOnHost(func::FuncOp function) {
  auto before =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  ImplicitLocOpBuilder after(function.getLoc(),
                             function.front().getTerminator());
  for (Value buffer : function.getArguments()) {
    if (!isa<MemRefType>(buffer.getType()))
      continue;
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(buffer.getUses()));
    Value moved = transfer(before, buffer, /*toDevice=*/false);
    for (OpOperand *use : uses)
      use->set(moved);
    copy(after, moved, buffer, /*toDevice=*/true);
    ReleaseOp::create(after, moved);
  }
}

static void placeBuffers(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) { ops.push_back(op); });
  IRRewriter rewriter(function.getContext());
  for (Operation *op : ops) {
    rewriter.setInsertionPoint(op);
    if (auto alloc = dyn_cast<memref::AllocOp>(op)) {
      rewriter.replaceOpWithNewOp<AllocOp>(op, alloc.getType(),
                                           alloc.getDynamicSizes(),
                                           /*fill=*/Value(), /*device=*/true);
    } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
      accessFromHost(load);
    } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
      accessFromHost(store);
    } else if (isa<memref::GetGlobalOp>(op)) {
      op->moveBefore(&function.front().front());
      ImplicitLocOpBuilder b(op->getLoc(), op->getNextNode());
      upload(b, op->getResult(0));
    } else if (auto call = dyn_cast<func::CallOp>(op);
               call && findRoutine(call.getCallee())) {
      callOnHost(function);
    }
  }
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

/// The runtime passes a buffer as a bare pointer, after two parameters of its
/// own. So each buffer's offset, sizes and strides become parameters too.
static void adaptParameters(gpu::LaunchFuncOp launch, gpu::GPUFuncOp kernel) {
  ImplicitLocOpBuilder host(launch.getLoc(), launch);
  Block &body = kernel.front();
  auto device = ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), &body);
  SmallVector<Value> passed;
  auto pass = [&](Value value) -> Value {
    passed.push_back(value);
    return body.addArgument(value.getType(), value.getLoc());
  };
  auto passAll = [&](ArrayRef<OpFoldResult> indices, ArrayRef<int64_t> known) {
    Extents inside;
    for (auto [index, number] : llvm::zip_equal(indices, known))
      inside.push_back(ShapedType::isStatic(number)
                           ? OpFoldResult(device.getIndexAttr(number))
                           : pass(Index(host, index).getValue()));
    return inside;
  };
  Type i64 = host.getI64Type();
  pass(ub::PoisonOp::create(host, MemRefType::get({}, i64)));
  pass(ub::PoisonOp::create(host, i64));
  for (auto [position, operand] : llvm::enumerate(launch.getKernelOperands())) {
    auto type = dyn_cast<MemRefType>(operand.getType());
    Value inside;
    if (type) {
      auto layout = memref::ExtractStridedMetadataOp::create(host, operand);
      auto [strides, offset] = type.getStridesAndOffset();
      Value base = pass(layout.getBaseBuffer());
      OpFoldResult first = passAll({layout.getOffset()}, offset)[0];
      Extents sizes =
          passAll(getAsOpFoldResult(layout.getSizes()), type.getShape());
      inside = memref::ReinterpretCastOp::create(
          device, type, base, first, sizes,
          passAll(getAsOpFoldResult(layout.getStrides()), strides));
    }
    Value replacement = inside ? inside : pass(operand);
    body.getArgument(position).replaceAllUsesWith(replacement);
  }
  body.eraseArguments(0, launch.getNumKernelOperands());
  kernel.setFunctionType(host.getFunctionType(body.getArgumentTypes(), {}));
  launch.getKernelOperandsMutable().assign(passed);
  launch->setAttr(checksAttrName, host.getStringAttr(""));
}

namespace {
struct AdoptKernels : autodiff::impl::AdoptKernelsPassBase<AdoptKernels> {
  void getDependentDialects(DialectRegistry &registry) const override {
    Base::getDependentDialects(registry);
    registry.insert<gpu::GPUDialect, ub::UBDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto function : module.getOps<func::FuncOp>()) {
      placeBuffers(function);
      if (function->hasAttr(exportAttrName))
        function.walk(retainRepeatedResults);
    }

    auto builder =
        ImplicitLocOpBuilder::atBlockEnd(module.getLoc(), module.getBody());
    module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                    builder.getUnitAttr());
    SymbolTable symbols(module);
    SymbolTable kernels(gpu::GPUModuleOp::create(builder, deviceModuleName));
    SmallVector<gpu::LaunchFuncOp> launches;
    module.walk([&](gpu::LaunchFuncOp op) { launches.push_back(op); });
    for (auto [number, launch] : llvm::enumerate(launches)) {
      auto own = symbols.lookup<gpu::GPUModuleOp>(launch.getKernelModuleName());
      auto kernel = own.lookupSymbol<gpu::GPUFuncOp>(launch.getKernelName());
      kernel->remove();
      kernel.setName(("kernel_" + Twine(number)).str());
      launch.setKernelAttr(
          SymbolRefAttr::get(builder.getStringAttr(deviceModuleName),
                             FlatSymbolRefAttr::get(kernels.insert(kernel))));
      symbols.erase(own);
      adaptParameters(launch, kernel);
    }
  }
};
} // namespace
