//===- FlattenEntries.cpp - Entries that take aggregates as their parts ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Conversion/Passes.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Raising/Raising.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_FLATTENENTRIESPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::flattenEntry(func::FuncOp function, bool reversible) {
  if (!reversible)
    raiseSignature(function, /*keepsBuffers=*/true);
  FunctionType type = function.getFunctionType();
  auto isSplit = [&](Type own) {
    return isAggregate(own) && !(reversible && isSparse(own));
  };
  if (function.isExternal() ||
      llvm::none_of(
          llvm::concat<const Type>(type.getInputs(), type.getResults()),
          isSplit))
    return;

  // Outside a pass, only the dialects that the source uses are loaded.
  function.getContext()->loadDialect<AutodiffDialect>();
  Operation *module = function->getParentOp();
  SymbolTable symbols(module);
  func::FuncOp whole = function.cloneWithoutRegions();
  whole.setName((function.getName() + ".whole").str());
  whole.setPrivate();
  whole.getBody().takeBody(function.getBody());
  std::ignore = SymbolTable::replaceAllSymbolUses(
      function, symbols.insert(whole, function->getIterator()), module);

  auto getTypes = [&](Type own) {
    return isSplit(own) ? getPartTypes(own) : SmallVector<Type>{own};
  };
  SmallVector<Type> inputs, results;
  SmallVector<Location> locs;
  for (Value argument : whole.getArguments()) {
    inputs.append(getTypes(argument.getType()));
    locs.resize(inputs.size(), argument.getLoc());
  }
  for (Type result : type.getResults())
    results.append(getTypes(result));
  function->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setFunctionType(
      FunctionType::get(type.getContext(), inputs, results));
  ImplicitLocOpBuilder builder(function.getLoc(), type.getContext());
  ValueRange parts = builder.createBlock(&function.getBody(), {}, inputs, locs)
                         ->getArguments();
  SmallVector<Value> arguments, returned;
  for (Value original : whole.getArguments()) {
    Type own = original.getType();
    arguments.push_back(isSplit(own) ? putTogether(builder, own, parts)[0]
                                     : parts[0]);
    arguments.back().setLoc(original.getLoc());
    parts = parts.drop_front(getTypes(own).size());
  }
  for (Value result :
       func::CallOp::create(builder, whole, arguments).getResults())
    returned.append(isSplit(result.getType()) ? takeApart(builder, result)
                                              : SmallVector<Value>{result});
  func::ReturnOp::create(builder, returned);
}

namespace {
struct FlattenEntriesPass
    : autodiff::impl::FlattenEntriesPassBase<FlattenEntriesPass> {
  using Base::Base;

  void runOnOperation() override {
    for (auto function : llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (entries.empty() ? function.isPublic()
                          : llvm::is_contained(entries, function.getName()))
        flattenEntry(function, reversible);
  }
};
} // namespace
