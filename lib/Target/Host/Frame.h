//===- Frame.h - Values that a function keeps in memory ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_TARGET_HOST_FRAME_H
#define AUTODIFF_LIB_TARGET_HOST_FRAME_H

#include "autodiff/Kernel/IR/KernelOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::autodiff::kernel {

/// A buffer that each call of a function allocates, with slots for scalars and
/// buffer descriptors. If no slot is added, no code is generated.
class Frame {
public:
  explicit Frame(func::FuncOp function) : function(function) {}

  static bool canHold(Type type);

  struct Slot {
    Type type;
    int64_t offset;
  };
  Slot addSlot(Type type);
  void store(OpBuilder &builder, Value value, Slot slot);
  Value load(OpBuilder &builder, Location loc, Slot slot);

  /// Loads `value` before `user`. The first time, it also stores the value
  /// right after its definition.
  Value reload(Value value, Operation *user);

  /// Whether `op` allocates the frame, or is part of a store that `reload` has
  /// inserted. Such an op must stay next to the definition that it follows.
  bool isSpillOp(Operation *op) const { return spillOps.contains(op); }
  bool isBuffer(Value value) { return buffer && value == buffer.getResult(); }

  /// Gives the buffer its size, and releases it where the function returns.
  void finish();

private:
  Value buildAddress(OpBuilder &builder, Location loc, Slot slot);

  func::FuncOp function;
  AllocOp buffer;
  int64_t numBytes = 0;
  DenseMap<Value, Slot> slots;
  DenseSet<Operation *> spillOps;
};

/// Roughly the registers that a value of `type` takes.
size_t countWords(Type type);

/// If `op` is a loop or a branch that carries or yields more than `maxWords`
/// words, replaces it by one that passes those values through `frame`.
void passThroughFrame(Operation *op, Frame &frame, size_t maxWords);

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_LIB_TARGET_HOST_FRAME_H
