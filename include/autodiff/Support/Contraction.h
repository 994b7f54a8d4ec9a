//===- Contraction.h - Building contractions --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_CONTRACTION_H
#define AUTODIFF_SUPPORT_CONTRACTION_H

#include "autodiff/Support/Scalar.h"

namespace mlir::autodiff {

/// Whether each loop is the whole index of some axis, and so has an extent.
bool boundsAllLoops(ArrayRef<AffineMap> maps);

/// Builds a `linalg` op that adds the products of the first two `operands` to
/// the third, and returns its result. It is a named op, such as
/// `linalg.matmul`, if one has these indexing maps.
Value buildContraction(ScalarBuilder &builder, ValueRange operands,
                       ArrayRef<AffineMap> maps);

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_CONTRACTION_H
