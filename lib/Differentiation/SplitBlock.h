//===- SplitBlock.h - A block's derivative, in two halves -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_SPLITBLOCK_H
#define AUTODIFF_LIB_DIFFERENTIATION_SPLITBLOCK_H

#include "Stacks.h"
#include "Sweep.h"

namespace mlir::autodiff {

/// Which of its values the forward half of a block hands to the backward half.
enum class Saving : uint8_t {
  /// All that the backward half reads, so that nothing is computed twice.
  Everything,
  /// The smallest set from which the rest can be computed again.
  Least,
  /// The same, but only what fuses into its users is computed again.
  Costly,
};

struct SplitOptions {
  /// The positions of the arguments to differentiate in.
  SmallVector<unsigned> activeArguments;
  /// The captured values to differentiate in.
  SmallVector<Value> activeCaptures;
  /// The positions of the terminator's operands that get a cotangent.
  SmallVector<unsigned> seeded;
  /// The positions, among the active arguments and then the captures, of those
  /// whose cotangent continues a sum.
  SmallVector<unsigned> running;
  /// The positions, among the seeds and then the running sums, of those that
  /// have a condition.
  SmallVector<unsigned> conditionalSeeds;
  /// The positions, among the active arguments and then the captures, of those
  /// whose cotangent's condition is wanted.
  SmallVector<unsigned> conditionalArguments;
  /// What is known of the arguments' shapes. It may be empty.
  SmallVector<PartialShape> argumentShapes;

  Saving saving = Saving::Everything;
  /// How many leading arguments the backward half can have at no cost.
  unsigned numFreeArguments = 0;
  /// The positions of those that a loop around the caller would have to put on
  /// its tape, so that they are not free after all.
  SmallVector<unsigned> tapedArguments;
  /// Whether the block is the body of a loop, or of a function that one calls.
  bool repeats = false;
  /// Whether the block is part of a recursive function's forward half.
  bool hasStacks = false;
  /// If set, the block is part of this recursive function, and its halves stay
  /// together. See Recursion.h.
  func::FuncOp jointOf;
  /// Whether the cotangents come from outside, so that their shapes need a
  /// check.
  bool checksSeeds = false;
};

/// The derivative of a block, cut into a forward and a backward half that pass
/// *residuals*. Every rule of control flow is this and a place for them: more
/// results of a branch or of a function, a loop's tape, a recursion's stack.
///
/// Side effects stay in the forward half. Their results are saved if needed.
class SplitBlock {
public:
  /// Splits `block`, of an op that `parent` has met.
  static FailureOr<SplitBlock> ofRegion(Sweep &parent, Block &block,
                                        SplitOptions options);
  /// Splits the `body` of a function, working where `builder` points.
  static FailureOr<SplitBlock> ofFunction(const Request &request,
                                          ImplicitLocOpBuilder &builder,
                                          Block &body,
                                          const SplitOptions &options);

  /// The residuals, as values of a block that nothing else may use. One that
  /// is a block argument stands for the argument at that position.
  ArrayRef<Value> getResiduals() const { return residuals; }

  /// Whether the forward half pushes on the stacks of a recursive function. It
  /// must then replace the block, even if there are no residuals.
  bool pushes() const { return !pushed.empty() || usesStacks(*forward); }

  /// What is known, outside the block, of the shape of each residual.
  ArrayRef<PartialShape> getResidualShapes() const { return residualShapes; }

  struct Forward {
    /// The operands of the block's terminator.
    SmallVector<Value> results;
    SmallVector<Value> residuals;
  };
  Forward buildForward(OpBuilder &builder, ValueRange arguments) const;

  /// Takes the seeds, the running sums and the seeds' conditions. Returns the
  /// cotangents of the active arguments and of the captures, and then the
  /// arguments' conditions.
  SmallVector<Value> buildBackward(OpBuilder &builder, ValueRange saved,
                                   ValueRange cotangents) const;

  /// Builds both halves, if they have stayed together. Returns the operands of
  /// the block's terminator, and then what `buildBackward` would.
  SmallVector<Value> buildJoint(OpBuilder &builder, ValueRange arguments,
                                ValueRange cotangents) const;

private:
  SplitBlock(ImplicitLocOpBuilder &builder, Block &block);

  LogicalResult differentiate(const Request &request, ExtentAnalysis &extents,
                              Sweep *parent, const SplitOptions &options);
  LogicalResult chooseResiduals(const Request &request, Sweep *parent,
                                const SplitOptions &options);
  /// Finds the smallest set of values to save. Given that set as `least`, finds
  /// the quickest instead, if an element on the tape costs `tapeCost`.
  std::optional<DenseSet<Value>>
  findCheapestCut(Sweep *parent, const SplitOptions &options,
                  int64_t tapeCost = 1, const DenseSet<Value> *least = nullptr);
  SetVector<Value> getBackwardReads() const;
  SetVector<Value> getInputsOfRerun(Operation *op) const;

  Scratch scratch;
  Block *forward, *backward = nullptr;
  /// The forward values that a gradient may fail to reach.
  DenseSet<Value> conditionalValues;
  SmallVector<Value> residuals;
  /// What goes on the stacks instead.
  SmallVector<Value> pushed;
  SmallVector<PartialShape> residualShapes;
  /// The forward ops that the backward half repeats, in order.
  SmallVector<Operation *> recomputed;
  /// The stable reads that it repeats, each with the tensor that it reads then.
  DenseMap<Operation *, Value> stableSources;
};

/// Whether a tensor can hold values of `type`.
bool isStorable(Type type);

/// Whether `value` has elements, and a tape can hold it.
bool isTapedWhole(Value value);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_SPLITBLOCK_H
