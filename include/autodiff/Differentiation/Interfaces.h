//===- Interfaces.h - What an op tells the reverse pass ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_DIFFERENTIATION_INTERFACES_H
#define AUTODIFF_DIFFERENTIATION_INTERFACES_H

#include "autodiff/Analysis/Interfaces.h"
#include "autodiff/Transforms/Interfaces.h"

namespace mlir::autodiff {

class Pullback;

/// A callback that records that `to` depends differentiably on `from`.
using DependFn = function_ref<void(Value from, Value to)>;

/// Makes each result and block argument of `op` depend on each operand of `op`
/// and of its blocks' terminators.
void getAllDependencies(Operation *op, DependFn depend);

} // namespace mlir::autodiff

#include "autodiff/Differentiation/Interfaces.h.inc"

#endif // AUTODIFF_DIFFERENTIATION_INTERFACES_H
