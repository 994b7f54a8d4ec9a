//===- Remarks.h - What the pass tells its user -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_REMARKS_H
#define AUTODIFF_LIB_DIFFERENTIATION_REMARKS_H

#include "mlir/IR/Value.h"

namespace mlir::autodiff {

/// Emits an analysis remark, in the category `autodiff`, that `value` is saved.
/// `when` says how often or for what, and `why` gives the reason.
void remarkSaved(Value value, StringRef when, StringRef why);

/// Does that for the values that an op before `border` makes and the backward
/// code after it reads.
void remarkSavedAcross(Operation *border);

/// The start of the advice in an error at `op`, which names the upstream pass
/// that would lower it. Empty if there is no such pass.
std::string suggestLowering(Operation *op);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_REMARKS_H
