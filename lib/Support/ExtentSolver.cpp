//===- ExtentSolver.cpp - Facts about dynamic extents ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Support/ExtentSolver.h"

using namespace mlir;
using namespace mlir::autodiff;

/// A broadcast of more extents than this counts as a new unknown, which keeps
/// the solver's work for each op bounded.
static constexpr size_t kMostAtoms = 32;

ExtentSolver::Scope::Scope(ExtentSolver &solver)
    : solver(solver), numChanges(solver.changes.size()),
      numFits(solver.fitting.size()), numBroadcasts(solver.broadcasts.size()) {}

ExtentSolver::Scope::~Scope() {
  while (solver.changes.size() > numChanges) {
    auto [symbol, before] = solver.changes.pop_back_val();
    solver.symbols[symbol] = std::move(before);
  }
  while (solver.fitting.size() > numFits)
    solver.fitting.pop_back();
  solver.broadcasts.truncate(numBroadcasts);
}

ExtentSolver::Symbol &ExtentSolver::change(Extent symbol) {
  changes.emplace_back(symbol.getSymbol(), symbols[symbol.getSymbol()]);
  return symbols[symbol.getSymbol()];
}

Extent ExtentSolver::makeSymbol(Source source) {
  Extent symbol = ~std::ssize(symbols);
  symbols.push_back({source, symbol, {}});
  return symbol;
}

Extent ExtentSolver::makeBroadcast(Extent a, Extent b, Source source) {
  Atoms atoms = getAtoms({a, b});
  Extent symbol = makeSymbol(source);
  if (atoms.size() > kMostAtoms) {
    assumeFits(a, symbol);
    assumeFits(b, symbol);
  } else {
    symbols.back().atoms = std::move(atoms);
    broadcasts.push_back(symbol);
  }
  return symbol;
}

std::optional<Extent> ExtentSolver::findBroadcast(Extent a, Extent b) const {
  Atoms wanted = getAtoms({a, b});
  // Testing the recorded atoms first rejects most candidates cheaply.
  auto mayBeWanted = [&](int64_t atom) {
    Extent now = find(atom);
    return now.isStatic() || llvm::is_contained(wanted, now.code) ||
           !symbols[now.getSymbol()].atoms.empty();
  };
  for (Extent symbol : broadcasts)
    if (llvm::all_of(symbols[symbol.getSymbol()].atoms, mayBeWanted) &&
        getAtoms(symbol) == wanted)
      return find(symbol);
  return std::nullopt;
}

Extent ExtentSolver::find(Extent extent) const {
  while (!extent.isStatic() &&
         symbols[extent.getSymbol()].parent.code != extent.code)
    extent = symbols[extent.getSymbol()].parent;
  return extent;
}

ExtentSolver::Source ExtentSolver::getSource(Extent extent) const {
  assert(!find(extent).isStatic() && "a static extent has no source");
  return symbols[find(extent).getSymbol()].source;
}

void ExtentSolver::setSource(Extent extent, Source source) {
  // A symbol's first source outlives the scope, as the symbol does.
  extent = find(extent);
  (getSource(extent).value ? change(extent) : symbols[extent.getSymbol()])
      .source = source;
}

/// This ends, since a broadcast's atoms and a symbol's representative are
/// earlier than that symbol.
ExtentSolver::Atoms ExtentSolver::getAtoms(ArrayRef<Extent> extents) const {
  llvm::SmallSetVector<int64_t, 8> reached;
  for (Extent extent : extents)
    reached.insert(find(extent).code);
  Atoms atoms;
  for (size_t i = 0; i < reached.size(); ++i) {
    Extent extent = reached[i];
    if (!extent.isStatic() && !symbols[extent.getSymbol()].atoms.empty())
      for (int64_t atom : symbols[extent.getSymbol()].atoms)
        reached.insert(find(atom).code);
    else if (!extent.isOne())
      atoms.push_back(extent.code);
  }
  llvm::sort(atoms);
  return atoms;
}

bool ExtentSolver::areEqual(Extent a, Extent b) const {
  return find(a).code == find(b).code || getAtoms(a) == getAtoms(b);
}

void ExtentSolver::assumeEqual(Extent a, Extent b) {
  // A number has a greater code than any symbol, and an earlier symbol has a
  // greater code than a later one.
  auto [later, earlier] = std::minmax({find(a).code, find(b).code});
  if (later == earlier || Extent(later).isStatic())
    return;
  assumeFits(later, earlier);
  change(later).parent = earlier;
}

bool ExtentSolver::fits(Extent extent, Extent target) const {
  Atoms within = getAtoms(target);
  return llvm::all_of(getAtoms(extent), [&](int64_t atom) {
    return llvm::is_contained(within, atom) ||
           fitting.contains({atom, find(target).code});
  });
}

void ExtentSolver::assumeFits(Extent extent, Extent target) {
  for (int64_t atom : getAtoms(extent))
    fitting.insert({atom, find(target).code});
}
