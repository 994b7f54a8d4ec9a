//===- Regions.h - Building loops, branches and functions -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_UTILS_REGIONS_H
#define AUTODIFF_UTILS_REGIONS_H

#include "autodiff/Support/Index.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::autodiff {

/// A temporary op that holds blocks while they are transformed. The blocks
/// may use any value that is in scope at the op.
class Scratch {
public:
  explicit Scratch(ImplicitLocOpBuilder &builder);

  Operation *getOp() const { return *holder; }
  Block *addBlock(TypeRange argumentTypes);

private:
  OwningOpRef<Operation *> holder;
};

/// The ops of `block` but its terminator.
SmallVector<Operation *> getBodyOps(Block &block);

/// Converts between the induction variable of an `scf.for` and its *trip*, the
/// number of the iteration counted from 0.
class Trips {
public:
  /// Builds the trip count at the insertion point of `builder`.
  Trips(ImplicitLocOpBuilder &builder, scf::ForOp loop);

  Index getCount() const { return count; }
  Index getTrip(Value inductionVar) const;
  Value getInductionVar(Index trip) const;

private:
  Index toIndex(Value bound) const;

  ImplicitLocOpBuilder &builder;
  Type type;
  bool isUnsigned;
  Index first, step, count;
};

/// Builds a loop from `begin` to `end` that carries `inits`.
SmallVector<Value>
buildLoop(ImplicitLocOpBuilder &builder, Index begin, Index end,
          ValueRange inits,
          function_ref<SmallVector<Value>(Index, ValueRange)> buildBody);

/// Builds an `scf.while`. `buildBefore` returns the condition, then the values
/// to pass on.
SmallVector<Value>
buildWhile(ImplicitLocOpBuilder &builder, ValueRange inits,
           function_ref<SmallVector<Value>(ValueRange)> buildBefore,
           function_ref<SmallVector<Value>(ValueRange)> buildAfter);

/// Builds an `scf.if` with results of `types`, to which the values of either
/// side are cast.
SmallVector<Value> buildIf(ImplicitLocOpBuilder &builder, Value condition,
                           TypeRange types,
                           function_ref<SmallVector<Value>()> buildThen,
                           function_ref<SmallVector<Value>()> buildElse);

/// `castTo` for each of `values`.
SmallVector<Value> castAll(ImplicitLocOpBuilder &builder, ValueRange values,
                           TypeRange types);

/// Calls `function`, with `arguments` cast to its types.
SmallVector<Value> buildCall(ImplicitLocOpBuilder &builder,
                             func::FuncOp function, ValueRange arguments);

/// Gives the declaration `function` a body, which returns the values that
/// `buildBody` returns.
void define(func::FuncOp function,
            function_ref<SmallVector<Value>(ImplicitLocOpBuilder &, ValueRange)>
                buildBody);

} // namespace mlir::autodiff

#endif // AUTODIFF_UTILS_REGIONS_H
