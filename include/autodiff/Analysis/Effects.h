//===- Effects.h - Side effects, through calls ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_EFFECTS_H
#define AUTODIFF_ANALYSIS_EFFECTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::autodiff {

/// Marks an op that pushes or pops residuals on the stacks of the recursive
/// function that is being split. Until the stacks are threaded through it as
/// operands, such an op counts as having a side effect.
inline constexpr StringLiteral kPushesAttrName = "autodiff.pushes";

/// Answers questions about side effects, and looks into callees to do so. It
/// caches the answers, so it must not outlive a change to a function.
class Effects {
public:
  /// Whether `op` has an effect, apart from those of the ops nested in it.
  bool hasOwnEffect(Operation *op);

  /// Whether the results of `op` can be computed again without an effect.
  bool isReplayable(Operation *op);

  /// Whether a call of `function` may have an effect. An assertion is one.
  bool hasEffect(func::FuncOp function) {
    return summarize(function) != Kind::None;
  }

  /// Erases the ops with effects that are nested in `op`, which is a copy of a
  /// replayable op.
  void strip(Operation *op);

  /// Erases the ops with effects among and within `ops`, together with their
  /// transitive users, and returns null. If a terminator or an op after `ops`
  /// needs the result of an effect, it changes nothing and returns that effect.
  Operation *strip(llvm::iterator_range<Block::iterator> ops);

  /// The function that `call` calls.
  func::FuncOp getCallee(func::CallOp call);

private:
  /// Assertions are a kind of their own, since one that has held can safely be
  /// run again.
  enum class Kind : uint8_t { None, Assertion, Other };

  Kind classify(Operation *op);
  Kind summarize(func::FuncOp function);
  Operation *collect(llvm::iterator_range<Block::iterator> ops,
                     SetVector<Operation *> &dropped);

  DenseMap<Attribute, func::FuncOp> callees;
  DenseMap<Operation *, Kind> summaries;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_EFFECTS_H
