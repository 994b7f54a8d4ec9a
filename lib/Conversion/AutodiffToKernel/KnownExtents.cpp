//===- KnownExtents.cpp - What checks have shown of extents ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "KnownExtents.h"

#include "autodiff/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace mlir::autodiff;
using namespace mlir::autodiff::lowering;

OpFoldResult KnownExtents::find(OpFoldResult extent) const {
  while (auto value = dyn_cast<Value>(extent)) {
    OpFoldResult parent = parents.lookup(value);
    if (!parent)
      break;
    extent = parent;
  }
  return extent;
}

KnownExtents::Atoms KnownExtents::getAtoms(ValueRange extents) const {
  Atoms atoms;
  for (Value extent : extents) {
    const auto *entry = broadcasts.find(extent);
    if (entry == broadcasts.end())
      atoms.insert(extent);
    else
      atoms.insert_range(entry->second);
  }
  return atoms;
}

bool KnownExtents::fits(OpFoldResult extent, OpFoldResult target) const {
  if (extent == target || isOneInteger(extent))
    return true;
  if (!isa<Value>(extent))
    return false;
  Atoms within = isa<Value>(target) ? getAtoms(cast<Value>(target)) : Atoms();
  return llvm::all_of(getAtoms(cast<Value>(extent)), [&](Value atom) {
    return within.contains(atom) ||
           fitting.contains({atom, target.getOpaqueValue()});
  });
}

OpFoldResult KnownExtents::findBroadcast(Value a, Value b) const {
  Atoms wanted = getAtoms({a, b});
  for (const auto &[extent, atoms] : broadcasts)
    if (llvm::set_is_subset(atoms, wanted) && atoms.size() == wanted.size())
      return find(extent);
  return nullptr;
}

/// Ranks `extent` as a representative. A constant is best, and then a value
/// that a nest already uses.
static int getPreference(OpFoldResult extent) {
  auto value = dyn_cast<Value>(extent);
  if (!value)
    return 2;
  return llvm::any_of(value.getUsers(), llvm::IsaPred<kernel::NestOp>) ? 1 : 0;
}

void KnownExtents::addEqual(OpFoldResult a, OpFoldResult b) {
  if (getPreference(a) < getPreference(b))
    std::swap(a, b);
  auto replaced = dyn_cast<Value>(b);
  if (!replaced || a == b)
    return;
  addFit(b, a);
  parents[replaced] = a;
  if (!isa<Value>(a))
    return;
  Atoms substitute = getAtoms(cast<Value>(a));
  for (auto &[extent, atoms] : broadcasts)
    if (atoms.erase(replaced))
      atoms.insert_range(substitute);
}

void KnownExtents::addFit(OpFoldResult extent, OpFoldResult target) {
  if (auto value = dyn_cast<Value>(extent))
    for (Value atom : getAtoms(value))
      fitting.insert({atom, target.getOpaqueValue()});
}

void KnownExtents::addBroadcast(Value result, Value a, Value b) {
  broadcasts.insert({result, getAtoms({a, b})});
}
