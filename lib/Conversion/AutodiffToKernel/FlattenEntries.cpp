//===- FlattenEntries.cpp - Entries that take aggregates as their parts ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Conversion/Passes.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_FLATTENENTRIESPASS
#include "autodiff/Conversion/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

void autodiff::flattenEntry(func::FuncOp function, bool reversible) {
  FunctionType type = function.getFunctionType();
  if (function.isExternal() ||
      llvm::none_of(
          llvm::concat<const Type>(type.getInputs(), type.getResults()),
          isAggregate))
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

  Layout layout = reversible ? Layout::Coordinates : Layout::Own;
  SmallVector<Type> inputs, results;
  SmallVector<Location> locs;
  for (Value argument : whole.getArguments()) {
    inputs.append(getPartTypes(argument.getType(), layout));
    locs.resize(inputs.size(), argument.getLoc());
  }
  for (Type result : type.getResults())
    results.append(getPartTypes(result, layout));
  function->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  function.setFunctionType(
      FunctionType::get(type.getContext(), inputs, results));
  // The recorded signature must use upstream's types, which include sparse
  // tensors but not sequences. A sequence is recorded as its stacked tensor.
  if (reversible)
    function->setAttr(kSignatureAttrName,
                      TypeAttr::get(type.replace([](SequenceType sequence) {
                        return sequence.getStackedType();
                      })));

  ImplicitLocOpBuilder builder(function.getLoc(), type.getContext());
  ValueRange parts = builder.createBlock(&function.getBody(), {}, inputs, locs)
                         ->getArguments();
  SmallVector<Value> arguments =
      putTogether(builder, type.getInputs(), parts, layout);
  for (auto [argument, original] :
       llvm::zip_equal(arguments, whole.getArguments()))
    argument.setLoc(original.getLoc());
  func::ReturnOp::create(
      builder,
      takeApart(builder,
                func::CallOp::create(builder, whole, arguments).getResults(),
                layout));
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
