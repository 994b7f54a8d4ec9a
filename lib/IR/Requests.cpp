//===- Requests.cpp - Ops that name a function ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Requests.h"

#include "autodiff/IR/SparseFormat.h"
#include "autodiff/IR/TypeInterfaces.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::autodiff;

//===----------------------------------------------------------------------===//
// Types and syntax
//===----------------------------------------------------------------------===//

static ArrayRef<int64_t> getTypeShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

/// The type of the dense Jacobian of a `result` in an `argument`.
static Type getJacobianType(Type result, Type argument) {
  if (!isa<TensorType>(result) && !isa<TensorType>(argument))
    return argument;
  SmallVector<int64_t> shape(getTypeShape(result));
  llvm::append_range(shape, getTypeShape(argument));
  Type element = getElementTypeOrSelf(argument);
  return isa<FloatType>(element) ? RankedTensorType::get(shape, element)
                                 : argument;
}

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
  bool isHessian = name.getStringRef() == HessianOp::getOperationName();
  if (isHessian || name.getStringRef() == JacobianOp::getOperationName()) {
    for (Type argument : ofArguments) {
      if (isHessian)
        results.push_back(argument);
      if (!results.empty())
        results.push_back(
            getJacobianType(isHessian ? argument : results.front(), argument));
    }
  } else if (name.getStringRef() == JvpOp::getOperationName()) {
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

void requests::buildRequest(OperationState &state, FunctionOpInterface callee,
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

/// The extent of the batch, if the type of one of the `inputs` shows it.
static int64_t getBatchSize(ValueRange inputs, ArrayRef<int64_t> over) {
  int64_t size = ShapedType::kDynamic;
  for (auto [position, input] : llvm::enumerate(inputs))
    if (llvm::is_contained(over, position) && getRank(input) != 0)
      size = std::max(size, getShape(input).front());
  return size;
}

void requests::buildVmap(OperationState &state, FunctionOpInterface callee,
                         ValueRange inputs, ArrayRef<int64_t> over) {
  state.addOperands(inputs);
  state.addAttribute("callee", SymbolRefAttr::get(callee));
  autodiff::detail::addArgument(state, "over", over);
  // A type that cannot be batched is left for the verifier to report.
  for (Type type : callee.getResultTypes()) {
    Type batched = getBatchedType(type, getBatchSize(inputs, over));
    state.addTypes(batched ? batched : type);
  }
}

ParseResult requests::parseCalleeOp(OpAsmParser &parser, OperationState &state,
                                    ArrayRef<Argument> attributes) {
  StringAttr callee;
  SmallVector<OpAsmParser::UnresolvedOperand> inputs;
  FunctionType type;
  if (parser.parseSymbolName(callee))
    return failure();
  state.addAttribute("callee", FlatSymbolRefAttr::get(callee));
  if (parser.parseOperandList(inputs, AsmParser::Delimiter::Paren) ||
      autodiff::detail::parseAttributes(parser, state, attributes) ||
      parser.parseColonType(type))
    return failure();
  state.addTypes(type.getResults());
  return parser.resolveOperands(inputs, type.getInputs(), parser.getNameLoc(),
                                state.operands);
}

void requests::printCalleeOp(OpAsmPrinter &printer, Operation *op,
                             ArrayRef<Argument> attributes) {
  printer << " " << op->getAttr("callee") << "(" << op->getOperands() << ")";
  autodiff::detail::printAttributes(printer, op, attributes);
  printer << " : ";
  printer.printFunctionalType(op);
}

//===----------------------------------------------------------------------===//
// Verifiers
//===----------------------------------------------------------------------===//

static bool matches(Operation *op, FunctionType type) {
  return llvm::equal(op->getOperandTypes(), type.getInputs(), areCompatible) &&
         llvm::equal(op->getResultTypes(), type.getResults(), areCompatible);
}

static LogicalResult verifyType(Operation *op, FunctionType expected) {
  if (matches(op, expected))
    return success();
  return op->emitOpError("does not match the signature of ")
         << op->getAttr("callee") << ": its type should be " << expected;
}

static LogicalResult verifyPositive(Operation *op, StringRef name) {
  if (auto count = op->getAttrOfType<IntegerAttr>(name);
      count && count.getInt() <= 0)
    return op->emitOpError("expects a positive '")
           << name << "', but got " << count.getInt();
  return success();
}

/// Checks that the attribute `name` lists distinct arguments of `callee`.
static LogicalResult verifyPositions(auto op, StringRef name,
                                     ArrayRef<int64_t> positions,
                                     FunctionOpInterface callee) {
  SmallVector<bool> seen(callee.getNumArguments());
  for (int64_t position : positions) {
    if (position < 0 || position >= std::ssize(seen))
      return op.emitOpError(name) << " position " << position
                                  << " is out of range: " << op.getCalleeAttr()
                                  << " has " << seen.size() << " arguments";
    if (std::exchange(seen[position], true))
      return op.emitOpError(name) << " names argument " << position << " twice";
  }
  return success();
}

static LogicalResult verifyWrt(RequestOpInterface op,
                               FunctionOpInterface callee) {
  if (failed(verifyPositions(op, "wrt", op.getWrt(), callee)))
    return failure();
  ArrayRef<Type> arguments = callee.getArgumentTypes();
  for (int64_t position : op.getWrt()) {
    if (!hasDerivativeValue(arguments[position]) &&
        !hasShadow(arguments[position]))
      return op.emitOpError("cannot differentiate in argument ")
             << position << " of type " << arguments[position]
             << "; only floats, complex numbers and ranked tensors, sequences, "
                "vectors and buffers of them have gradients";
  }
  return success();
}

static bool isRealScalar(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return isa<FloatType>(
      tensor && tensor.getRank() == 0 ? tensor.getElementType() : type);
}

/// Whether `type` is a float or a dense tensor of floats.
static bool isRealArray(Type type) {
  return getBatchedType(type, 1) && isElementType(getElementTypeOrSelf(type)) &&
         isa<FloatType>(getElementTypeOrSelf(type));
}

/// The CSR type that stands for the dense `jacobian`, whose last `rank` axes
/// are its argument's.
static Type getFlatType(Type jacobian, size_t rank, Attribute encoding) {
  auto count = [](ArrayRef<int64_t> shape) {
    return ShapedType::isStaticShape(shape) ? ShapedType::getNumElements(shape)
                                            : ShapedType::kDynamic;
  };
  ArrayRef<int64_t> shape = getTypeShape(jacobian);
  return RankedTensorType::get(
      {count(shape.drop_back(rank)), count(shape.take_back(rank))},
      getElementTypeOrSelf(jacobian), encoding);
}

static LogicalResult verifyJacobian(RequestOpInterface op,
                                    FunctionOpInterface callee) {
  ArrayRef<int64_t> wrt = op.getWrt();
  if (isa<HessianOp>(op) && wrt.size() != 1)
    return op.emitOpError("expects one position in 'wrt', but got ")
           << wrt.size();
  if (auto mode = op->getAttrOfType<StringAttr>("mode");
      mode && mode != "forward" && mode != "reverse")
    return op.emitOpError("has no mode ")
           << mode << "; there are \"forward\" and \"reverse\"";
  if (failed(verifyPositive(op, "chunk")))
    return failure();
  if (callee.getNumResults() == 0 || !isRealArray(callee.getResultTypes()[0]))
    return op.emitOpError("needs a real scalar or a dense real tensor as the "
                          "first result, but ")
           << op.getCalleeAttr() << " has type " << callee.getFunctionType();
  for (int64_t position : wrt)
    if (Type type = callee.getArgumentTypes()[position]; !isRealArray(type))
      return op.emitOpError("needs a real scalar or a dense real tensor as "
                            "argument ")
             << position << ", but that has type " << type
             << "; pass its numbers as such a tensor, or use 'autodiff.jvp'";

  FunctionType dense = getRequestType(op->getName(), callee, wrt);
  SmallVector<Type> results(dense.getResults());
  for (auto [position, type, written] :
       llvm::zip(llvm::reverse(wrt), llvm::reverse(results),
                 llvm::reverse(op->getResultTypes()))) {
    if (!isSparse(written))
      continue;
    std::optional<SparseFormat> format = SparseFormat::get(written);
    if (!format || !format->hasRows ||
        ArrayRef(format->axes) != ArrayRef<int64_t>{0, 1} ||
        getTypeShape(written).size() != 2)
      return op.emitOpError("can give a sparse result only as a CSR matrix, "
                            "but got ")
             << written;
    type = getFlatType(type,
                       getTypeShape(callee.getArgumentTypes()[position]).size(),
                       cast<RankedTensorType>(written).getEncoding());
  }
  return verifyType(op, dense.clone(dense.getInputs(), results));
}

static LogicalResult verifyRequest(RequestOpInterface op,
                                   FunctionOpInterface callee) {
  if (failed(verifyWrt(op, callee)))
    return failure();

  ArrayRef<Type> results = callee.getResultTypes();
  // The shadows alone seed the gradient of a function without results.
  bool takesShadows = llvm::any_of(op.getWrt(), [&](int64_t position) {
    return hasShadow(callee.getArgumentTypes()[position]);
  });
  if (isa<GradOp, HessianOp>(op) &&
      (results.empty() ? !takesShadows : !isRealScalar(results.front())))
    return op.emitOpError("can differentiate only a real scalar or rank-0 "
                          "tensor as the first result, but ")
           << op.getCalleeAttr() << " has type " << callee.getFunctionType()
           << "; reduce the result, or use 'autodiff.vjp'";

  if (isa<HessianOp, JacobianOp>(op))
    return verifyJacobian(op, callee);

  FunctionType expected = getRequestType(op->getName(), callee, op.getWrt());
  // Version 1 of the dialect has no derivatives for the results that are
  // vectors.
  if (matches(op, getRequestType(op->getName(), callee, op.getWrt(),
                                 isDifferentiable)))
    return success();
  return verifyType(op, expected);
}

static LogicalResult verifyVmap(VmapOp op, FunctionOpInterface callee) {
  if (op.getOver().empty())
    return op.emitOpError("needs at least one position in 'over'");
  SmallVector<Type> inputs(callee.getArgumentTypes()),
      results(callee.getResultTypes());
  int64_t size = getBatchSize(op.getInputs(), op.getOver());
  auto addAxis = [&](Type &type, StringRef what,
                     int64_t position) -> LogicalResult {
    if (Type batched = getBatchedType(type, size))
      return type = batched, success();
    return op.emitOpError("cannot give ")
           << what << " " << position << " of type " << type
           << " a batch axis; only scalars and dense tensors take one"
           << (isSparse(type) ? ", such as the values of a sparse tensor" : "");
  };
  if (failed(verifyPositions(op, "over", op.getOver(), callee)))
    return failure();
  for (int64_t position : op.getOver())
    if (failed(addAxis(inputs[position], "argument", position)))
      return failure();
  for (auto [position, type] : llvm::enumerate(results))
    if (failed(addAxis(type, "result", static_cast<int64_t>(position))))
      return failure();
  return verifyType(op, FunctionType::get(op.getContext(), inputs, results));
}

static LogicalResult verifyImplicit(ImplicitOp op, FunctionOpInterface callee,
                                    SymbolTableCollection &symbols) {
  ArrayRef<Type> arguments = callee.getArgumentTypes();
  if (arguments.empty() || !isRealArray(arguments.front()) ||
      !llvm::equal(callee.getResultTypes(), arguments.take_front(),
                   areCompatible))
    return op.emitOpError("needs a callee that takes a real scalar or a dense "
                          "real tensor first, and returns one like it, but ")
           << op.getCalleeAttr() << " has type " << callee.getFunctionType();
  if (FloatAttr tolerance = op.getToleranceAttr();
      tolerance &&
      !(tolerance.getValueAsDouble() > 0 && tolerance.getValueAsDouble() < 1))
    return op.emitOpError("expects a 'tolerance' between 0 and 1");
  if (failed(verifyPositive(op, "max_iterations")))
    return failure();

  Builder builder(op);
  if (FlatSymbolRefAttr name = op.getSolverAttr()) {
    SmallVector<Type> inputs(arguments);
    inputs.append({arguments.front(), builder.getI1Type()});
    auto solver = symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name);
    if (!solver ||
        !llvm::equal(solver.getArgumentTypes(), inputs, areCompatible) ||
        !llvm::equal(solver.getResultTypes(), arguments.take_front(),
                     areCompatible))
      return op.emitOpError("needs its solver ")
             << name << " to be a function of type "
             << builder.getFunctionType(inputs, arguments.front());
  }
  return verifyType(op, builder.getFunctionType(arguments, arguments.front()));
}

static LogicalResult verifyCustomResult(CustomResultOp op,
                                        FunctionOpInterface callee,
                                        SymbolTableCollection &symbols) {
  auto name = callee->getAttrOfType<FlatSymbolRefAttr>(kFpropAttrName);
  auto fprop =
      name ? symbols.lookupNearestSymbolFrom<func::FuncOp>(op, name) : nullptr;
  if (!fprop)
    return op.emitOpError("needs a callee with '") << kFpropAttrName << "'";
  SmallVector<Type> inputs(callee.getArgumentTypes());
  llvm::append_range(inputs, fprop.getResultTypes());
  return verifyType(
      op, FunctionType::get(op.getContext(), inputs, callee.getResultTypes()));
}

LogicalResult requests::verifyCalleeOp(Operation *op,
                                       SymbolTableCollection &symbols) {
  auto name = op->getAttrOfType<FlatSymbolRefAttr>("callee");
  auto callee = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(op, name);
  if (!callee)
    return op->emitOpError("refers to ") << name << ", which is not a function";
  if (failed(autodiff::detail::verifyAttributes(op)))
    return failure();
  if (lacksRank(callee.getResultTypes()))
    return op->emitOpError("needs to know the rank of each result of ")
           << name << "; give it one with 'tensor.cast'";
  if (auto vmap = dyn_cast<VmapOp>(op))
    return verifyVmap(vmap, callee);
  if (auto root = dyn_cast<ImplicitOp>(op))
    return verifyImplicit(root, callee, symbols);
  if (auto result = dyn_cast<CustomResultOp>(op))
    return verifyCustomResult(result, callee, symbols);
  return verifyRequest(cast<RequestOpInterface>(op), callee);
}
