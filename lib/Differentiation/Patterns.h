//===- Patterns.h - Finding the pattern of a Jacobian -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PATTERNS_H
#define AUTODIFF_LIB_DIFFERENTIATION_PATTERNS_H

#include "Program.h"

namespace mlir::autodiff {

/// A function that computes the sparsity pattern of a Jacobian.
struct PatternFunction {
  /// Builds a vector that holds all of `arguments` that a structural pattern
  /// can depend on: their extents, and the integers and sparsity patterns that
  /// it reads.
  Value buildKey(ImplicitLocOpBuilder &builder, ValueRange arguments) const;

  /// A number that tells this function from all others, in any module.
  int64_t hash(Program &program, StringRef salt) const;

  /// Takes the arguments of the differentiated function. Returns the set of
  /// columns of each row, as `autodiff.unite` describes them.
  func::FuncOp function;
  /// Whether the pattern is the same for all real numbers among the arguments.
  /// Otherwise it holds only for those of one call.
  bool isStructural;
};

/// Turns `product`, the expanded forward product in the argument `position`,
/// into a pattern function for the request at `loc`.
FailureOr<PatternFunction> tracePattern(Program &program, func::FuncOp product,
                                        int64_t position, Location loc);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PATTERNS_H
