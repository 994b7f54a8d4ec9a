//===- Source.cpp - Modules and their entry functions ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "autodiff/Execution/Source.h"

#include "autodiff/Differentiation/Passes.h"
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

static std::optional<AutodiffElementType> getElementType(Type type) {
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

static std::optional<ArrayType> getArrayType(Type type) {
  ArrayRef<int64_t> shape;
  if (auto tensor = dyn_cast<RankedTensorType>(type)) {
    if (tensor.getEncoding() || tensor.getRank() > AUTODIFF_MAX_RANK)
      return std::nullopt;
    shape = tensor.getShape();
    type = tensor.getElementType();
  }
  if (std::optional<AutodiffElementType> elementType = getElementType(type))
    return ArrayType{*elementType, llvm::to_vector(shape)};
  return std::nullopt;
}

FailureOr<Signature> autodiff::getSignature(func::FuncOp function) {
  auto convert = [&](TypeRange types, StringRef role,
                     SmallVectorImpl<ArrayType> &converted) {
    for (auto [index, type] : llvm::enumerate(types)) {
      std::optional<ArrayType> arrayType = getArrayType(type);
      if (!arrayType) {
        function.emitError()
            << role << " " << index << " of the entry @" << function.getName()
            << " is " << type << ", but must be a scalar or a dense tensor of "
            << "rank at most " << AUTODIFF_MAX_RANK
            << ", of i1 to i64, index, f16 to f64, bf16 or complex numbers";
        return false;
      }
      converted.push_back(*arrayType);
    }
    return true;
  };
  Signature signature;
  if (!convert(function.getArgumentTypes(), "argument", signature.arguments) ||
      !convert(function.getResultTypes(), "result", signature.results))
    return failure();
  return signature;
}

FailureOr<func::FuncOp> autodiff::addDerivative(func::FuncOp function,
                                                ArrayRef<int64_t> wrt,
                                                bool takeCotangents) {
  auto module = function->getParentOfType<ModuleOp>();
  // The pass drops private functions that nothing calls.
  function.setPublic();
  ReversePassOptions options;
  options.entry = function.getName();
  options.wrt.assign(wrt.begin(), wrt.end());
  options.mode = takeCotangents ? DerivativeMode::Vjp : DerivativeMode::Grad;
  PassManager manager(module.getContext());
  manager.addPass(createReversePass(options));
  if (failed(manager.run(module)))
    return failure();
  return findEntry(module, options.entry + (takeCotangents ? "_vjp" : "_grad"));
}
