//===- Library.h - Calls of libm --------------------------------*- C++ -*-===//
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
  Library(Operation *module, StringRef prefix)
      : symbols(module), prefix(prefix) {}

  /// Calls the C function whose `double` version is named `name`. The operands
  /// all have one type: `f32`, `f64`, or a vector of either, which takes a call
  /// for each lane.
  Value call(ImplicitLocOpBuilder &builder, StringRef name,
             ValueRange operands);

  /// Whether a declaration failed because its name was taken. The error has
  /// already been reported.
  bool hasFailed() const { return isFailure; }

private:
  Value callSymbol(ImplicitLocOpBuilder &builder, StringRef symbol,
                   ValueRange operands);
  LogicalResult declare(ImplicitLocOpBuilder &builder, StringRef symbol,
                        FunctionType type);

  SymbolTable symbols;
  StringRef prefix;
  bool isFailure = false;
};

} // namespace mlir::autodiff::approx

#endif // AUTODIFF_LIB_KERNEL_MATH_LIBRARY_H
