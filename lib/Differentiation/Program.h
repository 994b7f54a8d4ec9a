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
  /// Whether `backward` takes all the arguments, needs no forward half, and
  /// returns the function's results before its own.
  bool isJoint = false;
};

/// Which of a function's values have tangents.
struct JvpOptions {
  SmallVector<unsigned> arguments, results;
  /// The entries of `arguments` whose tangents have a condition.
  SmallVector<unsigned> conditional;
  bool strongZero = false;
};

/// The functions of one symbol table during the reverse pass. It caches the
/// call graph and the functions that have been split.
class Program : private SymbolTable, public Calls {
public:
  explicit Program(Operation *module)
      : SymbolTable(module), Calls(static_cast<SymbolTable &>(*this)) {}

  /// Marks `function` as being differentiated by a rule, which would never end
  /// if it came to that function again.
  class Visit {
  public:
    Visit(Program &program, func::FuncOp function) : stack(program.visits) {
      stack.push_back(function);
    }
    Visit(const Visit &) = delete;
    Visit &operator=(const Visit &) = delete;
    ~Visit() { stack.pop_back(); }

    bool isRepeated() const { return llvm::count(stack, stack.back()) > 1; }

  private:
    SmallVector<func::FuncOp> &stack;
  };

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

  /// Records that the recursive `function` has no joint derivative, so that the
  /// one being built is discarded.
  void requireStacks(func::FuncOp function) { needStacks.insert(function); }

  /// The place where the forward derivative of `function` is cached.
  func::FuncOp &getJvp(func::FuncOp function, const JvpOptions &options) {
    return jvps[{function, options.arguments, options.results,
                 options.conditional, options.strongZero}];
  }

  /// Declares and defines a function that takes `inputs`. Its result types are
  /// those of the values that `buildBody` returns.
  func::FuncOp
  build(FunctionOpInterface like, StringRef suffix, TypeRange inputs,
        function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
            buildBody);

  /// Expands the requests within `op`, which is a direct child of the module,
  /// innermost first.
  LogicalResult expandWithin(Operation *op);

  /// Expands the requests in `function` and in every function that it reaches.
  /// `loc` is the location of the request that needs this.
  LogicalResult expandReached(FunctionOpInterface function, Location loc);

  /// The functions that `op` calls, differentiates or names as a rule.
  template <typename Function = func::FuncOp>
  SmallVector<Function> getReferences(Operation *op) {
    SmallVector<Function> functions;
    op->walk([&](Operation *user) {
      user->getAttrDictionary().walk([&](FlatSymbolRefAttr name) {
        if (auto function = getSymbols().lookup<Function>(name.getAttr()))
          functions.push_back(function);
      });
    });
    return functions;
  }

  /// The functions that `op` refers to, directly or not.
  SetVector<func::FuncOp> findReached(Operation *op);

private:
  using Positions = SmallVector<unsigned>;
  using SplitKey = std::tuple<Operation *, Positions, Positions, Positions,
                              Positions, Positions, bool, bool, bool>;

  SmallVector<func::FuncOp> declared, visits;
  std::map<Operation *, RaisedFunction> raised;
  std::map<SplitKey, SplitFunction> splits;
  DenseSet<Operation *> needStacks;
  std::map<std::tuple<Operation *, Positions, Positions, Positions, bool>,
           func::FuncOp>
      jvps;
  /// Maps each op whose expansion has begun to whether it has finished.
  /// Reaching an unfinished op means that a request depends on itself.
  DenseMap<Operation *, bool> finished;
  /// The functions that reach no request.
  DenseSet<Operation *> requestFree;
};

/// Erases dead code and common subexpressions within `op`.
void simplify(Operation *op);

/// Gives `derived` the discardable attributes of `original`, except for this
/// dialect's, which say how to differentiate the original.
void copyHostAttributes(Operation *original, Operation *derived);

/// Copies the argument and result attributes of `original` to the leading
/// arguments and results of `derived`.
void copySignatureAttributes(FunctionOpInterface original,
                             func::FuncOp derived);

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

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_PROGRAM_H
