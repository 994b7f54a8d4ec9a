//===- IndexInference.h - Shape functions as index arithmetic ---*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_INDEXINFERENCE_H
#define AUTODIFF_IR_INDEXINFERENCE_H

#include "autodiff/IR/Inference.h"
#include "autodiff/Support/Index.h"

namespace mlir::autodiff {

/// Runs a shape function on `index` values, and so builds the code that
/// computes an op's result extents. It assumes that every check holds.
class IndexInference : public Inference {
public:
  IndexInference(ImplicitLocOpBuilder &builder, Operation *op);

  /// The shape of each result. An extent that depends on the elements of an
  /// operand is null.
  SmallVector<SmallVector<OpFoldResult>> run();

  Dims getDims(Value value) override;

protected:
  Dim wrap(OpFoldResult value);
  Dims wrap(ArrayRef<OpFoldResult> values);
  /// The value of `dim`, or null if it is unknown.
  OpFoldResult unwrap(Dim dim) const;

  Dim getValue(Value index) override { return wrap(index); }
  Dims getEntries(Value shape) override;
  Dim compute(Dim::Operator kind, ArrayRef<Dim> operands) override;
  void require(Dim, Describe) override {}
  Dim equate(Dim a, Dim b, Describe) override;
  void requireFit(Dim, Dim, Describe) override {}
  Dim combine(Dim a, Dim b, Describe describe) override;

private:
  ImplicitLocOpBuilder &builder;
  Operation *op;
  SmallVector<Value> symbols;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_INDEXINFERENCE_H
