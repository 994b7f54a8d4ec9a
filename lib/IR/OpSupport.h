//===- OpSupport.h - What generated op definitions call ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// All ops share one parser, printer and builder. They are driven by a table of
// each op's arguments, which Base.td generates.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_IR_OPSUPPORT_H
#define AUTODIFF_LIB_IR_OPSUPPORT_H

#include "autodiff/IR/Inference.h"
#include "autodiff/IR/Ops.h"

namespace mlir::autodiff {

enum class ArgumentKind : uint8_t {
  Operand,
  /// An operand whose value decides the result's shape.
  Extents,
  Operands,
  OptionalOperand,
  Flag,
  Float,
  Integer,
  Integers,
  String,
  Switch,
  Symbol,
  Table,
  Norm,
};

struct Argument {
  StringLiteral name;
  ArgumentKind kind;
  bool required;
};

namespace detail {

//===----------------------------------------------------------------------===//
// Building
//===----------------------------------------------------------------------===//

void addArgument(OperationState &state, StringRef name, ValueRange operands);
void addArgument(OperationState &state, StringRef name, bool flag);
void addArgument(OperationState &state, StringRef name, double value);
void addArgument(OperationState &state, StringRef name, int64_t value);
void addArgument(OperationState &state, StringRef name,
                 ArrayRef<int64_t> values);
void addArgument(OperationState &state, StringRef name, StringRef text);
void addArgument(OperationState &state, StringRef name, Switch value);
void addArgument(OperationState &state, StringRef name, FftNorm norm);
void addArgument(OperationState &state, StringRef name,
                 DenseIntElementsAttr table);

inline void addArgument(OperationState &state, StringRef name,
                        FlatSymbolRefAttr symbol) {
  state.addAttribute(name, symbol);
}
inline void addArgument(OperationState &state, StringRef name, Value operand) {
  if (operand)
    state.addOperands(operand);
}
template <typename T>
void addArgument(OperationState &state, StringRef name,
                 std::optional<T> value) {
  if (value)
    addArgument(state, name, *value);
}

/// Runs `OpTy::infer` on the arguments in `state`.
template <typename OpTy>
LogicalResult inferFromState(Inference &inference, OperationState &state) {
  typename OpTy::Adaptor::Properties properties;
  if constexpr (OpTy::hasProperties())
    for (NamedAttribute attribute : state.attributes)
      OpTy::setInherentAttr(properties, attribute.getName(),
                            attribute.getValue());
  // The adaptor needs a dictionary, even an empty one, from whose context it
  // builds default attribute values.
  return OpTy::infer(inference, {ValueRange(state.operands),
                                 DictionaryAttr::get(state.getContext()),
                                 OpaqueProperties(&properties)});
}

using InferFn = LogicalResult (*)(Inference &, OperationState &);

void addResults(OperationState &state, InferFn infer, unsigned numResults,
                Type elementType);

template <typename OpTy>
void addResults(OperationState &state, unsigned numResults,
                Type elementType = nullptr) {
  addResults(state, inferFromState<OpTy>, numResults, elementType);
}

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

/// Parses `, name = value` and `, flag` for `arguments`, then a dictionary.
ParseResult parseAttributes(OpAsmParser &parser, OperationState &state,
                            ArrayRef<Argument> arguments);
void printAttributes(OpAsmPrinter &printer, Operation *op,
                     ArrayRef<Argument> arguments);

ParseResult parse(OpAsmParser &parser, OperationState &state,
                  ArrayRef<Argument> arguments, InferFn infer,
                  bool takesElementType);

template <typename OpTy>
ParseResult parse(OpAsmParser &parser, OperationState &state,
                  ArrayRef<Argument> arguments) {
  return parse(parser, state, arguments, inferFromState<OpTy>,
               OpTy::kTakesElementType);
}

void print(OpAsmPrinter &printer, Operation *op, InferFn infer,
           bool takesElementType, ArrayRef<Argument> arguments);

//===----------------------------------------------------------------------===//
// Semantics
//===----------------------------------------------------------------------===//

/// Rejects attributes that belong neither to `op` nor to a dialect. Otherwise a
/// misspelt attribute would silently leave the default in force.
LogicalResult verifyAttributes(Operation *op);

Speculation::Speculatability getSpeculatability(Operation *op);

LogicalResult reifyResultShapes(Operation *op, OpBuilder &builder,
                                ReifiedRankedShapedTypeDims &shapes);

/// `value`, if it has the type of `op`'s result, and otherwise null.
OpFoldResult foldTo(Operation *op, Value value);

} // namespace detail
} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_IR_OPSUPPORT_H
