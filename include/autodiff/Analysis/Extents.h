//===- Extents.h - Which run-time extents are equal -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_ANALYSIS_EXTENTS_H
#define AUTODIFF_ANALYSIS_EXTENTS_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/IntEqClasses.h"

namespace mlir::autodiff {

/// The extent of one axis: a number, or a symbol of an `ExtentAnalysis`.
class Extent {
public:
  Extent(int64_t size = 1) : code(size) {}

  bool isStatic() const { return code >= 0; }
  bool isOne() const { return code == 1; }
  /// The size as a `ShapedType` stores it, which is `kDynamic` for a symbol.
  int64_t getSize() const { return isStatic() ? code : ShapedType::kDynamic; }

private:
  friend class ExtentAnalysis;
  int64_t code;
};

/// A scalar's shape is empty.
using Shape = SmallVector<Extent, 4>;

/// A shape in which `nullopt` marks an extent that is not known to equal any
/// other.
using PartialShape = SmallVector<std::optional<Extent>, 4>;

/// Gives each tensor a symbolic shape, in order to prove extents equal.
///
/// A dynamic extent may be 1 at run time, so the result of a broadcast need not
/// have the extent of either operand. Its extent is represented as the *set* of
/// unknown extents that were broadcast together. In `x * sin(x)`, the union of
/// {x} and {x} is {x}, so the product has the shape of `x`.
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
    size_t numValues, numMerges;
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

  /// The extent that `index` equals, if it is a constant or a `tensor.dim`.
  std::optional<Extent> getHeld(OpFoldResult index);

  bool areEqual(Extent a, Extent b) const;
  bool areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) const;

  /// Records that two extents may differ but are equal in most calls, which
  /// makes them candidates for `ad-version-entries`. `join` does this for the
  /// extents that it broadcasts together.
  void noteMeeting(Extent a, Extent b);
  /// The representative of the union-find class of the dynamic `extent`.
  /// Extents share a class if `noteMeeting` has connected them.
  unsigned getParty(Extent extent) const;

  /// The earliest known value, and its axis, that has the dynamic `extent`.
  std::pair<Value, unsigned> getSource(Extent extent) const;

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
  struct Symbol {
    Value value;
    unsigned axis;
    /// The union-find parent: an earlier symbol that is known to be equal, or
    /// this symbol itself.
    unsigned parent;
    /// The symbols that were broadcast together to give this one. A symbol that
    /// is not a broadcast lists only itself.
    SmallVector<unsigned, 2> atoms;
  };

  Extent makeSymbol(Value value, unsigned axis, ArrayRef<unsigned> atoms = {});
  unsigned find(Extent extent) const;
  SmallVector<unsigned> getAtoms(Extent extent) const;
  Extent join(Extent a, Extent b, Value result, unsigned axis);

  SmallVector<Symbol, 0> symbols;
  DenseMap<Value, Shape> shapes;
  llvm::IntEqClasses parties;
  /// The undo log of `Scope`: the keys added to `shapes`, and the symbols that
  /// were given a parent.
  SmallVector<Value> values;
  SmallVector<unsigned> merges;
  /// The axes of loop-carried arguments that have been seen to change since the
  /// outermost `findInvariantShapes` began, and the number of such calls in
  /// progress.
  DenseSet<std::pair<Value, unsigned>> changingAxes;
  unsigned numOpenLoops = 0;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_EXTENTS_H
