//===- KnownExtents.cpp - What run-time checks have shown -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KnownExtents.h"

#include "autodiff/Kernel/IR/KernelOps.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;

KnownExtents::Scope::Scope(KnownExtents &known)
    : known(known), facts(known.solver), numSymbols(known.symbols.size()),
      numSizes(known.sizes.size()), numShapes(known.shapes.size()) {}

KnownExtents::Scope::~Scope() {
  auto truncate = [](auto &list, size_t size) {
    while (list.size() > size)
      list.pop_back();
  };
  truncate(known.symbols, numSymbols);
  truncate(known.sizes, numSizes);
  truncate(known.shapes, numShapes);
}

/// A negative constant has failed a check, so it may stand for any extent.
Extent KnownExtents::lookup(OpFoldResult extent) {
  if (std::optional<int64_t> size = getConstantIntValue(extent))
    return std::max<int64_t>(*size, 0);
  auto [entry, isNew] = symbols.try_emplace(cast<Value>(extent));
  if (isNew)
    entry->second = solver.makeSymbol({entry->first});
  return entry->second;
}

OpFoldResult KnownExtents::find(OpFoldResult extent) const {
  const auto *entry = symbols.find(dyn_cast<Value>(extent));
  if (entry == symbols.end())
    return extent;
  Extent found = solver.find(entry->second);
  return found.isStatic()
             ? getAsIndexOpFoldResult(extent.getContext(), found.getSize())
             : solver.getSource(found).value;
}

bool KnownExtents::fits(OpFoldResult extent, OpFoldResult target) {
  return extent == target || solver.fits(lookup(extent), lookup(target));
}

OpFoldResult KnownExtents::findBroadcast(Value a, Value b) {
  std::optional<Extent> found = solver.findBroadcast(lookup(a), lookup(b));
  if (!found || found->isStatic())
    return nullptr;
  return solver.getSource(*found).value;
}

void KnownExtents::addEqual(OpFoldResult a, OpFoldResult b) {
  Extent first = lookup(a);
  solver.assumeEqual(first, lookup(b));
  if (solver.find(first).isStatic())
    return;
  // Later nests can fuse with earlier ones if they use the same value.
  auto isLoopExtent = [](OpFoldResult extent) {
    return llvm::any_of(cast<Value>(extent).getUsers(),
                        llvm::IsaPred<kernel::NestOp>);
  };
  solver.setSource(first,
                   {cast<Value>(!isLoopExtent(a) && isLoopExtent(b) ? b : a)});
}

void KnownExtents::addFit(OpFoldResult extent, OpFoldResult target) {
  solver.assumeFits(lookup(extent), lookup(target));
}

void KnownExtents::addBroadcast(Value result, Value a, Value b) {
  Extent symbol = solver.makeBroadcast(lookup(a), lookup(b), {result});
  symbols.try_emplace(result, symbol);
}
