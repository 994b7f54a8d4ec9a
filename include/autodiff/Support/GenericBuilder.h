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

/// Builds `linalg.generic` ops over one iteration space from a *draft*, a
/// scratch block of scalar code.
///
/// Write any scalar code into the draft, then ask for ops that output some of
/// its values. Each op gets only the inputs and the code that it needs, and the
/// right iterator types. If no operand determines the extent of a loop, the op
/// gets an extra operand that supplies only its shape.
class GenericBuilder {
public:
  /// Each op is built at the insertion point that `builder` has when the op is
  /// asked for.
  GenericBuilder(ImplicitLocOpBuilder &builder, ArrayRef<OpFoldResult> extents);
  GenericBuilder(const GenericBuilder &) = delete;
  GenericBuilder &operator=(const GenericBuilder &) = delete;
  ~GenericBuilder();

  /// A builder that appends to the draft.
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

  /// Includes the draft's `op` in every op that is built, for its side effect.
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

  /// Builds one op with `outputs`. It leaves out the loops in `dropped`, on
  /// which nothing may depend.
  ResultRange build(ArrayRef<Output> outputs,
                    const llvm::SmallBitVector &dropped = {});
  Value build(const Output &output) { return build(ArrayRef(output)).front(); }

  /// Builds a tensor of `value` with one axis for each of `loops`. They must
  /// include every loop that `value` depends on.
  Value buildMap(Value value, ArrayRef<unsigned> loops);
  Value buildMap(Value value);

  /// Returns a tensor that holds `value` and the indexing map that reads it. A
  /// new tensor has no axis along which `value` is constant.
  std::pair<Value, AffineMap> tabulate(Value value);

  /// The sum of `value` over the iteration space, as a scalar.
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
