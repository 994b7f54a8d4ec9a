//===- ExtentSolver.h - Facts about dynamic extents -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_EXTENTSOLVER_H
#define AUTODIFF_SUPPORT_EXTENTSOLVER_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"
#include "llvm/ADT/SetVector.h"

#include <optional>

namespace mlir::autodiff {

/// The extent of one axis: a number, or a symbol of an `ExtentSolver`.
class Extent {
public:
  Extent(int64_t size = 1) : code(size) {}

  bool isStatic() const { return code >= 0; }
  bool isOne() const { return code == 1; }
  /// The size as a `ShapedType` stores it, which is `kDynamic` for a symbol.
  int64_t getSize() const { return isStatic() ? code : ShapedType::kDynamic; }
  /// Symbols are numbered from 0, in the order of their creation.
  unsigned getSymbol() const { return ~code; }

private:
  friend class ExtentSolver;
  int64_t code;
};

/// Decides which extents are equal, and which broadcast to which. Equal extents
/// form a union-find.
///
/// A dynamic extent may be 1 at run time, so the result of a broadcast need not
/// have the extent of either operand. It is identified by its *atoms*: the set
/// of extents that were broadcast together. In `x * sin(x)`, the union of {x}
/// and {x} is {x}, so the product has the extent of `x`.
class ExtentSolver {
public:
  /// Where the program has a symbol: an axis of a tensor, or an `index`.
  struct Source {
    Source(Value value = {}, unsigned axis = 0) : value(value), axis(axis) {}

    Value value;
    unsigned axis;
  };

  /// On destruction, forgets the facts recorded since construction. What holds
  /// in a region need not hold outside it. The symbols themselves stay valid.
  class Scope {
  public:
    explicit Scope(ExtentSolver &solver);
    Scope(const Scope &) = delete;
    Scope &operator=(const Scope &) = delete;
    ~Scope();

  private:
    ExtentSolver &solver;
    size_t numChanges, numFits, numBroadcasts;
  };

  Extent makeSymbol(Source source);
  /// A new symbol for the broadcast of `a` and `b`.
  Extent makeBroadcast(Extent a, Extent b, Source source);
  /// An existing symbol for the broadcast of `a` and `b`, if there is one.
  std::optional<Extent> findBroadcast(Extent a, Extent b) const;

  /// The representative of the extents that equal `extent`: a number if one is
  /// known, and otherwise the earliest symbol.
  Extent find(Extent extent) const;
  /// The source of the representative of `extent`, which must be a symbol.
  Source getSource(Extent extent) const;
  void setSource(Extent extent, Source source);

  bool areEqual(Extent a, Extent b) const;
  void assumeEqual(Extent a, Extent b);

  /// Whether `extent` is either 1 or `target`.
  bool fits(Extent extent, Extent target) const;
  void assumeFits(Extent extent, Extent target);

private:
  /// The sorted codes of representatives.
  using Atoms = SmallVector<int64_t, 2>;

  struct Symbol {
    Source source;
    Extent parent;
    /// Empty unless the symbol is a broadcast.
    Atoms atoms;
  };

  Atoms getAtoms(ArrayRef<Extent> extents) const;
  /// The symbol to modify, after logging it for `Scope`.
  Symbol &change(Extent symbol);

  SmallVector<Symbol, 0> symbols;
  SmallVector<Extent> broadcasts;
  /// Pairs of an atom and an extent that it fits.
  llvm::SetVector<std::pair<int64_t, int64_t>> fitting;
  SmallVector<std::pair<unsigned, Symbol>, 0> changes;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_EXTENTSOLVER_H
