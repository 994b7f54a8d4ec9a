//===- Channels.cpp - Data flow through loops and branches ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Analysis/Channels.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::autodiff;

bool autodiff::hasChannels(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp, scf::WhileOp>(op);
}

SmallVector<Channel> autodiff::getChannels(Operation *op) {
  SmallVector<Channel> channels;
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    for (auto [argument, init, yielded] :
         llvm::zip(loop.getBeforeArguments(), loop->getOpOperands(),
                   loop.getYieldOp()->getOpOperands()))
      channels.push_back({{argument}, {&init, &yielded}});
    for (auto [result, argument, passed] :
         llvm::zip(loop.getResults(), loop.getAfterArguments(),
                   loop.getConditionOp().getArgsMutable()))
      channels.push_back({{result, argument}, {&passed}});
    return channels;
  }
  for (OpResult result : op->getResults()) {
    Channel &channel = channels.emplace_back();
    channel.values.push_back(result);
    for (Region &region : op->getRegions())
      channel.inputs.push_back(
          &region.front().back().getOpOperand(result.getResultNumber()));
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      channel.values.push_back(
          loop.getTiedLoopRegionIterArg(loop.getTiedLoopInit(result)));
      channel.inputs.push_back(loop.getTiedLoopInit(result));
    }
  }
  return channels;
}
