//===- Steps.h - The steps that raise one function --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_RAISING_STEPS_H
#define AUTODIFF_LIB_RAISING_STEPS_H

#include "autodiff/Raising/Raising.h"

namespace mlir::autodiff::raising {

using Obstacles = SmallVectorImpl<Obstacle>;

/// Rewrites the branches and the `affine` ops of `function` to `scf`.
void structureControlFlow(func::FuncOp function, Obstacles &obstacles);

void lowerAffine(func::FuncOp function);

/// Rewrites the parallel loops that use buffers to `scf.for`, and removes the
/// regions that only mark a scope.
void serializeLoops(func::FuncOp function);

void raiseTosa(func::FuncOp function);

/// This leaves loads and stores of buffers, so it runs before `raiseBuffers`.
void raiseVectors(func::FuncOp function, Obstacles &obstacles);

void raiseEncodings(func::FuncOp function);

void raiseBuffers(func::FuncOp function, Obstacles &obstacles);

/// Turns the loop nests on cells whose iterations are independent into
/// `linalg`.
void raiseNests(func::FuncOp function);

/// The parts of `getRaisedType` for vectors and for sparse encodings.
Type getRaisedVectorType(Type type);
Type getRaisedEncodedType(Type type);

/// Converts between a vector and a tensor, element by element.
Value convertVector(ImplicitLocOpBuilder &builder, Value value, Type type);

/// Makes `function` take `inputs`, and return `results` and then its `written`
/// arguments. Its body converts from and to the types that it had. Returns the
/// arguments as those types.
SmallVector<Value> retypeSignature(func::FuncOp function, ArrayRef<Type> inputs,
                                   ArrayRef<Type> results,
                                   ArrayRef<unsigned> written);

/// Gives the results and the block arguments within `function` the types that
/// `convert` returns. It then removes the casts that have become identities.
void retype(func::FuncOp function, function_ref<Type(Type)> convert);

/// Whether an op within `root` has a type that `matches`.
bool hasType(Operation *root, function_ref<bool(Type)> matches);

/// The `roots`, and the functions that they call or name as rules,
/// transitively.
SetVector<Operation *> findReached(SymbolTable &symbols,
                                   ArrayRef<Operation *> roots);

/// Whether an op within `root`, or within a function that it calls, `matches`.
bool reachesOp(SymbolTable &symbols, Operation *root,
               function_ref<bool(Operation *)> matches);

/// Whether `op` has a type that raising changes, or is in a raised dialect.
bool isRaised(Operation *op);

} // namespace mlir::autodiff::raising

#endif // AUTODIFF_LIB_RAISING_STEPS_H
