//===- GenericBuilder.h - Builds linalg.generic lazily ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_GENERICBUILDER_H
#define AUTODIFF_SUPPORT_GENERICBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::autodiff {

/// Builds `linalg.generic` ops over one box from a draft of their body.
///
/// Write any scalar code into the draft, then ask for ops that output some of
/// its values. Each gets only the inputs and the code that it needs, the right
/// iterator types, and a shape-only operand for loops that no other bounds.
class GenericBuilder {
public:
  /// The ops appear wherever `builder` points when they are asked for.
  GenericBuilder(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents);
  GenericBuilder(const GenericBuilder &) = delete;
  GenericBuilder &operator=(const GenericBuilder &) = delete;
  ~GenericBuilder();

  /// Points at the end of the draft.
  ImplicitLocOpBuilder &getDraft() { return draftBuilder; }
  ArrayRef<OpFoldResult> getExtents() const { return extents; }

  /// Whether `extent` is known to be that of `loop`.
  bool hasExtent(unsigned loop, OpFoldResult extent) const;

  /// The map that has one result for each of `loops`.
  AffineMap getMap(ArrayRef<unsigned> loops) const;
  AffineMap getIdentityMap() const;

  /// The element of `operand` that `map` addresses, or the scalar `operand`.
  Value read(Value operand, AffineMap map);
  Value read(Value tensor) { return read(tensor, getIdentityMap()); }
  Value getIndex(unsigned loop);
  SmallVector<Value> getIndices();
  /// Maps the arguments of the body of `op` to the elements of its operands.
  IRMapping readOperands(linalg::LinalgOp op);

  /// Makes each op include `op`, of the draft, for its side effect.
  void require(Operation *op) { required.push_back(op); }

  /// The loops that `value` depends on.
  llvm::SmallBitVector getLoopsOf(Value value) const;

  /// Stores or combines `value` into the element of `init` at `map`.
  struct Output {
    Value value;
    Value init;
    AffineMap map;
    arith::AtomicRMWKind kind = arith::AtomicRMWKind::assign;
  };

  /// One op with `outputs`. It leaves out the loops that are `dropped`, on
  /// which nothing may depend.
  ResultRange build(ArrayRef<Output> outputs,
                    const llvm::SmallBitVector &dropped = {});
  Value build(const Output &output) { return build(ArrayRef(output)).front(); }

  /// A new tensor of `value` that has one axis for each of `loops`, which
  /// include those that it depends on.
  Value buildMap(Value value, ArrayRef<unsigned> loops);
  Value buildMap(Value value);

  /// An operand and a map that read `value`, with no axis that it is constant
  /// along.
  std::pair<Value, AffineMap> tabulate(Value value);

  /// The sum of `value` over the box, as a scalar.
  Value buildTotal(Value value);

private:
  ImplicitLocOpBuilder &builder;
  SmallVector<OpFoldResult> extents;
  Block *draft;
  ImplicitLocOpBuilder draftBuilder;
  /// What each argument of the draft reads.
  SmallVector<std::pair<Value, AffineMap>> reads;
  SmallVector<Operation *> required;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_GENERICBUILDER_H
