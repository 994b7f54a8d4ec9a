//===- Entries.cpp - Derivatives of named functions -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Program.h"
#include "Requests.h"

#include "autodiff/Differentiation/Entries.h"
#include "autodiff/IR/Ops.h"
#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"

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

LogicalResult autodiff::chooseWrt(FunctionOpInterface function,
                                  EntryRequest &entry) {
  bool isBatch = entry.mode == DerivativeMode::Vmap;
  if (entry.wrt.empty())
    entry.wrt = isBatch ? findArguments(function, [](Type) { return true; })
                        : getDefaultWrt(function);
  if (entry.wrt.empty())
    return emitError(function.getLoc())
           << "@" << function.getName() << " has no argument to "
           << (isBatch ? "batch" : "differentiate in");
  return success();
}

LogicalResult autodiff::verifyNameIsFree(SymbolTable &symbols,
                                         FunctionOpInterface function,
                                         StringRef suffix) {
  if (Operation *taken = symbols.lookup((function.getName() + suffix).str()))
    return emitError(taken->getLoc())
           << "@" << function.getName() << suffix << " exists already";
  return success();
}

StringRef autodiff::getSuffix(DerivativeMode mode) {
  switch (mode) {
  case DerivativeMode::Grad:
    return "_grad";
  case DerivativeMode::Jvp:
    return "_jvp";
  case DerivativeMode::Hvp:
    return "_hvp";
  case DerivativeMode::Jacobian:
    return "_jacobian";
  case DerivativeMode::Hessian:
    return "_hessian";
  case DerivativeMode::Vmap:
    return "_vmap";
  case DerivativeMode::Vjp:
  case DerivativeMode::Split:
    return "_vjp";
  }
  llvm_unreachable("unknown mode");
}

/// The arguments of the function that holds a request.
static SmallVector<Type> getInputTypes(FunctionOpInterface function,
                                       DerivativeMode mode,
                                       ArrayRef<int64_t> wrt) {
  ArrayRef<Type> arguments = function.getArgumentTypes();
  SmallVector<Type> inputs(arguments), shadows;
  if (mode == DerivativeMode::Vjp || mode == DerivativeMode::Split)
    llvm::copy_if(function.getResultTypes(), std::back_inserter(inputs),
                  hasDerivativeValue);
  // A wrong position or type is left for the verifier to report.
  for (int64_t position : wrt) {
    if (position < 0 || position >= std::ssize(arguments))
      continue;
    Type type = arguments[position];
    if (mode == DerivativeMode::Vmap) {
      if (Type batched = getBatchedType(type, ShapedType::kDynamic))
        inputs[position] = batched;
    } else if (hasShadow(type)) {
      shadows.push_back(type);
    } else if (mode == DerivativeMode::Jvp || mode == DerivativeMode::Hvp) {
      inputs.push_back(type);
    }
  }
  inputs.append(shadows);
  return inputs;
}

static LogicalResult verifyUses(Operation *request) {
  SymbolTableCollection symbols;
  return cast<SymbolUserOpInterface>(request).verifySymbolUses(symbols);
}

/// Builds the request of `entry` on `callee`, with sparse results if it asks
/// for those.
static Operation *buildRequest(ImplicitLocOpBuilder &b,
                               FunctionOpInterface callee,
                               const EntryRequest &entry, ValueRange operands) {
  auto create = [&]<typename OpT>() -> Operation * {
    return OpT::create(b, callee, operands, entry.wrt, entry.strongZero);
  };
  switch (entry.mode) {
  case DerivativeMode::Grad:
    return create.operator()<GradOp>();
  case DerivativeMode::Jvp:
  case DerivativeMode::Hvp:
    return create.operator()<JvpOp>();
  case DerivativeMode::Jacobian:
    return create.operator()<JacobianOp>();
  case DerivativeMode::Hessian:
    return create.operator()<HessianOp>();
  case DerivativeMode::Vmap:
    return VmapOp::create(b, callee, operands, entry.wrt);
  case DerivativeMode::Vjp:
  case DerivativeMode::Split:
    return create.operator()<VjpOp>();
  }
  llvm_unreachable("unknown mode");
}

/// Makes the last `count` results of `request` CSR matrices.
static void makeSparse(Operation *request, size_t count) {
  request->getContext()->loadDialect<sparse_tensor::SparseTensorDialect>();
  for (Value result : request->getResults().take_back(count))
    if (Type element = getElementTypeOrSelf(result); isa<FloatType>(element))
      result.setType(getSparseType(
          RankedTensorType::get({ShapedType::kDynamic, ShapedType::kDynamic},
                                element),
          /*numSparseAxes=*/2, /*hasRows=*/true));
}

FailureOr<func::FuncOp> autodiff::addRequest(Program &program,
                                             FunctionOpInterface function,
                                             const EntryRequest &entry) {
  DerivativeMode mode = entry.mode;
  StringRef suffix = getSuffix(mode);
  if (mode != DerivativeMode::Split &&
      failed(verifyNameIsFree(program.getSymbols(), function, suffix)))
    return failure();
  if (entry.isSparse && mode != DerivativeMode::Jacobian &&
      mode != DerivativeMode::Hessian)
    return emitError(function.getLoc(),
                     "only a Jacobian or a Hessian can be sparse");

  // A product with the Hessian is the `jvp` of the gradient.
  FunctionOpInterface callee = function;
  if (mode == DerivativeMode::Hvp) {
    func::FuncOp gradient =
        program.build(function, "_gradient", function.getArgumentTypes(),
                      [&](ImplicitLocOpBuilder &b,
                          ValueRange arguments) -> SmallVector<Value> {
                        return GradOp::create(b, function, arguments, entry.wrt,
                                              entry.strongZero)
                            .getResults();
                      });
    if (failed(verifyUses(&gradient.front().front())))
      return failure();
    callee = gradient;
  }

  SmallVector<Type> inputs = getInputTypes(function, mode, entry.wrt);
  Operation *request = nullptr;
  func::FuncOp wrapper =
      program.build(function, suffix, inputs,
                    [&](ImplicitLocOpBuilder &b, ValueRange operands) {
                      request = buildRequest(b, callee, entry, operands);
                      if (entry.isSparse)
                        makeSparse(request, entry.wrt.size());
                      ValueRange results = request->getResults();
                      if (mode != DerivativeMode::Hvp)
                        return SmallVector<Value>(results);
                      return join({results.take_front(callee.getNumResults()),
                                   results.take_back(entry.wrt.size())});
                    });
  if (failed(verifyUses(request)))
    return failure();
  wrapper.setPublic();
  copySignatureAttributes(function, wrapper);
  return wrapper;
}

FailureOr<func::FuncOp> autodiff::addRequest(FunctionOpInterface function,
                                             DerivativeMode mode,
                                             ArrayRef<int64_t> wrt,
                                             bool strongZero) {
  return addRequest(function, {mode, llvm::to_vector(wrt), strongZero});
}

FailureOr<func::FuncOp> autodiff::addRequest(FunctionOpInterface function,
                                             EntryRequest entry) {
  if (failed(chooseWrt(function, entry)))
    return failure();
  Program program(function->getParentOp());
  return addRequest(program, function, entry);
}
