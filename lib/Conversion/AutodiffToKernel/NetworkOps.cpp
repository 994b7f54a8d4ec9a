//===- NetworkOps.cpp - Collectives ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "autodiff/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::autodiff::lowering {

static Value lowerAllReduce(Lowering &b, AllReduceOp op) {
  Type type = b.getResultElementType(),
       wide = type.isInteger() ? b.getI64Type() : getComputeType(type);
  Extents shape = b.getExtents(op.getX());
  DenseIntElementsAttr groups = op.getGroupsAttr();
  Value table = groups ? arith::ConstantOp::create(b, groups)
                       : b.empty({b.index(0)}, b.getI64Type());
  auto count = [&](int axis) {
    return b.index(groups ? groups.getType().getDimSize(axis) : 0);
  };
  Value sums = b.callLibrary(
      "autodiffRtAllReduce",
      {getLibraryType(b, wide), b.convert(op.getX(), wide), b.buildShape(shape),
       b.index(std::ssize(shape)), table, count(0), count(1)},
      {{shape, wide}})[0];
  sums.getDefiningOp<kernel::LibraryOp>().setCommunicates(true);
  return b.convert(sums, type);
}

static Value lowerCallback(Lowering &b, CallbackOp op) {
  Extents shape = b.getResultShape();
  return b.callLibrary(
      "autodiffRtCallback",
      {b.index(op.getSite()), op.getX(), b.getExtent(op.getX(), 0), shape[0]},
      {{shape, b.getI64Type()}})[0];
}

void addNetworkOps(LoweringTable &table) {
  table.add(lowerAllReduce);
  table.add(lowerCallback);
}

} // namespace mlir::autodiff::lowering
