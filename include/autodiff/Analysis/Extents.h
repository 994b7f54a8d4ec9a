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
  /// As a shaped type has it.
  int64_t getSize() const { return isStatic() ? code : ShapedType::kDynamic; }

private:
  friend class ExtentAnalysis;
  int64_t code;
};

/// A scalar's shape is empty.
using Shape = SmallVector<Extent, 4>;

/// A shape in which a `nullopt` is an extent that equals no other.
using PartialShape = SmallVector<std::optional<Extent>, 4>;

/// Gives each tensor a symbolic shape, in order to prove extents equal.
///
/// A `?` may be 1 at run time, so a broadcast's extent is neither operand's: it
/// is the *set* of unknown extents that were joined to make it. `x * sin(x)`
/// joins {x} with {x}, and so has the shape of `x`.
class ExtentAnalysis {
public:
  /// Forgets, when it ends, all that was learnt since it began. What holds in
  /// a region need not hold outside it.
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

  /// Learns the shapes of the results of `op`. Visiting in program order keeps
  /// `get` from recursing.
  void visit(Operation *op);

  Shape get(Value value);

  /// Records the shape of a value that has none yet. Its type's static extents
  /// prevail.
  void set(Value value, ArrayRef<Extent> shape);
  void setPartly(Value value, ArrayRef<std::optional<Extent>> shape);

  /// Records that the program is in error unless two shapes are equal.
  void assumeEqual(ArrayRef<Extent> a, ArrayRef<Extent> b);

  /// The broadcast of `shapes`, which the leading axes of `result` have.
  Shape join(ArrayRef<Shape> shapes, Value result);

  /// Records that `result` has the shape to which `operands` broadcast.
  void setBroadcast(Value result, ValueRange operands);

  /// The extent that an index holds, if it is a constant or a `dim`.
  std::optional<Extent> getHeld(OpFoldResult index);

  bool areEqual(Extent a, Extent b) const;
  bool areEqual(ArrayRef<Extent> a, ArrayRef<Extent> b) const;

  /// Records that two extents may differ, but in most calls will not.
  /// Broadcasts do so themselves.
  void noteMeeting(Extent a, Extent b);
  /// A number that is the same for dynamic extents that have met.
  unsigned getParty(Extent extent) const;

  /// A value and an axis that have the dynamic `extent`: the earliest known.
  std::pair<Value, unsigned> getSource(Extent extent) const;

  /// The extents of `value` that are known before `op` starts.
  PartialShape getKnownBefore(Value value, Operation *op);

  /// `extent` as an index.
  OpFoldResult build(ImplicitLocOpBuilder &builder, Extent extent) const;

  /// The extents that every trip of a loop gives back. The loop starts from
  /// `inits`, and `visitTrip` returns what a trip makes of `arguments`.
  SmallVector<PartialShape>
  findInvariantShapes(ValueRange inits, ValueRange arguments,
                      function_ref<ValueRange()> visitTrip);

private:
  struct Symbol {
    Value value;
    unsigned axis;
    /// An earlier symbol that is known to be equal, or this one.
    unsigned parent;
    /// The symbols whose broadcast this is: itself, if it is no broadcast.
    SmallVector<unsigned, 2> atoms;
  };

  Extent makeSymbol(Value value, unsigned axis, ArrayRef<unsigned> atoms = {});
  unsigned find(Extent extent) const;
  SmallVector<unsigned> getAtoms(Extent extent) const;
  Extent join(Extent a, Extent b, Value result, unsigned axis);

  SmallVector<Symbol, 0> symbols;
  DenseMap<Value, Shape> shapes;
  llvm::IntEqClasses parties;
  /// What a `Scope` undoes: the keys of `shapes`, and symbols given a parent.
  SmallVector<Value> values;
  SmallVector<unsigned> merges;
  /// The axes of loops' arguments that have been seen to change since the
  /// outermost `findInvariantShapes` began, and how many of those are running.
  DenseSet<std::pair<Value, unsigned>> changingAxes;
  unsigned numOpenLoops = 0;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_ANALYSIS_EXTENTS_H
