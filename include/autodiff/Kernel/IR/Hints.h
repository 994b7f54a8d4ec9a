//===- Hints.h - What a nest may promise its back end ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_KERNEL_IR_HINTS_H
#define AUTODIFF_KERNEL_IR_HINTS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::autodiff::kernel {

/// On a store, promises that different iterations of the first loop of the
/// outermost nest never write the same element, even though the indices do not
/// prove it.
inline constexpr StringLiteral kExclusiveAttrName = "ad_kernel.exclusive";

/// On a read, marks the tensor as a residual that is saved instead of a larger
/// one. Its producer must not fuse with the reader, which would undo the
/// saving.
inline constexpr StringLiteral kResidualAttrName = "ad_kernel.residual";

/// On the store of a map that copies a tensor into a better layout. Inlining
/// the map would undo that.
inline constexpr StringLiteral kRelayoutAttrName = "ad_kernel.relayout";

/// On an `scf.if` without results or an `else`, promises that running its body
/// changes nothing where the condition is false. A vector then needs no mask.
inline constexpr StringLiteral kOptionalAttrName = "ad_kernel.optional";

/// On an allocation of a static shape, gives the position of the result of the
/// entry that it becomes. It may then use an array that the caller has lent.
inline constexpr StringLiteral kResultAttrName = "ad_kernel.result";

} // namespace mlir::autodiff::kernel

#endif // AUTODIFF_KERNEL_IR_HINTS_H
