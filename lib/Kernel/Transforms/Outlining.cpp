//===- Outlining.cpp - Preparing a nest for outlining ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/Transforms/Outlining.h"

#include "autodiff/Kernel/Analysis/Nests.h"
#include "autodiff/Kernel/IR/Builders.h"
#include "autodiff/Support/Index.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::kernel;

SmallVector<NestOp> kernel::getOutermostNests(Operation *root) {
  SmallVector<NestOp> nests;
  root->walk<WalkOrder::PreOrder>([&](NestOp nest) {
    nests.push_back(nest);
    return WalkResult::skip();
  });
  return nests;
}

/// Whether `loop` and the next loop are used only to index adjacent axes, and
/// the inner one covers its whole axis.
static bool canCollapse(OpBuilder &builder, NestOp nest, unsigned loop) {
  Value outer = nest.getInductionVars()[loop];
  Value inner = nest.getInductionVars()[loop + 1];
  auto isAdjacent = [&](OpOperand &use) {
    std::optional<Access> access = Access::get(use.getOwner());
    if (!access || access->getIndices().empty())
      return false;
    OperandRange indices = access->getIndices();
    size_t axis = size_t(use.getOperandNumber()) -
                  indices.getBeginOperandIndex() - (use.get() == inner);
    return axis < indices.size() - 1 && indices[axis] == outer &&
           indices[axis + 1] == inner &&
           getExtent(builder, access->getBase(), axis + 1) ==
               nest.getExtents()[loop + 1];
  };
  return llvm::all_of(outer.getUses(), isAdjacent) &&
         llvm::all_of(inner.getUses(), isAdjacent);
}

static void collapse(ImplicitLocOpBuilder &builder, NestOp nest) {
  if (!isSimple(nest) || !nest.getOrdered().empty() || nest.getNumLoops() < 2)
    return;
  SmallVector<unsigned> collapsible;
  for (unsigned loop : llvm::seq(nest.getNumLoops() - 1))
    if (canCollapse(builder, nest, loop))
      collapsible.push_back(loop);
  for (unsigned loop : llvm::reverse(collapsible)) {
    Extents extents = nest.getExtents();
    extents[loop + 1] =
        (Index(builder, extents[loop]) * extents[loop + 1]).getFoldResult();
    setExtents(nest, extents);
    eraseLoop(nest, loop, Index(builder, 0).getValue());
  }
}

void kernel::collapseLoops(NestOp root) {
  root.walk([&](NestOp nest) {
    auto isOutside = [&](Value v) { return isDefinedOutside(root, v); };
    ImplicitLocOpBuilder builder(
        nest.getLoc(),
        llvm::all_of(nest.getDynamicExtents(), isOutside) ? root : nest);
    collapse(builder, nest);
  });
}

void kernel::flattenAccesses(Operation *root) {
  DenseMap<Value, Value> views;
  for (Access access : getAccesses(root)) {
    Value buffer = access.getBase();
    auto type = dyn_cast<MemRefType>(buffer.getType());
    if (!type || type.getRank() == 1 || !type.getLayout().isIdentity() ||
        type.getMemorySpace())
      continue;
    ImplicitLocOpBuilder builder(access.getOp()->getLoc(), root);
    Extents shape = getExtents(builder, buffer);
    Value &view = views[buffer];
    if (!view) {
      if (!isDefinedOutside(root, buffer)) {
        builder.setInsertionPointAfterValue(buffer);
        while (
            isa<arith::ConstantOp, memref::DimOp>(*builder.getInsertionPoint()))
          builder.setInsertionPointAfter(&*builder.getInsertionPoint());
      }
      view = buildView(builder, buffer.getLoc(), buffer,
                       product(builder, shape).getFoldResult());
    }
    builder.setInsertionPoint(access.getOp());
    access.redirect(view,
                    linearize(builder, access.getIndices(), shape).getValue());
  }
}

SmallVector<Value> kernel::isolate(Region &region) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(region, used);
  SmallVector<Value> captures;
  IRMapping mapping;
  OpBuilder builder(region);
  for (Value value : used) {
    if (matchPattern(value, m_Constant())) {
      builder.clone(*value.getDefiningOp(), mapping);
      continue;
    }
    mapping.map(value, region.addArgument(value.getType(), value.getLoc()));
    captures.push_back(value);
  }
  region.walk([&](Operation *op) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(mapping.lookupOrDefault(operand.get()));
  });
  return captures;
}

void kernel::replaceAssertions(Operation *root) {
  root->walk([](cf::AssertOp op) {
    OpBuilder builder(op);
    CheckOp::create(builder, op.getLoc(), op.getArg(), op.getMsg(),
                    ValueRange());
    op.erase();
  });
}
