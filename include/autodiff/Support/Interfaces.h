//===- Interfaces.h - Interfaces below the dialects -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_SUPPORT_INTERFACES_H
#define AUTODIFF_SUPPORT_INTERFACES_H

#include "mlir/IR/OpDefinition.h"

#include "autodiff/Support/Interfaces.h.inc"

namespace mlir::autodiff {

template <typename ConcreteOp>
class GuardsResults : public OpTrait::TraitBase<ConcreteOp, GuardsResults> {};

} // namespace mlir::autodiff

#endif // AUTODIFF_SUPPORT_INTERFACES_H
