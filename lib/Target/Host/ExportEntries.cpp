//===- ExportEntries.cpp - Functions that the host may call ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Kernel/IR/KernelOps.h"
#include "autodiff/Raising/Raising.h"
#include "autodiff/Target/Host/Entries.h"
#include "autodiff/Target/Host/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::autodiff {
#define GEN_PASS_DEF_EXPORTENTRIESPASS
#include "autodiff/Target/Host/Passes.h.inc"
} // namespace mlir::autodiff

using namespace mlir;
using namespace mlir::autodiff;

std::optional<AutodiffElementType> autodiff::getRuntimeElementType(Type type) {
  Builder builder(type.getContext());
  Type f32 = builder.getF32Type(), f64 = builder.getF64Type();
  const std::pair<Type, AutodiffElementType> known[] = {
      {builder.getI1Type(), AutodiffI1},
      {builder.getI8Type(), AutodiffI8},
      {builder.getI16Type(), AutodiffI16},
      {builder.getI32Type(), AutodiffI32},
      {builder.getI64Type(), AutodiffI64},
      {builder.getIndexType(), AutodiffI64},
      {builder.getF16Type(), AutodiffF16},
      {builder.getBF16Type(), AutodiffBF16},
      {f32, AutodiffF32},
      {f64, AutodiffF64},
      {ComplexType::get(f32), AutodiffComplexF32},
      {ComplexType::get(f64), AutodiffComplexF64}};
  for (auto [candidate, elementType] : known)
    if (type == candidate)
      return elementType;
  return std::nullopt;
}

static bool isExportable(Type type) {
  type = getRaisedType(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (tensor && (tensor.getEncoding() || tensor.getRank() > AUTODIFF_MAX_RANK))
    return false;
  return getRuntimeElementType(tensor ? tensor.getElementType() : type)
      .has_value();
}

LogicalResult autodiff::verifyExportable(func::FuncOp function, StringRef role,
                                         size_t position, Type type) {
  if (isExportable(type))
    return success();
  if (isa<UnrankedTensorType>(type))
    return function.emitError()
           << role << " " << position << " of the entry @" << function.getName()
           << " is unranked, and its rank cannot be inferred; write a '?' for "
              "each of its axes";
  return function.emitError()
         << role << " " << position << " of the entry @" << function.getName()
         << " is " << type
         << ", but must be a scalar, or a tensor or a buffer of rank at most "
         << AUTODIFF_MAX_RANK
         << ", of i1 to i64, index, f16 to f64, bf16 or complex numbers";
}

static LogicalResult verifyEntry(func::FuncOp function) {
  if (function.isExternal())
    return function.emitError()
           << "the entry @" << function.getName() << " has no body";
  for (auto [role, types] : {std::pair("argument", function.getArgumentTypes()),
                             std::pair("result", function.getResultTypes())})
    for (auto [position, type] : llvm::enumerate(types))
      if (failed(verifyExportable(function, role, position, type)))
        return failure();
  return success();
}

static SmallVector<Type> asTensors(TypeRange types) {
  return llvm::map_to_vector(types, [](Type type) -> Type {
    return isa<ShapedType>(type) ? type : RankedTensorType::get({}, type);
  });
}

static std::string getExportName(func::FuncOp entry) {
  return ("autodiff_" + entry.getName()).str();
}

static void reportReserved(func::FuncOp function, const Twine &why) {
  function.emitError() << "the external function @" << function.getName()
                       << " needs another name: " << why;
}

static func::FuncOp buildWrapper(func::FuncOp entry) {
  ImplicitLocOpBuilder builder(entry.getLoc(), entry.getContext());
  auto wrapper = func::FuncOp::create(
      builder, ("entry." + entry.getName()).str(),
      builder.getFunctionType(asTensors(entry.getArgumentTypes()),
                              asTensors(entry.getResultTypes())));
  wrapper->setAttr(exportAttrName, builder.getStringAttr(getExportName(entry)));
  builder.setInsertionPointToStart(wrapper.addEntryBlock());

  SmallVector<Value> arguments(wrapper.getArguments());
  for (auto [argument, type] : llvm::zip(arguments, entry.getArgumentTypes()))
    if (argument.getType() != type)
      argument = tensor::ExtractOp::create(builder, argument, ValueRange());
  SmallVector<Value> results =
      func::CallOp::create(builder, entry, arguments).getResults();
  for (auto [result, type] : llvm::zip(results, wrapper.getResultTypes()))
    if (result.getType() != type)
      result = tensor::FromElementsOp::create(builder, type, result);
  func::ReturnOp::create(builder, results);
  return wrapper;
}

namespace {
struct ExportEntriesPass
    : autodiff::impl::ExportEntriesPassBase<ExportEntriesPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SymbolTableCollection tables;
    SymbolTable &symbols = tables.getSymbolTable(module);
    SmallVector<func::FuncOp> defined;
    SetVector<func::FuncOp> exported;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal()) {
        if (!function.getName().starts_with("autodiffRt"))
          continue;
        reportReserved(function, "the runtime's functions start so");
        return signalPassFailure();
      }
      defined.push_back(function);
      if (entries.empty() && function.isPublic())
        exported.insert(function);
    }
    for (const std::string &name : entries) {
      auto function = symbols.lookup<func::FuncOp>(name);
      if (!function) {
        emitError(module.getLoc()) << "there is no function @" << name;
        return signalPassFailure();
      }
      exported.insert(function);
    }

    for (func::FuncOp function : exported) {
      if (failed(verifyEntry(function)))
        return signalPassFailure();
      auto namesake = symbols.lookup<func::FuncOp>(getExportName(function));
      if (namesake && namesake.isExternal()) {
        reportReserved(namesake, "the entry @" + function.getName() +
                                     " is exported by it");
        return signalPassFailure();
      }
      func::FuncOp wrapper = buildWrapper(function);
      symbols.insert(wrapper);
      if (SmallVector<unsigned> written = raiseSignature(wrapper);
          !written.empty())
        wrapper->setAttr(
            writtenAttrName,
            DenseI64ArrayAttr::get(&getContext(),
                                   llvm::to_vector_of<int64_t>(written)));
    }

    SymbolUserMap users(tables, module);
    for (func::FuncOp function : defined) {
      function.setPrivate();
      std::string name = ("local." + function.getName()).str();
      while (symbols.lookup(name))
        name += "_";
      auto nameAttr = StringAttr::get(&getContext(), name);
      users.replaceAllUsesWith(function, nameAttr);
      symbols.remove(function);
      function.setName(nameAttr);
      symbols.insert(function);
    }
  }
};
} // namespace
