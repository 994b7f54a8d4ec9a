//===- Transfers.cpp - Copies between host and device ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Target/Host/Transfers.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Support/Index.h"
#include "mlir/Support/DebugStringHelper.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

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

/// The bytes of the constant in `buffer`, if it is a view of one that has them.
static std::optional<ArrayRef<char>> getContents(Value buffer) {
  if (auto view = buffer.getDefiningOp<ViewOp>())
    buffer = view.getSource();
  auto use = buffer.getDefiningOp<memref::GetGlobalOp>();
  auto global = use ? SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
                          use, use.getNameAttr())
                    : nullptr;
  ElementsAttr value = global ? global.getConstantInitValue() : nullptr;
  if (auto dense = dyn_cast_if_present<DenseIntOrFPElementsAttr>(value))
    return dense.getRawData();
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value))
    return resource.getData();
  return std::nullopt;
}

void kernel::upload(ImplicitLocOpBuilder &builder, Value buffer) {
  auto uses = llvm::to_vector(llvm::make_pointer_range(buffer.getUses()));
  Value moved;
  if (std::optional<ArrayRef<char>> contents = getContents(buffer);
      contents && !contents->empty()) {
    // The same bytes mean another constant under another type.
    llvm::XXH128_hash_t data = llvm::xxh3_128bits(llvm::arrayRefFromStringRef(
        StringRef(contents->data(), contents->size())));
    uint64_t type = llvm::xxh3_64bits(debugString(buffer.getType()));
    moved = ResidentOp::create(
        builder, buffer,
        ArrayRef{int64_t(data.low64 ^ type), int64_t(data.high64)});
  } else {
    moved = transfer(builder, buffer, /*toDevice=*/true);
  }
  for (OpOperand *use : uses)
    if (!isa<memref::DimOp>(use->getOwner()))
      use->set(moved);
}

void kernel::runOnHost(LibraryOp op) {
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
