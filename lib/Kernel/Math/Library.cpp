//===- Library.cpp - Calls of libm ----------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Library.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::autodiff::approx;

LogicalResult Library::declare(ImplicitLocOpBuilder &builder, StringRef symbol,
                               FunctionType type) {
  if (Operation *existing = symbols.lookup(symbol)) {
    auto function = dyn_cast<func::FuncOp>(existing);
    if (function && function.isExternal() && function.getFunctionType() == type)
      return success();
    // A program may well have a function of its own called `tanh`.
    auto other = cast<SymbolOpInterface>(existing);
    if (other.isPublic() || other.isDeclaration() ||
        failed(symbols.renameToUnique(existing, {}))) {
      InFlightDiagnostic error = builder.emitError();
      error << "this needs the C library's '" << symbol << "' of type " << type
            << ", but the name is taken";
      error.attachNote(existing->getLoc()) << "rename this";
      return error;
    }
  }
  auto function = func::FuncOp::create(builder.getUnknownLoc(), symbol, type);
  function.setPrivate();
  function->setAttr(LLVM::LLVMDialect::getReadnoneAttrName(),
                    builder.getUnitAttr());
  symbols.insert(function);
  return success();
}

Value Library::callSymbol(ImplicitLocOpBuilder &builder, StringRef symbol,
                          ValueRange operands) {
  Type type = operands[0].getType();
  isFailure =
      isFailure ||
      failed(declare(builder, symbol, builder.getFunctionType(operands, type)));
  return func::CallOp::create(builder, symbol, type, operands).getResult(0);
}

Value Library::call(ImplicitLocOpBuilder &builder, StringRef name,
                    ValueRange operands) {
  unsigned elementBits =
      getElementTypeOrSelf(operands[0]).getIntOrFloatBitWidth();
  assert((elementBits == 32 || elementBits == 64) &&
         "narrow floats must be extended before a library call");
  std::string symbol = (prefix + name + (elementBits == 32 ? "f" : "")).str();
  auto type = dyn_cast<VectorType>(operands[0].getType());
  if (!type)
    return callSymbol(builder, symbol, operands);

  auto callLane = [&](int64_t lane) {
    auto scalars = llvm::map_to_vector(operands, [&](Value operand) -> Value {
      return vector::ExtractOp::create(builder, operand, lane);
    });
    return callSymbol(builder, symbol, scalars);
  };
  return vector::FromElementsOp::create(
      builder, type,
      llvm::map_to_vector(llvm::seq(type.getNumElements()), callLane));
}
