//===- DeepLoops.cpp - Outlining of deeply nested loops -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The reverse of a loop runs the loops inside it again, so the gradient of a
// nest has a size that is quadratic in its depth. A call is cheap to repeat, so
// a nest that is cut into functions of bounded depth has a gradient of linear
// size.
//
//===----------------------------------------------------------------------===//

#include "Program.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::autodiff;

static constexpr unsigned kMostNestedLoops = 8;

static void outline(Program &program, Operation *loop) {
  SetVector<Value> inputs(loop->operand_begin(), loop->operand_end());
  getUsedValuesDefinedAbove(loop->getRegions(), inputs);
  SmallVector<Operation *> constants;
  inputs.remove_if([&](Value input) {
    Operation *op = input.getDefiningOp();
    return op && op->hasTrait<OpTrait::ConstantLike>() &&
           constants.emplace_back(op);
  });
  ValueRange operands = inputs.getArrayRef();
  func::FuncOp function =
      program.declare(loop->getLoc(), "deep_loop",
                      FunctionType::get(loop->getContext(), operands.getTypes(),
                                        loop->getResultTypes()));
  function.setNoInline(true);
  define(function, [&](OpBuilder &builder, ValueRange arguments) {
    IRMapping mapping;
    mapping.map(operands, arguments);
    for (Operation *constant : constants)
      builder.clone(*constant, mapping);
    return SmallVector<Value>(builder.clone(*loop, mapping)->getResults());
  });
  ImplicitLocOpBuilder builder(loop->getLoc(), loop);
  loop->replaceAllUsesWith(func::CallOp::create(builder, function, operands));
  loop->erase();
}

/// `depth` is the number of loops around `block`.
static void outlineBelow(Program &program, Block &block, unsigned depth) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    bool isLoop = isa<scf::ForOp, scf::WhileOp>(op);
    if (isLoop && depth == kMostNestedLoops && op.getNumResults() != 0) {
      outline(program, &op);
    } else if (isa_and_present<scf::SCFDialect>(op.getDialect())) {
      for (Region &region : op.getRegions())
        for (Block &inner : region)
          outlineBelow(program, inner, depth + isLoop);
    }
  }
}

void autodiff::outlineDeepLoops(Program &program, Block &block) {
  outlineBelow(program, block, /*depth=*/0);
}
