//===- Source.cpp - Modules and their entry functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/Source.h"

#include "autodiff/Differentiation/Passes.h"
#include "autodiff/IR/Aggregates.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/Import/Passes.h"
#include "autodiff/Raising/Raising.h"
#include "autodiff/Target/Host/Entries.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;
using namespace mlir::autodiff;

FailureOr<func::FuncOp> autodiff::findEntry(ModuleOp module, StringRef name) {
  auto entry = module.lookupSymbol<func::FuncOp>(name.empty() ? "main" : name);
  if (entry && entry.isExternal())
    return entry.emitError()
           << "the entry @" << entry.getName() << " has no body";
  if (entry)
    return entry;

  SmallVector<func::FuncOp> defined, exported;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    defined.push_back(function);
    if (function.isPublic())
      exported.push_back(function);
  }
  if (name.empty() && exported.size() == 1)
    return exported.front();
  if (defined.empty())
    return emitError(module.getLoc(), "the module defines no function to run");

  InFlightDiagnostic error = emitError(module.getLoc());
  if (name.empty())
    error << "there is no @main, nor a sole public function";
  else
    error << "there is no function @" << name;
  error << "; the entry may be ";
  llvm::interleaveComma(exported.empty() ? defined : exported, error,
                        [&](func::FuncOp f) { error << "@" << f.getName(); });
  return error;
}

static ArrayType getArrayType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return {*getRuntimeElementType(getElementTypeOrSelf(type)),
          tensor ? llvm::to_vector(tensor.getShape()) : SmallVector<int64_t>()};
}

static Parameter getParameter(Type type) {
  SmallVector<Type> parts = getPartTypes(type);
  if (parts.size() == 1)
    return {getArrayType(parts.front())};
  return {getArrayType(type),
          parts.size() == 4 ? Parameter::Csr : Parameter::Coo,
          SparseFormat::get(type)->getNumSparseAxes()};
}

/// Checks the element type of an aggregate. It is assembled by the dialect's
/// ops, which accept fewer element types than a dense array may have.
static LogicalResult verifyAggregate(func::FuncOp function, StringRef role,
                                     size_t position, Type type) {
  if (!isAggregate(type))
    return success();
  Type element =
      getElementTypeOrSelf(getPartTypes(type)[getPayloadPosition(type)]);
  if (!element.isIndex() && !(isSparse(type) && element.isInteger(1)))
    return success();
  if (role == "argument" && !function.isExternal() &&
      function.getArgument(position).use_empty())
    return success();
  return function.emitError()
         << role << " " << position << " of the entry @" << function.getName()
         << " is a " << (isSparse(type) ? "sparse tensor" : "sequence")
         << " of " << element << "; use one of i8 to i64";
}

FailureOr<Signature> autodiff::getSignature(func::FuncOp function) {
  Signature signature;
  auto describe = [&](TypeRange types, StringRef role, auto &arrays,
                      auto &declared) {
    for (auto [position, written] : llvm::enumerate(types)) {
      Type type = getRaisedType(written);
      if (failed(verifyAggregate(function, role, position, type)))
        return false;
      for (Type part : getPartTypes(type)) {
        if (failed(verifyExportable(function, role, position, part)))
          return false;
        arrays.push_back(getArrayType(part));
      }
      declared.push_back(getParameter(type));
    }
    return true;
  };
  if (!describe(function.getArgumentTypes(), "argument", signature.arguments,
                signature.declaredArguments) ||
      !describe(function.getResultTypes(), "result", signature.results,
                signature.declaredResults))
    return failure();
  for (auto [position, parameter] :
       llvm::enumerate(signature.declaredArguments))
    if (auto name =
            function.getArgAttrOfType<StringAttr>(position, kNameAttrName))
      parameter.name = name.str();
  if (!function.isExternal())
    for (unsigned position : findWrittenArguments(function))
      signature.declaredArguments[position].isWritten = true;
  return signature;
}

static FailureOr<func::FuncOp>
addEntry(func::FuncOp function, const EntryRequest &entry, bool expand) {
  auto module = function->getParentOfType<ModuleOp>();
  // The pass drops private functions that nothing calls.
  function.setPublic();
  ReversePassOptions options;
  options.entry = function.getName();
  options.wrt.assign(entry.wrt.begin(), entry.wrt.end());
  options.mode = entry.mode;
  options.strongZero = entry.strongZero;
  options.sparse = entry.isSparse;
  options.expand = expand;
  PassManager manager(module.getContext());
  manager.addPass(createReversePass(options));
  if (failed(manager.run(module)))
    return failure();
  return findEntry(module, options.entry + getSuffix(entry.mode).str());
}

static EntryRequest getReverseRequest(ArrayRef<int64_t> wrt,
                                      bool takeCotangents, bool strongZero) {
  return {takeCotangents ? DerivativeMode::Vjp : DerivativeMode::Grad,
          llvm::to_vector(wrt), strongZero};
}

FailureOr<func::FuncOp> autodiff::addDerivative(func::FuncOp function,
                                                ArrayRef<int64_t> wrt,
                                                bool takeCotangents,
                                                bool strongZero) {
  return addEntry(function, getReverseRequest(wrt, takeCotangents, strongZero),
                  /*expand=*/true);
}

FailureOr<func::FuncOp> autodiff::addDerivativeRequest(func::FuncOp function,
                                                       ArrayRef<int64_t> wrt,
                                                       bool takeCotangents,
                                                       bool strongZero) {
  return addEntry(function, getReverseRequest(wrt, takeCotangents, strongZero),
                  /*expand=*/false);
}

FailureOr<func::FuncOp> autodiff::addEntryRequest(func::FuncOp function,
                                                  const EntryRequest &entry) {
  return addEntry(function, entry, /*expand=*/false);
}
