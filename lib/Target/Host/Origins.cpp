//===- Origins.cpp - Where a value comes from -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Origins.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;

SmallVector<Value>
kernel::findOrigins(Value start, function_ref<Value(OpResult)> lookThrough) {
  SmallVector<Value> origins;
  SetVector<Value> sources;
  sources.insert(start);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value value = sources[next];
    auto result = dyn_cast<OpResult>(value);
    Operation *op =
        result ? result.getOwner() : value.getParentBlock()->getParentOp();
    if (auto loop = dyn_cast<scf::ForOp>(op);
        loop && value != loop.getInductionVar()) {
      BlockArgument carried = result ? loop.getTiedLoopRegionIterArg(result)
                                     : cast<BlockArgument>(value);
      sources.insert(loop.getTiedLoopInit(carried)->get());
      sources.insert(loop.getTiedLoopYieldedValue(carried)->get());
    } else if (isa<scf::IfOp, scf::IndexSwitchOp>(op)) {
      for (Region &arm : op->getRegions())
        sources.insert(
            arm.front().getTerminator()->getOperand(result.getResultNumber()));
    } else if (Value same =
                   result && lookThrough ? lookThrough(result) : Value()) {
      sources.insert(same);
    } else {
      origins.push_back(value);
    }
  }
  return origins;
}
