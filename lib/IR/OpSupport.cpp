//===- OpSupport.cpp - What generated op definitions call -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "OpSupport.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"

using namespace mlir;
using namespace mlir::autodiff;
namespace support = mlir::autodiff::detail;

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

void support::addArgument(OperationState &state, StringRef,
                          ValueRange operands) {
  state.addOperands(operands);
}

void support::addArgument(OperationState &state, StringRef name, bool flag) {
  if (flag)
    state.addAttribute(name, BoolAttr::get(state.getContext(), true));
}

void support::addArgument(OperationState &state, StringRef name, double value) {
  state.addAttribute(name, Builder(state.getContext()).getF64FloatAttr(value));
}

void support::addArgument(OperationState &state, StringRef name,
                          int64_t value) {
  state.addAttribute(name,
                     Builder(state.getContext()).getI64IntegerAttr(value));
}

void support::addArgument(OperationState &state, StringRef name,
                          ArrayRef<int64_t> values) {
  state.addAttribute(name, DenseI64ArrayAttr::get(state.getContext(), values));
}

void support::addArgument(OperationState &state, StringRef name,
                          StringRef text) {
  state.addAttribute(name, StringAttr::get(state.getContext(), text));
}

void support::addArgument(OperationState &state, StringRef name, Switch value) {
  if (!value.isOn)
    state.addAttribute(name, BoolAttr::get(state.getContext(), false));
}

void support::addArgument(OperationState &state, StringRef name,
                          DenseIntElementsAttr table) {
  if (table)
    state.addAttribute(name, table);
}

void support::addArgument(OperationState &state, StringRef name, FftNorm norm) {
  state.addAttribute(name, FftNormAttr::get(state.getContext(), norm));
}

void support::addResults(OperationState &state, InferFn infer,
                         unsigned numResults, Type elementType) {
  Inference inference(std::nullopt, state.name.getStringRef(),
                      ArrayRef(&elementType, elementType ? 1 : 0));
  if (succeeded(infer(inference, state)))
    return state.addTypes(inference.getResults());
  // Inference has failed, which the verifier will report. Until then the op
  // needs some result type.
  state.types.append(numResults, state.operands.empty()
                                     ? NoneType::get(state.getContext())
                                     : state.operands.front().getType());
}

//===----------------------------------------------------------------------===//
// Attributes
//===----------------------------------------------------------------------===//

static bool isAttribute(const Argument &argument) {
  return argument.kind >= ArgumentKind::Flag;
}

static ParseResult parseValue(OpAsmParser &parser, OperationState &state,
                              const Argument &argument) {
  auto add = [&](auto value) {
    support::addArgument(state, argument.name, value);
    return success();
  };
  if (argument.kind == ArgumentKind::Flag)
    return add(true);
  if (parser.parseEqual())
    return failure();
  if (argument.kind == ArgumentKind::Float) {
    double value = 0;
    if (succeeded(parser.parseOptionalKeyword("inf")))
      return add(HUGE_VAL);
    return parser.parseFloat(value) ? failure() : add(value);
  }
  if (argument.kind == ArgumentKind::Switch) {
    BoolAttr value;
    return parser.parseAttribute(value, argument.name, state.attributes);
  }
  if (argument.kind == ArgumentKind::Symbol) {
    FlatSymbolRefAttr value;
    return parser.parseAttribute(value, argument.name, state.attributes);
  }
  if (argument.kind == ArgumentKind::Table) {
    DenseIntElementsAttr value;
    return parser.parseAttribute(value, argument.name, state.attributes);
  }
  if (argument.kind == ArgumentKind::Norm) {
    FailureOr<FftNorm> norm = FieldParser<FftNorm>::parse(parser);
    return failed(norm) ? failure() : add(*norm);
  }
  if (argument.kind == ArgumentKind::Integer) {
    int64_t value = 0;
    return parser.parseInteger(value) ? failure() : add(value);
  }
  if (argument.kind == ArgumentKind::String) {
    std::string text;
    return parser.parseString(&text) ? failure() : add(StringRef(text));
  }
  SmallVector<int64_t> values;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
        return parser.parseInteger(values.emplace_back());
      }))
    return failure();
  return add(ArrayRef(values));
}

static ParseResult parseNamedValue(OpAsmParser &parser, OperationState &state,
                                   ArrayRef<Argument> arguments) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<StringRef> names;
  for (const Argument &argument :
       llvm::make_filter_range(arguments, isAttribute)) {
    if (succeeded(parser.parseOptionalKeyword(argument.name)))
      return parseValue(parser, state, argument);
    names.push_back(argument.name);
  }
  if (names.empty())
    return parser.emitError(loc, "takes no further operand or attribute");
  return parser.emitError(loc, "expected an attribute: ")
         << llvm::join(names, ", ");
}

/// Parses the dictionary that may follow the named values, and checks both.
static ParseResult finishAttributes(OpAsmParser &parser, OperationState &state,
                                    ArrayRef<Argument> arguments) {
  auto emitError = [&] { return parser.emitError(parser.getNameLoc()); };
  if (parser.parseOptionalAttrDict(state.attributes))
    return failure();
  if (std::optional<NamedAttribute> twice = state.attributes.findDuplicate())
    return emitError() << "is given " << twice->getName() << " twice";
  for (const Argument &argument : arguments)
    if (isAttribute(argument) && argument.required &&
        !state.attributes.get(argument.name))
      return emitError() << "requires attribute '" << argument.name << "'";
  return state.name.verifyInherentAttrs(state.attributes, emitError);
}

ParseResult support::parseAttributes(OpAsmParser &parser, OperationState &state,
                                     ArrayRef<Argument> arguments) {
  while (succeeded(parser.parseOptionalComma()))
    if (parseNamedValue(parser, state, arguments))
      return failure();
  return finishAttributes(parser, state, arguments);
}

void support::printAttributes(OpAsmPrinter &printer, Operation *op,
                              ArrayRef<Argument> arguments) {
  for (const Argument &argument :
       llvm::make_filter_range(arguments, isAttribute)) {
    Attribute value = op->getAttr(argument.name);
    if (!value || value == BoolAttr::get(op->getContext(),
                                         argument.kind == ArgumentKind::Switch))
      continue;
    printer << ", " << argument.name;
    if (argument.kind == ArgumentKind::Flag)
      continue;
    printer << " = ";
    if (auto values = dyn_cast<DenseI64ArrayAttr>(value))
      values.print(printer);
    else if (auto norm = dyn_cast<FftNormAttr>(value))
      printer << stringifyFftNorm(norm.getValue());
    else if (argument.kind == ArgumentKind::Table)
      printer << value;
    else
      printer.printAttributeWithoutType(value);
  }
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
}

LogicalResult support::verifyAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    if (attribute.getName().strref().contains('.'))
      continue;
    InFlightDiagnostic error = op->emitOpError("has no attribute '")
                               << attribute.getName().strref() << "'";
    StringRef separator = "; it takes ";
    for (StringAttr name : op->getName().getAttributeNames())
      error << std::exchange(separator, ", ") << name.strref();
    return error;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Whole ops
//===----------------------------------------------------------------------===//

static ParseResult
parseOperands(OpAsmParser &parser, OperationState &state,
              ArrayRef<Argument> arguments,
              SmallVectorImpl<OpAsmParser::UnresolvedOperand> &operands) {
  if (parser.parseOperand(operands.emplace_back()))
    return failure();
  while (succeeded(parser.parseOptionalComma())) {
    OpAsmParser::UnresolvedOperand operand;
    OptionalParseResult parsed = parser.parseOptionalOperand(operand);
    if (!parsed.has_value()) {
      if (parseNamedValue(parser, state, arguments))
        return failure();
      break;
    }
    if (*parsed)
      return failure();
    operands.push_back(operand);
  }
  size_t expected = arguments.size() - llvm::count_if(arguments, isAttribute);
  auto has = [&](ArgumentKind kind) {
    return llvm::is_contained(
        llvm::map_range(arguments, [](const Argument &a) { return a.kind; }),
        kind);
  };
  // A list after other operands may be empty.
  bool hasOptional =
      has(ArgumentKind::OptionalOperand) || has(ArgumentKind::Operands);
  if (operands.size() + hasOptional < expected ||
      (operands.size() > expected && !has(ArgumentKind::Operands)))
    return parser.emitError(parser.getNameLoc(), "expects ")
           << expected << " operands, but got " << operands.size();
  return success();
}

/// Verifies the op that defines `operand`, if inference will read its contents.
/// Inference reads constants and shapes, and during parsing nothing has
/// verified those ops yet.
static LogicalResult verifyContents(Value operand) {
  Operation *op = operand.getDefiningOp();
  if (!op || !(op->hasTrait<OpTrait::ConstantLike>() ||
               isa<ShapeOfOp, tensor::FromElementsOp>(op)))
    return success();
  if (isa<tensor::FromElementsOp>(op))
    for (Value entry : op->getOperands())
      if (!isa<TensorType>(entry.getType()) && failed(verifyContents(entry)))
        return failure();
  return op->getName().verifyInvariants(op);
}

ParseResult support::parse(OpAsmParser &parser, OperationState &state,
                           ArrayRef<Argument> arguments, InferFn infer,
                           bool takesElementType) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  if (arguments.front().kind == ArgumentKind::Operands &&
      succeeded(parser.parseOptionalArrow()))
    return failure(parser.parseTypeList(state.types) ||
                   parser.parseOptionalAttrDict(state.attributes));
  if (parseOperands(parser, state, arguments, operands) ||
      parseAttributes(parser, state, arguments) ||
      parser.parseColonTypeList(types))
    return failure();
  if (types.size() == 1)
    types.resize(operands.size(), types.front());
  if (parser.resolveOperands(operands, types, parser.getNameLoc(),
                             state.operands))
    return failure();
  if (succeeded(parser.parseOptionalArrow()))
    return parser.parseTypeList(state.types);

  SmallVector<Type, 1> chosen;
  if (takesElementType &&
      (parser.parseKeyword("to", " and an element type, or '->' and a type") ||
       parser.parseType(chosen.emplace_back())))
    return failure();
  if (takesElementType && isa<ShapedType>(chosen.front()))
    return parser.emitError(parser.getNameLoc(),
                            "takes an element type after 'to', or the whole "
                            "result type after '->'");
  for (Value operand : state.operands)
    if (failed(verifyContents(operand)))
      return failure();
  Inference inference(state.location, state.name.getStringRef(), chosen);
  if (failed(infer(inference, state)))
    return failure();
  state.addTypes(inference.getResults());
  return success();
}

void support::print(OpAsmPrinter &printer, Operation *op, InferFn infer,
                    bool takesElementType, ArrayRef<Argument> arguments) {
  if (op->getNumOperands() == 0) {
    printer << " -> " << op->getResultTypes();
    return printer.printOptionalAttrDict(op->getAttrs());
  }
  printer << " " << op->getOperands();
  printAttributes(printer, op, arguments);
  printer << " : ";
  if (llvm::all_equal(op->getOperandTypes()))
    printer << op->getOperand(0).getType();
  else
    printer << op->getOperandTypes();

  // A result type that depends on the value of an operand is always printed.
  bool readsExtents = llvm::any_of(arguments, [](const Argument &argument) {
    return argument.kind == ArgumentKind::Extents;
  });
  OperationState state(op->getLoc(), op->getName(), op->getOperands(), {},
                       op->getAttrs());
  Inference inference(std::nullopt, "",
                      takesElementType ? TypeRange(op->getResultTypes())
                                       : TypeRange());
  if (readsExtents || failed(infer(inference, state)) ||
      !llvm::equal(inference.getResults(), op->getResultTypes()))
    printer << " -> " << op->getResultTypes();
  else if (takesElementType)
    printer << " to " << getElementTypeOrSelf(op->getResult(0));
}

Speculation::Speculatability support::getSpeculatability(Operation *op) {
  // An op can fail at run time only because of a dynamic extent or an integer
  // operand: an index, an entry of a shape, a divisor or an exponent.
  auto cannotFail = [](Value operand) {
    return !isa<SequenceType>(operand.getType()) &&
           ShapedType::isStaticShape(getShape(operand)) &&
           (isDifferentiable(operand.getType()) ||
            getElementTypeOrSelf(operand).isInteger(1));
  };
  return !lacksRank(op) && llvm::all_of(op->getOperands(), cannotFail)
             ? Speculation::Speculatable
             : Speculation::NotSpeculatable;
}

OpFoldResult support::foldTo(Operation *op, Value value) {
  if (value && value.getType() == op->getResult(0).getType() && !lacksRank(op))
    return value;
  return nullptr;
}
