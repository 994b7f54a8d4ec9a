//===- Entries.cpp - Derivatives of named functions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Program.h"
#include "Requests.h"

#include "autodiff/Differentiation/Entries.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/TypeInterfaces.h"

using namespace mlir;
using namespace mlir::autodiff;

static SmallVector<int64_t> findArguments(FunctionOpInterface function,
                                          function_ref<bool(Type)> matches) {
  return llvm::filter_to_vector(
      llvm::seq<int64_t>(function.getNumArguments()),
      [&](int64_t i) { return matches(function.getArgumentTypes()[i]); });
}

/// Buffers and vectors count only if the derivative cannot do without them. A
/// function that also takes values may use them as tables, or for a log.
static SmallVector<int64_t> getDefaultWrt(FunctionOpInterface function) {
  SmallVector<int64_t> values = findArguments(function, isDifferentiable),
                       all = findArguments(function, [](Type type) {
                         return hasDerivativeValue(type) || hasShadow(type);
                       });
  if (values.empty() || values == all || function.isExternal())
    return values.empty() ? all : values;
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(function.getFunctionBody().getOps()));
  auto getArguments = [&](ArrayRef<int64_t> positions) {
    return llvm::map_to_vector(
        positions, [&](int64_t i) -> Value { return function.getArgument(i); });
  };
  Activity activity(ops, getArguments(values), {});
  bool isVaried = false;
  function.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      isVaried |= isa<BaseMemRefType, VectorType>(operand.getType()) &&
                  activity.isVaried(operand);
  });
  return isVaried ? all : values;
}

FailureOr<SmallVector<int64_t>>
autodiff::chooseWrt(FunctionOpInterface function, ArrayRef<int64_t> wrt) {
  SmallVector<int64_t> positions =
      wrt.empty() ? getDefaultWrt(function) : SmallVector<int64_t>(wrt);
  if (positions.empty())
    return emitError(function.getLoc())
           << "@" << function.getName()
           << " has no argument to differentiate in";
  return positions;
}

LogicalResult autodiff::verifyNameIsFree(SymbolTable &symbols,
                                         FunctionOpInterface function,
                                         StringRef suffix) {
  if (Operation *taken = symbols.lookup((function.getName() + suffix).str()))
    return emitError(taken->getLoc())
           << "@" << function.getName() << suffix << " exists already";
  return success();
}

FailureOr<func::FuncOp> autodiff::addRequest(Program &program,
                                             FunctionOpInterface function,
                                             DerivativeMode mode,
                                             ArrayRef<int64_t> wrt,
                                             bool strongZero) {
  StringRef suffix = mode == DerivativeMode::Grad  ? "_grad"
                     : mode == DerivativeMode::Jvp ? "_jvp"
                                                   : "_vjp";
  if (mode != DerivativeMode::Split &&
      failed(verifyNameIsFree(program.getSymbols(), function, suffix)))
    return failure();
  ArrayRef<Type> arguments = function.getArgumentTypes();
  SmallVector<Type> inputs(arguments), shadows;
  if (mode != DerivativeMode::Grad && mode != DerivativeMode::Jvp)
    llvm::copy_if(function.getResultTypes(), std::back_inserter(inputs),
                  hasDerivativeValue);
  for (int64_t position : wrt) {
    // A position out of range is left for the verifier to report.
    if (position < 0 || position >= std::ssize(arguments))
      continue;
    if (hasShadow(arguments[position]))
      shadows.push_back(arguments[position]);
    else if (mode == DerivativeMode::Jvp)
      inputs.push_back(arguments[position]);
  }
  inputs.append(shadows);

  func::FuncOp wrapper = program.declare(function, suffix, inputs, {});
  Operation *request = nullptr;
  define(wrapper, [&](ImplicitLocOpBuilder &builder, ValueRange operands) {
    if (mode == DerivativeMode::Grad)
      request = GradOp::create(builder, function, operands, wrt, strongZero);
    else if (mode == DerivativeMode::Jvp)
      request = JvpOp::create(builder, function, operands, wrt, strongZero);
    else
      request = VjpOp::create(builder, function, operands, wrt, strongZero);
    return SmallVector<Value>(request->getResults());
  });
  wrapper.setFunctionType(FunctionType::get(function.getContext(), inputs,
                                            request->getResultTypes()));
  SymbolTableCollection symbols;
  if (failed(cast<SymbolUserOpInterface>(request).verifySymbolUses(symbols)))
    return failure();
  wrapper.setPublic();
  copySignatureAttributes(function, wrapper);
  return wrapper;
}

FailureOr<func::FuncOp> autodiff::addRequest(FunctionOpInterface function,
                                             DerivativeMode mode,
                                             ArrayRef<int64_t> wrt,
                                             bool strongZero) {
  FailureOr<SmallVector<int64_t>> positions = chooseWrt(function, wrt);
  if (failed(positions))
    return failure();
  Program program(function->getParentOp());
  return addRequest(program, function, mode, *positions, strongZero);
}
