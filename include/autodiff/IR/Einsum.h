//===- Einsum.h - Equations in Einstein's notation --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_EINSUM_H
#define AUTODIFF_IR_EINSUM_H

#include "mlir/IR/TypeRange.h"
#include "llvm/Support/Error.h"

namespace mlir::autodiff {

/// The equation of an `autodiff.einsum`. Each axis has a *label*. The axes of
/// an ellipsis and then the letters are numbered from 0.
struct EinsumEquation {
  using Labels = SmallVector<unsigned>;

  /// Reads `text` for operands of `types`, which must be ranked tensors.
  static llvm::Expected<EinsumEquation> parse(StringRef text, TypeRange types);

  SmallVector<Labels> inputs;
  Labels output;
  unsigned numLabels = 0;
};

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_EINSUM_H
