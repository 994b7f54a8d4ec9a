//===- Dialect.h - The autodiff dialect, without its ops --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IR_DIALECT_H
#define AUTODIFF_IR_DIALECT_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

namespace mlir::autodiff {
class Inference;
} // namespace mlir::autodiff

#include "autodiff/IR/Dialect.h.inc"

#include "autodiff/IR/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "autodiff/IR/Attributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "autodiff/IR/Interfaces.h.inc"
#include "autodiff/IR/Types.h.inc"

namespace mlir::autodiff {

/// On a function: names the custom rule that replaces its derivative.
inline constexpr StringLiteral kBpropAttrName = "autodiff.bprop";
/// On a function with a `bprop`: names the function that also returns the
/// residuals which that rule takes.
inline constexpr StringLiteral kFpropAttrName = "autodiff.fprop";
/// On a function: names its custom rule in forward form.
inline constexpr StringLiteral kJvpAttrName = "autodiff.jvp";
/// The attributes that name the functions of a custom rule.
inline constexpr StringLiteral kRuleAttrNames[] = {
    kBpropAttrName, kFpropAttrName, kJvpAttrName};
/// On a function: its `fprop` and its `jvp` take its place in a derivative, and
/// later derivatives differentiate their code. The `jvp` gives the results too.
inline constexpr StringLiteral kFusedAttrName = "autodiff.fused";
/// On a function: the error for a derivative in a mode for which it has no
/// rule.
inline constexpr StringLiteral kRefusalAttrName = "autodiff.refusal";
/// The attributes that modify a custom rule.
inline constexpr StringLiteral kRuleOptionNames[] = {kFusedAttrName,
                                                     kRefusalAttrName};
/// On a function: only its arguments are saved, and the backward sweep
/// rematerializes the rest.
inline constexpr StringLiteral kRecomputeAttrName = "autodiff.recompute";
/// On an `scf.for`: the most states that the backward sweep may keep.
inline constexpr StringLiteral kCheckpointsAttrName = "autodiff.checkpoints";
/// On an `scf.for`: it stands for an `scf.forall`, or for the gradient of one.
inline constexpr StringLiteral kParallelAttrName = "autodiff.parallel";

/// Whether a custom rule replaces the derivative of `function`.
inline bool hasCustomRule(Operation *function) {
  return function->hasAttr(kBpropAttrName) || function->hasAttr(kJvpAttrName) ||
         function->hasAttr(kRefusalAttrName);
}

/// Marks an op that broadcasts its operands as NumPy does, and computes each
/// element of its result from the operands' elements at that place. An operand
/// may be a scalar, which counts as rank 0. If all are, so is the result.
template <typename ConcreteOp>
class BroadcastingElementwise
    : public OpTrait::TraitBase<ConcreteOp, BroadcastingElementwise> {};

/// Marks an op that works along the axes that its attributes `axis`, `axis1`,
/// `axis2` and `axes` name, or else along its last axes. If all its tensors get
/// one more axis in front, it treats each slice along that axis on its own.
template <typename ConcreteOp>
class LeadingBatchAxes
    : public OpTrait::TraitBase<ConcreteOp, LeadingBatchAxes> {};

/// Marks an op on the matrices in the last two axes of its first two operands.
/// Their other axes broadcast, and lead its results.
template <typename ConcreteOp>
class BroadcastingMatrices
    : public OpTrait::TraitBase<ConcreteOp, BroadcastingMatrices> {};

/// Marks an op that is lowered through its decomposition into other ops.
template <typename ConcreteOp>
class Composite : public OpTrait::TraitBase<ConcreteOp, Composite> {};

/// Whether values of `type` have gradients: floats, complex numbers, and ranked
/// tensors and sequences of them.
bool isDifferentiable(Type type);

/// Whether the dialect's ops take elements of `type`. Upstream's take more,
/// such as `index`.
bool isElementType(Type type);

} // namespace mlir::autodiff

#endif // AUTODIFF_IR_DIALECT_H
