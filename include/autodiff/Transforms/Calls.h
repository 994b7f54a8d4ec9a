//===- Calls.h - Calls between functions, and inlining ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_CALLS_H
#define AUTODIFF_TRANSFORMS_CALLS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::autodiff {

/// The calls between the functions of one symbol table. It caches which
/// functions each one calls.
class Calls {
public:
  explicit Calls(SymbolTable &symbols) : symbols(symbols) {}

  func::FuncOp lookup(FlatSymbolRefAttr name) const;

  /// Whether `function` can call itself.
  bool isRecursive(func::FuncOp function);

  /// Inlines the calls in `block`, transitively. A call stays if its callee has
  /// a custom rule, is rematerialized, is recursive or does not have exactly
  /// one block, or if either is marked `no_inline`. With `evenMarked`, rules
  /// and marks do not count, which keeps values but not derivatives.
  void inlineCalls(Block &block, bool evenMarked = false);

  /// Inlines `call`, whose callee has one block, and returns the new ops.
  SmallVector<Operation *> inlineCall(func::CallOp call, bool marksCallSite);

private:
  ArrayRef<func::FuncOp> getCallees(func::FuncOp function);

  SymbolTable &symbols;
  DenseMap<Operation *, SmallVector<func::FuncOp>> callees;
  DenseMap<Operation *, bool> recursive;
};

/// Replaces each `implicit` and `custom_result` within `root` by the values
/// that it passes on. No derivative may be taken afterwards.
void eraseRuleMarkers(Operation *root);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_CALLS_H
