//===- Ops.h - Every op of the autodiff dialect -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// An op's builder takes its operands, then its attributes as plain C++ values,
// then the result's element type if the caller chooses it. It infers the result
// types. Given bad arguments, it builds an op that fails to verify.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_OPS_H
#define AUTODIFF_IR_OPS_H

#include "autodiff/IR/Dialect.h"
#include "autodiff/IR/Shapes.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::autodiff {
/// The value of an attribute that is true by default.
struct Switch {
  Switch(bool isOn) : isOn(isOn) {}
  bool isOn;
};
} // namespace mlir::autodiff

#define GET_OP_CLASSES
#include "autodiff/IR/ComplexOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/ElementwiseOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/FactorizationOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/FourierOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/GradientOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/LinearAlgebraOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/NetworkOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/RandomOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/ReductionOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/SequenceOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/ShapeOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/SparseOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/SparsityOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/SpecialOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/SpectralOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/StatisticsOps.h.inc"
#define GET_OP_CLASSES
#include "autodiff/IR/WindowOps.h.inc"

#endif // AUTODIFF_IR_OPS_H
