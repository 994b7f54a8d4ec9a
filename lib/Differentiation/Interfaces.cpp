//===- Interfaces.cpp - What an op tells the reverse pass -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Differentiation/Interfaces.h"

using namespace mlir;

#include "autodiff/Differentiation/Interfaces.cpp.inc"

void autodiff::getAllDependencies(Operation *op, DependFn depend) {
  SmallVector<Value> inputs(op->getOperands()), outputs(op->getResults());
  for (Region &region : op->getRegions()) {
    for (Block &block : region) {
      llvm::append_range(outputs, block.getArguments());
      if (block.mightHaveTerminator())
        llvm::append_range(inputs, block.back().getOperands());
    }
  }
  for (Value input : inputs)
    for (Value output : outputs)
      depend(input, output);
}
