//===- Program.h - Functions and their derivatives --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H
#define AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H

#include "SplitBlock.h"
#include "autodiff/Raising/Raising.h"
#include "autodiff/Transforms/Calls.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace mlir::autodiff {

/// A function's derivative as two functions.
struct SplitFunction {
  /// Takes the function's arguments, and returns its results and then the
  /// residuals. It is the original function if there are no residuals to
  /// return.
  func::FuncOp forward;
  /// Takes the arguments at `passedArguments`, the residuals, and then the
  /// cotangents that `SplitBlock::buildBackward` takes. Returns the results of
  /// `buildBackward`.
  func::FuncOp backward;
  SmallVector<unsigned> passedArguments;
};

/// The functions of one symbol table during the reverse pass. It caches the
/// call graph and the functions that have been split.
class Program : private SymbolTable, public Calls {
public:
  explicit Program(Operation *module)
      : SymbolTable(module), Calls(static_cast<SymbolTable &>(*this)) {}

  using Calls::lookup;

  SymbolTable &getSymbols() { return *this; }

  /// Declares a private function directly after `like`. Its name is that of
  /// `like` plus `suffix`, plus a number if that name is taken. It inherits the
  /// attributes that `copyHostAttributes` copies.
  func::FuncOp declare(FunctionOpInterface like, StringRef suffix,
                       TypeRange inputs, TypeRange results);

  /// The same for a function that derives from no other.
  func::FuncOp declare(Location loc, const Twine &name, FunctionType type,
                       Block::iterator before = {});
  /// The functions that `declare` has made.
  ArrayRef<func::FuncOp> getDeclared() const { return declared; }

  /// The function to differentiate for `callee`: itself, or a raised copy. It
  /// is null for the declaration of another dialect's function.
  const RaisedFunction &getRaised(FunctionOpInterface callee);

  /// The forward and backward halves of `function` for `options`. They are
  /// built on first use and cached.
  FailureOr<SplitFunction>
  getSplit(const Request &request, func::FuncOp function, SplitOptions options);

private:
  using Positions = SmallVector<unsigned>;
  using SplitKey = std::tuple<Operation *, Positions, Positions, Positions,
                              Positions, Positions, bool, bool, bool>;

  SmallVector<func::FuncOp> declared;
  std::map<Operation *, RaisedFunction> raised;
  std::map<SplitKey, SplitFunction> splits;
};

/// Gives `derived` the discardable attributes of `original`, except for this
/// dialect's, which say how to differentiate the original.
void copyHostAttributes(Operation *original, Operation *derived);

/// Copies the argument and result attributes of `original` to the leading
/// arguments and results of `derived`.
void copySignatureAttributes(FunctionOpInterface original,
                             func::FuncOp derived);

/// Gives the declaration `function` a body, which returns the values that
/// `buildBody` returns.
void define(func::FuncOp function,
            function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
                buildBody);

/// The types that the backward half of `function` takes after its residuals,
/// and those that it returns.
FunctionType getCotangentTypes(func::FuncOp function,
                               const SplitOptions &options);

/// Builds the halves of `function` by differentiating `body`, which computes
/// the same results. With `passesArguments`, the caller passes the backward
/// half the arguments that it needs. Otherwise those arguments are residuals,
/// and a separate forward half is always built.
FailureOr<SplitFunction> splitFunction(const Request &request,
                                       func::FuncOp function, Block &body,
                                       const SplitOptions &options,
                                       bool passesArguments);

/// Moves each loop of `block` that is nested very deep into a new function.
void outlineDeepLoops(Program &program, Block &block);

/// Checks the signature of the rule that `function` names, if it names one.
LogicalResult verifyCustomRule(Program &program, func::FuncOp function);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H
