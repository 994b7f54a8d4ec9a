//===- Library.h - Calls of libm and libmvec --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_KERNEL_MATH_LIBRARY_H
#define AUTODIFF_LIB_KERNEL_MATH_LIBRARY_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::autodiff::approx {

/// Calls C's mathematical functions, and declares them in a module.
class Library {
public:
  /// `vectorBits` is the widest of x86-64's vectors that libmvec may be given,
  /// or 0 to use libm alone.
  Library(Operation *module, unsigned vectorBits, StringRef prefix)
      : symbols(module), vectorBits(vectorBits), prefix(prefix) {}

  /// Applies the function that C calls `name` in double precision to operands
  /// of one type: `f32`, `f64`, or a vector of them.
  Value call(ImplicitLocOpBuilder &builder, StringRef name,
             ValueRange operands);

  /// Whether a name was taken by something else, which has been reported.
  bool hasFailed() const { return isFailure; }

private:
  Value callSymbol(ImplicitLocOpBuilder &builder, StringRef symbol,
                   ValueRange operands);
  LogicalResult declare(ImplicitLocOpBuilder &builder, StringRef symbol,
                        FunctionType type);

  SymbolTable symbols;
  unsigned vectorBits;
  StringRef prefix;
  bool isFailure = false;
};

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_KERNEL_MATH_LIBRARY_H
