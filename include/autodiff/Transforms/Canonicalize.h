//===- Canonicalize.h - Sound canonicalization ------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_TRANSFORMS_CANONICALIZE_H
#define AUTODIFF_TRANSFORMS_CANONICALIZE_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::autodiff {

/// The canonicalization patterns of all loaded dialects, which are kept from
/// the ops for which they assume equal shapes.
RewritePatternSet getSoundCanonicalizations(MLIRContext *context);

} // namespace mlir::autodiff

#endif // AUTODIFF_TRANSFORMS_CANONICALIZE_H
