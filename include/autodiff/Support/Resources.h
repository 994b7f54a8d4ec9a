//===- Resources.h - The data of dense_resource ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_RESOURCES_H
#define AUTODIFF_SUPPORT_RESOURCES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"

namespace mlir::autodiff::upstream {

/// A copy of the resource's elements. It is an error at `loc` if they were
/// elided, or do not fit the type.
FailureOr<DenseElementsAttr> readResource(DenseResourceElementsAttr resource,
                                          Location loc);

} // namespace mlir::autodiff::upstream

#endif // AUTODIFF_SUPPORT_RESOURCES_H
