//===- Transfers.cpp - Copies between host and device ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/Host/Transfers.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Index.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

void kernel::callRuntime(ImplicitLocOpBuilder &builder, StringRef name,
                         ValueRange inputs) {
  LibraryOp::create(builder, TypeRange(), name, inputs, /*sizes=*/ValueRange(),
                    /*outputs=*/ValueRange(), /*communicates=*/true);
}

Value kernel::getBytes(ImplicitLocOpBuilder &builder, Value buffer) {
  return (product(builder, getExtents(builder, buffer)) *
          getElementBytes(getElementTypeOrSelf(buffer)))
      .getValue();
}

static Value allocateLike(ImplicitLocOpBuilder &builder, Value buffer,
                          bool onDevice) {
  auto type = cast<MemRefType>(buffer.getType());
  return AllocOp::create(builder, type, getDynamicSizes(builder, buffer, type),
                         /*fill=*/Value(), onDevice);
}

void kernel::copy(ImplicitLocOpBuilder &builder, Value from, Value to,
                  bool toDevice) {
  callRuntime(builder,
              toDevice ? "autodiffRtDeviceWrite" : "autodiffRtDeviceRead",
              {from, to, getBytes(builder, to)});
}

Value kernel::transfer(ImplicitLocOpBuilder &builder, Value buffer,
                       bool toDevice) {
  Value moved = allocateLike(builder, buffer, toDevice);
  copy(builder, buffer, moved, toDevice);
  return moved;
}

void kernel::upload(ImplicitLocOpBuilder &builder, Value buffer) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(buffer.getUses()));
  Value moved = transfer(builder, buffer, /*toDevice=*/true);
  for (OpOperand *use : uses)
    if (!isa<memref::DimOp>(use->getOwner()))
      use->set(moved);
}

void kernel::wrapEntry(func::FuncOp entry) {
  auto builder =
      ImplicitLocOpBuilder::atBlockBegin(entry.getLoc(), &entry.front());
  // The uploads need the arguments' extents. Their `dim` ops may be mixed with
  // retains and releases, so move them to the start first.
  for (Operation &op : llvm::make_early_inc_range(entry.front())) {
    auto dim = dyn_cast<memref::DimOp>(op);
    if (!isa<arith::ConstantOp>(op) &&
        !(dim && isa<BlockArgument>(dim.getSource()) && dim.getConstantIndex()))
      continue;
    if (&op == &*builder.getInsertionPoint())
      builder.setInsertionPointAfter(&op);
    else
      op.moveBefore(&*builder.getInsertionPoint());
  }
  for (Value argument : entry.getArguments())
    upload(builder, argument);
  callRuntime(builder, "autodiffRtDeviceBegin");
  Operation *exit = entry.front().getTerminator();
  builder.setInsertionPoint(exit);
  callRuntime(builder, "autodiffRtDeviceEnd");
  for (OpOperand &result : exit->getOpOperands()) {
    Value moved = transfer(builder, result.get(), /*toDevice=*/false);
    ReleaseOp::create(builder, result.get());
    result.set(moved);
  }
}

void kernel::runOnHost(LibraryOp op) {
  emitRemark(op.getLoc())
      << "this runs on the host, and its operands are copied there and back ("
      << op.getCallee() << ")";
  ImplicitLocOpBuilder before(op.getLoc(), op),
      after(op.getLoc(), op->getNextNode());
  for (OpOperand &operand : op->getOpOperands()) {
    Value buffer = operand.get();
    if (!isa<MemRefType>(buffer.getType()))
      continue;
    bool isOutput = operand.getOperandNumber() >= op.getInputs().size();
    operand.set(isOutput ? allocateLike(before, buffer, /*onDevice=*/false)
                         : transfer(before, buffer, /*toDevice=*/false));
    if (isOutput)
      copy(after, operand.get(), buffer, /*toDevice=*/true);
    ReleaseOp::create(after, operand.get());
  }
}
