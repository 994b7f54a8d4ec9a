//===- GradientOps.cpp - Requests and gradient control --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Dialect/SparseTensor/IR/SparseTensor.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::autodiff;
using autodiff::detail::foldTo;

//===----------------------------------------------------------------------===//
// Requests
//===----------------------------------------------------------------------===//

static constexpr Argument kRequestAttributes[] = {
    {"wrt", ArgumentKind::Integers, /*required=*/true},
    {"strong_zero", ArgumentKind::Flag, /*required=*/false}};

/// The function type of the request op `name` on `callee`. The positions in
/// `wrt` must be in range. The results that `isDifferentiated` accepts get a
/// cotangent or a tangent.
static FunctionType
getRequestType(OperationName name, FunctionOpInterface callee,
               ArrayRef<int64_t> wrt,
               bool (*isDifferentiated)(Type) = hasDerivativeValue) {
  SmallVector<Type> inputs(callee.getArgumentTypes());
  SmallVector<Type> results(callee.getResultTypes());
  SmallVector<Type> ofArguments, shadows;
  for (int64_t position : wrt)
    (hasShadow(inputs[position]) ? shadows : ofArguments)
        .push_back(inputs[position]);
  SmallVector<Type> ofResults =
      llvm::filter_to_vector(results, isDifferentiated);
  if (name.getStringRef() == JvpOp::getOperationName()) {
    inputs.append(ofArguments);
    results.append(ofResults);
  } else {
    if (name.getStringRef() == VjpOp::getOperationName())
      inputs.append(ofResults);
    results.append(ofArguments);
  }
  inputs.append(shadows);
  return FunctionType::get(callee.getContext(), inputs, results);
}

static void buildRequest(OperationState &state, FunctionOpInterface callee,
                         ValueRange inputs, ArrayRef<int64_t> wrt,
                         bool strongZero) {
  state.addOperands(inputs);
  state.addAttribute("callee", SymbolRefAttr::get(callee));
  autodiff::detail::addArgument(state, "wrt", wrt);
  autodiff::detail::addArgument(state, "strong_zero", strongZero);
  // A position out of range is left for the verifier to report.
  auto inRange = llvm::filter_to_vector(wrt, [&](int64_t position) {
    return position >= 0 && position < callee.getNumArguments();
  });
  state.addTypes(getRequestType(state.name, callee, inRange).getResults());
}

static ParseResult parseRequest(OpAsmParser &parser, OperationState &state) {
  StringAttr callee;
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  FunctionType type;
  if (parser.parseSymbolName(callee))
    return failure();
  state.addAttribute("callee", FlatSymbolRefAttr::get(callee));
  if (parser.parseOperandList(inputs, AsmParser::Delimiter::Paren) ||
      autodiff::detail::parseAttributes(parser, state, kRequestAttributes) ||
      parser.parseColonType(type))
    return failure();
  state.addTypes(type.getResults());
  return parser.resolveOperands(inputs, type.getInputs(), parser.getNameLoc(),
                                state.operands);
}

static void printRequest(OpAsmPrinter &printer, RequestOpInterface op) {
  printer << " " << op.getCalleeAttr() << "(" << op->getOperands() << ")";
  autodiff::detail::printAttributes(printer, op, kRequestAttributes);
  printer << " : ";
  printer.printFunctionalType(op);
}

static LogicalResult verifyWrt(RequestOpInterface op,
                               FunctionOpInterface callee) {
  ArrayRef<Type> arguments = callee.getArgumentTypes();
  SmallVector<bool> seen(arguments.size());
  for (int64_t position : op.getWrt()) {
    if (position < 0 || position >= std::ssize(arguments))
      return op.emitOpError("wrt position ")
             << position << " is out of range: " << op.getCalleeAttr()
             << " has " << arguments.size() << " arguments";
    if (!hasDerivativeValue(arguments[position]) &&
        !hasShadow(arguments[position]))
      return op.emitOpError("cannot differentiate in argument ")
             << position << " of type " << arguments[position]
             << "; only floats, complex numbers and ranked tensors, sequences, "
                "vectors and buffers of them have gradients";
    if (std::exchange(seen[position], true))
      return op.emitOpError("wrt names argument ") << position << " twice";
  }
  return success();
}

static bool isRealScalar(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return isa<FloatType>(
      tensor && tensor.getRank() == 0 ? tensor.getElementType() : type);
}

static LogicalResult verifyRequest(RequestOpInterface op,
                                   SymbolTableCollection &symbols) {
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      op, op.getCalleeAttr());
  if (!callee)
    return op.emitOpError("refers to ")
           << op.getCalleeAttr() << ", which is not a function";
  if (failed(autodiff::detail::verifyAttributes(op)) ||
      failed(verifyWrt(op, callee)))
    return failure();

  ArrayRef<Type> results = callee.getResultTypes();
  if (lacksRank(results))
    return op.emitOpError("needs to know the rank of each result of ")
           << op.getCalleeAttr() << "; give it one with 'tensor.cast'";
  // The shadows alone seed the gradient of a function without results.
  bool takesShadows = llvm::any_of(op.getWrt(), [&](int64_t position) {
    return hasShadow(callee.getArgumentTypes()[position]);
  });
  if (isa<GradOp>(op) &&
      (results.empty() ? !takesShadows : !isRealScalar(results.front())))
    return op.emitOpError("can differentiate only a real scalar or rank-0 "
                          "tensor as the first result, but ")
           << op.getCalleeAttr() << " has type " << callee.getFunctionType()
           << "; reduce the result, or use 'autodiff.vjp'";

  FunctionType expected = getRequestType(op->getName(), callee, op.getWrt());
  auto matches = [&](FunctionType type) {
    return llvm::equal(op->getOperandTypes(), type.getInputs(),
                       areCompatible) &&
           llvm::equal(op->getResultTypes(), type.getResults(), areCompatible);
  };
  // Version 1 of the dialect has no derivatives for the results that are
  // vectors.
  if (matches(expected) ||
      matches(
          getRequestType(op->getName(), callee, op.getWrt(), isDifferentiable)))
    return success();
  return op.emitOpError("does not match the signature of ")
         << op.getCalleeAttr() << ": its type should be " << expected;
}

//===----------------------------------------------------------------------===//
// Gradient control
//===----------------------------------------------------------------------===//

LogicalResult AssignOp::infer(Inference &inference, Adaptor op) {
  inference.checkTensors(op.getOperands());
  inference.checkBroadcastsTo(inference.getDims(op.getValue()),
                              inference.getDims(op.getDest()));
  return inference.yieldLike(op.getDest());
}

LogicalResult ExpectShapeOp::infer(Inference &inference, Adaptor op) {
  Type type = op.getX().getType();
  Dims actual = SparseFormat::get(type) ? inference.getDims(op.getX())
                                        : inference.readTensor(op.getX());
  Dims shape = inference.readShape(op.getShape());
  return inference.yield(
      inference.unifyShapes(shape, actual, op.getMessage(), ": expected shape ",
                            shape, ", but got ", actual),
      getElementTypeOrSelf(type), sparse_tensor::getSparseTensorEncoding(type));
}

OpFoldResult ExpectShapeOp::fold(FoldAdaptor) {
  return hasShape(getX(), getShape()) ? foldTo(*this, getX()) : nullptr;
}

#define GET_OP_CLASSES
#include "autodiff/IR/GradientOps.cpp.inc"

void AutodiffDialect::addGradientOps() {
  addOperations<
#define GET_OP_LIST
#include "autodiff/IR/GradientOps.cpp.inc"
      >();
}
