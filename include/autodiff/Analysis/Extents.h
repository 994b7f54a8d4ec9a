//===- Extents.h - Which run-time extents are equal -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_EXTENTS_H
#define AUTODIFF_ANALYSIS_EXTENTS_H

#include "autodiff/Support/ExtentSolver.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/IntEqClasses.h"

namespace mlir::autodiff {

/// A scalar's shape is empty.
using Shape = SmallVector<Extent, 4>;

/// A shape in which `nullopt` marks an extent that is not known to equal any
/// other.
using PartialShape = SmallVector<std::optional<Extent>, 4>;

/// Gives each tensor a symbolic shape, in order to prove extents equal.
class ExtentAnalysis {
public:
  /// On destruction, discards the shapes and equalities recorded since
  /// construction. What holds in a region need not hold outside it.
  class Scope {
  public:
    explicit Scope(ExtentAnalysis &analysis);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    ExtentAnalysis &analysis;
    ExtentSolver::Scope facts;
    size_t numValues, numFloors;
  };

  /// Infers the shapes of the results of `op`. Visiting ops in program order
  /// keeps `get` from recursing.
  void visit(Operation *op);

  Shape get(Value value);

  /// Records the shape of `value`, unless it already has one. The static
  /// extents of its type take precedence over `shape`.
  void set(Value value, ArrayRef<Extent> shape);
  void setPartly(Value value, ArrayRef<std::optional<Extent>> shape);

  /// Records that the program is in error unless two shapes are equal.
  void assumeEqual(ArrayRef<Extent> a, ArrayRef<Extent> b);

  /// The broadcast of `shapes`. The leading axes of `result` must have that
  /// shape, since they become the source of any new symbol.
  Shape join(ArrayRef<Shape> shapes, Value result);

  /// Records that `result` has the shape to which `operands` broadcast.
  void setBroadcast(Value result, ValueRange operands);

  /// The extent that `index` equals, if it is a constant, a `tensor.dim`, or a
  /// known shift of one that takes at most `depth` ops.
  std::optional<Extent> getHeld(OpFoldResult index, unsigned depth = 4);

  bool areEqual(Extent a, Extent b) const;
  bool areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) const;

  /// Records that the dynamic `extent` is at least `least`. The extents that
  /// differ from it by a constant, as those of a stencil's slices do, then get
  /// symbols too. They are its *shifts*.
  void assumeAtLeast(Extent extent, int64_t least);
  /// A symbol, and what it adds to another.
  using Shift = std::pair<Extent, int64_t>;
  /// The shifts of `extent` so far, beginning with itself, if it has a floor.
  SmallVector<Shift> getShifts(Extent extent) const;
  /// `a - b`, if both are shifts of one extent.
  std::optional<int64_t> getDifference(Extent a, Extent b) const;

  /// Records for `ours` what `other` knows of how `theirs` relate.
  void assumeAsIn(const ExtentAnalysis &other, ArrayRef<Extent> theirs,
                  ArrayRef<Extent> ours);

  /// Records that two extents may differ but are equal in most calls, which
  /// makes them candidates for `ad-version-entries`. `join` does this for the
  /// extents that it broadcasts together.
  void noteMeeting(Extent a, Extent b);
  /// The representative of the union-find class of the dynamic `extent`.
  /// Extents share a class if `noteMeeting` has connected them.
  unsigned getParty(Extent extent) const;

  /// The earliest known value, and its axis, that has the dynamic `extent`.
  /// For a shift, that axis is shorter by `getSourceOffset`.
  std::pair<Value, unsigned> getSource(Extent extent) const;
  int64_t getSourceOffset(Extent extent) const;

  /// The shape of `value`, without the extents that are defined by or inside
  /// `op`.
  PartialShape getKnownBefore(Value value, Operation *op);

  /// `extent` as an index.
  OpFoldResult build(ImplicitLocOpBuilder &builder, Extent extent) const;

  /// Finds the loop-invariant extents of the loop-carried `arguments`, which
  /// start as `inits`. `visitTrip` visits the body once, and returns the values
  /// that it yields to the next iteration.
  SmallVector<PartialShape>
  findInvariantShapes(ValueRange inits, ValueRange arguments,
                      function_ref<ValueRange()> visitTrip);

private:
  class SymbolicInference;

  Extent join(Extent a, Extent b, ExtentSolver::Source source);

  /// An extent with a lower bound, which is the first of its `shifts`.
  struct Floor {
    int64_t least;
    ExtentSolver::Source source;
    SmallVector<Shift> shifts;
  };
  /// The position of the floor of which `extent` is a shift, and its offset.
  std::optional<std::pair<size_t, int64_t>> findFloor(Extent extent) const;
  int64_t getLeast(Extent extent) const;
  /// `extent + offset`, if that has a floor and is known not to be negative.
  std::optional<Extent> shift(Extent extent, int64_t offset);
  void visitExpectation(Operation *op);

  ExtentSolver solver;
  SmallVector<Floor> floors;
  /// What the symbol of each shift adds to its source.
  DenseMap<unsigned, int64_t> sourceOffsets;
  DenseMap<Value, Shape> shapes;
  /// The keys of `shapes` in order, for `Scope` to undo.
  SmallVector<Value> values;
  /// The classes of `noteMeeting`. They grow as needed.
  mutable llvm::IntEqClasses meetings;
  /// The axes of loop-carried arguments that have been seen to change since the
  /// outermost `findInvariantShapes` began, and the number of such calls in
  /// progress.
  DenseSet<std::pair<Value, unsigned>> changingAxes;
  unsigned numOpenLoops = 0;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_EXTENTS_H
