//===- Borders.h - The interior of a stencil --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_CPU_BORDERS_H
#define AUTODIFF_LIB_TARGET_CPU_BORDERS_H

#include "autodiff/Kernel/Analysis/Variation.h"
#include "autodiff/Support/Index.h"

namespace mlir::autodiff::kernel {

/// A comparison of an index that counts along a loop with an invariant.
struct BorderTest {
  static std::optional<BorderTest> match(Value condition,
                                         const Variations &variations);

  /// An unsigned comparison also tests that the index is not negative.
  bool isRange() const { return predicate == arith::CmpIPredicate::ult; }

  arith::CmpIPredicate predicate;
  Value index, bound;
};

/// The iterations of a loop, from `begin` to `end`, in which its tests for a
/// border have known outcomes. `pad`, `roll` and their gradients make such
/// tests.
struct Interior {
  Index begin, end;
  DenseMap<Value, bool> outcomes;
};

/// Finds the interior of the last loop of `nest`, and builds its bounds. They
/// may lie outside the loop's range. `findInvariant` gives the value that an
/// invariant of the body has before the loop, or null if it has none yet.
Interior buildInterior(ImplicitLocOpBuilder &builder, NestOp nest,
                       const Variations &variations,
                       function_ref<Value(Value)> findInvariant);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_CPU_BORDERS_H
