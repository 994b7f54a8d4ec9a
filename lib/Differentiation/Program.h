//===- Program.h - Functions and their derivatives --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H
#define AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H

#include "SplitBlock.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace mlir::autodiff {

/// A function's derivative as two functions.
struct SplitFunction {
  /// Takes the arguments, and returns the results and then residuals. It is
  /// the function itself if there are none.
  func::FuncOp forward;
  /// Takes the arguments at `passedArguments`, the residuals, and then what
  /// `SplitBlock::buildBackward` does. Returns what that does.
  func::FuncOp backward;
  SmallVector<unsigned> passedArguments;
};

/// The functions of one symbol table while the pass runs on it.
class Program {
public:
  explicit Program(Operation *module) : symbols(module) {}

  SymbolTable &getSymbols() { return symbols; }
  func::FuncOp lookup(FlatSymbolRefAttr name) const;

  /// Declares a private function after `like`, named after it with `suffix`,
  /// and with a number too if that name is taken. It has the attributes that
  /// the host gave `like`.
  func::FuncOp declare(func::FuncOp like, StringRef suffix, TypeRange inputs,
                       TypeRange results);

  /// The functions that `declare` has made.
  ArrayRef<func::FuncOp> getDeclared() const { return declared; }

  /// Whether `function` can call itself.
  bool isRecursive(func::FuncOp function);

  /// Inlines every call that has no reason to stay one.
  void inlineCalls(Block &block);

  /// Inlines `call`, whose callee has one block, and returns the new ops.
  SmallVector<Operation *> inlineCall(func::CallOp call, bool marksCallSite);

  /// The halves of `function` for `options`, built once.
  FailureOr<SplitFunction>
  getSplit(const Request &request, func::FuncOp function, SplitOptions options);

private:
  ArrayRef<func::FuncOp> getCallees(func::FuncOp function);

  using Positions = SmallVector<unsigned>;
  using SplitKey = std::tuple<Operation *, Positions, Positions, Positions,
                              Positions, Positions, bool, bool, bool>;

  SymbolTable symbols;
  SmallVector<func::FuncOp> declared;
  DenseMap<Operation *, SmallVector<func::FuncOp>> callees;
  DenseMap<Operation *, bool> recursive;
  std::map<SplitKey, SplitFunction> splits;
};

/// Gives `derived` the discardable attributes of `original`, except for this
/// dialect's, which say how to differentiate the original.
void copyHostAttributes(Operation *original, Operation *derived);

/// Gives `derived` the attributes of the arguments and results of `original`,
/// with which its own begin.
void copySignatureAttributes(func::FuncOp original, func::FuncOp derived);

/// Gives `function`, a declaration, a body that returns what `buildBody` does.
void define(func::FuncOp function,
            function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
                buildBody);

/// The types that the backward half of `function` takes after its residuals,
/// and those that it returns.
FunctionType getCotangentTypes(func::FuncOp function,
                               const SplitOptions &options);

/// Builds the halves of `function` from the `body` that stands for it. With
/// `passesArguments`, a caller hands the backward half the arguments that it
/// needs; otherwise they are residuals, and there always is a forward half.
FailureOr<SplitFunction> splitFunction(const Request &request,
                                       func::FuncOp function, Block &body,
                                       const SplitOptions &options,
                                       bool passesArguments);

/// Checks the signature of the rule that `function` names, if it names one.
LogicalResult verifyCustomRule(Program &program, func::FuncOp function);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H
