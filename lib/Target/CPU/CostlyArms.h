//===- CostlyArms.h - Branches for costly selections ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_COSTLYARMS_H
#define AUTODIFF_LIB_TARGET_CPU_COSTLYARMS_H

#include "mlir/IR/Block.h"

namespace mlir::autodiff::kernel {

/// Turns each `arith.select` of `block` into an `scf.if`, if much arithmetic
/// serves only one of its arms. A vector then skips an arm that no lane takes,
/// such as the reflection of `lgamma` for negative arguments. Cheap ops that
/// only such second arms need are repeated in each.
void branchAroundCostlyArms(Block &block);

/// The arithmetic cost in `root` of the costly second arms that stand in for a
/// plain formula, as that of `autodiff.ratio` does. They seldom run.
int64_t getFallBackCost(Operation *root);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_COSTLYARMS_H
