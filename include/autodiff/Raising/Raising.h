//===- Raising.h - Other dialects as tensor code ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Derivative rules exist for ops on values in structured control flow. Raising
// brings other code into that form: buffers, vectors, `affine`, `cf`, `tosa`,
// some sparse encodings, and the functions of other dialects.
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RAISING_RAISING_H
#define AUTODIFF_RAISING_RAISING_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/SymbolTable.h"

namespace mlir::autodiff {

/// Adds the dialects whose ops raising builds.
void addRaisingDialects(DialectRegistry &registry);

/// The tensor type that stands for a buffer, a vector, or a sparse tensor with
/// blocks or without a sparse level. Any other type stands for itself.
Type getRaisedType(Type type);

/// The reason why a buffer or an op was left as it is.
struct Obstacle {
  Location loc;
  std::string message;
};

/// A function that computes on values what another does with buffers. It takes
/// the other's arguments and then the contents of `globals`. It returns the
/// other's results and then the final contents of the buffers that it writes.
struct RaisedFunction {
  func::FuncOp function;
  SmallVector<memref::GlobalOp> globals;
  /// The positions of the written buffers among the arguments of `function`.
  SmallVector<unsigned> written;
  SmallVector<Obstacle, 0> obstacles;
};

/// Whether `function`, or one that it calls, has anything to raise.
bool needsRaising(SymbolTable &symbols, FunctionOpInterface function);

/// Adds raised, private copies of `function` and its callees to `symbols`.
RaisedFunction raiseFunction(SymbolTable &symbols,
                             FunctionOpInterface function);

/// The code around a call of a raised function, where its caller still has
/// buffers.
class Border {
public:
  /// Builds the arguments of `raised` from the original `operands`. The call
  /// fails if two buffers overlap and one is written. The `shadows` count as
  /// written buffers too.
  Border(ImplicitLocOpBuilder &builder, const RaisedFunction &raised,
         ValueRange operands, ValueRange shadows = {});

  ArrayRef<Value> getArguments() const { return arguments; }

  /// Stores the written buffers among the `results` of the raised function, and
  /// returns the others as the original `types`.
  SmallVector<Value> finish(ValueRange results, TypeRange types);

private:
  ImplicitLocOpBuilder &builder;
  SmallVector<Value> arguments, written;
};

/// Converts `value` to or from its raised type. A tensor that is made from a
/// buffer is a copy if the buffer `isOverwritten` while the tensor is in use.
Value convertAtBorder(ImplicitLocOpBuilder &builder, Value value, Type type,
                      bool isOverwritten = false);

/// Copies `tensor` into `buffer`.
void storeTensor(ImplicitLocOpBuilder &builder, Value tensor, Value buffer);

/// The positions of the buffer arguments that `function` may write.
SmallVector<unsigned> findWrittenArguments(FunctionOpInterface function);

/// Changes `function` to take and return raised types, for a host that passes
/// arrays. Its written buffers become further results, and their positions are
/// returned. With `keepsBuffers`, only the other types change.
SmallVector<unsigned> raiseSignature(func::FuncOp function,
                                     bool keepsBuffers = false);

} // namespace mlir::autodiff

#endif // AUTODIFF_RAISING_RAISING_H
