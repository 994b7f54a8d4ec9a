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
class Val;
struct Partial;
struct Pushforward;

/// The ways in which an op may be linear.
enum class Linear : uint8_t {
  /// Each element of a result is an element of an operand, or zero. The op
  /// takes
  /// integers too.
  Moves,
  /// In all its operands at once, as a sum is.
  Jointly,
  /// In each operand while the others are fixed, as a product is.
  Separately,
};

/// A callback that records that `to` depends differentiably on `from`.
using DependFn = function_ref<void(Value from, Value to)>;

/// Makes each result and block argument of `op` depend on each operand of `op`
/// and of its blocks' terminators.
void getAllDependencies(Operation *op, DependFn depend);

} // namespace mlir::autodiff

#include "autodiff/Differentiation/Interfaces.h.inc"

#endif // AUTODIFF_DIFFERENTIATION_INTERFACES_H
