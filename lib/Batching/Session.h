//===- Session.h - What the parts of batching share -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_BATCHING_SESSION_H
#define AUTODIFF_LIB_BATCHING_SESSION_H

#include "autodiff/Analysis/Extents.h"
#include "autodiff/Batching/Batcher.h"
#include "autodiff/Transforms/Calls.h"
#include "autodiff/Utils/Regions.h"
#include "llvm/ADT/MapVector.h"

#include <map>

namespace mlir::autodiff::batching {

/// Which of some values are batched.
using Flags = SmallVector<bool>;

/// How a batched function returns a result.
enum class Return : uint8_t {
  AsItIs,
  Batched,
  /// Summed over the members, as the gradient of a shared argument is.
  Summed,
};

/// A batched copy of a function. It takes the number of members first.
struct BatchedFunction {
  func::FuncOp function;
  Flags results;
};

/// The state of one `batchBlock`.
struct Session {
  explicit Session(SymbolTable &symbols) : symbols(symbols), calls(symbols) {}

  /// Forgets the blocks of `op`, which is about to be erased.
  void forget(Operation *op) {
    op->walk([&](Block *block) { carried.erase(block); });
  }

  SymbolTable &symbols;
  Calls calls;
  /// The extents of the values of one member, in the function that is being
  /// batched.
  ExtentAnalysis *extents = nullptr;
  /// The carried values that are known to be batched, by the block that takes
  /// them.
  std::map<Block *, Flags> carried;
  /// The batched functions, in the order in which they were begun. Null ones
  /// failed.
  using Key = std::tuple<Operation *, int64_t, Flags, SmallVector<Return>>;
  llvm::MapVector<Key, BatchedFunction, std::map<Key, unsigned>> functions;
  /// The ops that run in a loop, to be reported if their code is kept.
  SmallVector<std::pair<Location, OperationName>> looped;
  /// The innermost op that could not be batched at all.
  std::optional<std::pair<Location, OperationName>> obstacle;
};

/// Runs `build`. If that fails, erases what it has built.
LogicalResult attempt(Batcher &batcher, function_ref<LogicalResult()> build);

/// Batches what `rewrite` makes of a copy of `op`.
LogicalResult batchRewritten(
    Operation *op, Batcher &batcher,
    function_ref<LogicalResult(Operation *, RewriterBase &)> rewrite);

/// The operands of `op`, and the values that it captures.
SetVector<Value> getInputs(Operation *op);

/// The extents of `result`, if earlier values show them. They are then the same
/// for all members.
std::optional<Sizes> findSharedExtents(Batcher &batcher, OpResult result);

/// The values that hold `list`, whose members have `types`, as the operands of
/// a region or a function. They are batched where `flags` says so. This sets
/// the flag of any other that is batched, and then the result is to be
/// discarded.
SmallVector<Value> pack(Batcher &batcher, ArrayRef<BatchValue> list,
                        TypeRange types, Flags &flags);
SmallVector<Type> getPackedTypes(Batcher &batcher, TypeRange types,
                                 const Flags &flags);
SmallVector<BatchValue> unpack(ValueRange packed, TypeRange types,
                               const Flags &flags);

/// Builds a loop that passes `count` values to `block`, again and again until
/// `build` leaves the flags of those as it found them.
LogicalResult buildUntilStable(Batcher &batcher, Block &block, size_t count,
                               function_ref<LogicalResult(Flags &)> build);

/// Applies the rule that follows from the traits of `op`, if there is one.
LogicalResult batchByTraits(Operation *op, Batcher &batcher);
/// Batches an op on scalars, with all that it holds, as the body of a `linalg`
/// op.
LogicalResult batchScalars(Operation *op, Batcher &batcher);

/// Runs `op` for one member after another. Fails unless the shapes of its
/// results are known to be shared.
LogicalResult loopOverOp(Operation *op, Batcher &batcher);
/// The same for a whole `body`. The shapes of its results are checked at run
/// time.
SmallVector<Value> loopOverBody(Block &body, Batcher &batcher);

/// The rules of `scf` ops whose members may take different paths.
LogicalResult batchDivergentBranch(Operation *op, Batcher &batcher);
LogicalResult batchDivergentLoop(scf::WhileOp op, Batcher &batcher);
LogicalResult batchDivergentLoop(scf::ForOp op, Batcher &batcher);

/// Fails the call unless `mask` holds for all members.
void assertAll(Val mask, StringRef message);

/// `x`, in `i64` if it holds indices, which the `autodiff` dialect does not
/// take.
Val toIntegers(Val x);
/// The inverse of `toIntegers`, for a tensor that should hold the elements of
/// `like`.
Val fromIntegers(Val x, Type like);

void attachCallRules(MLIRContext &context);
void attachControlRules(MLIRContext &context);
void attachCustomResultRule(MLIRContext &context);
void attachDenseRules(MLIRContext &context);
void attachAggregateRules(MLIRContext &context);
void attachTensorRules(MLIRContext &context);

} // namespace mlir::autodiff::batching

#endif // AUTODIFF_LIB_BATCHING_SESSION_H
