//===- Rules.h - The rules that come with the project -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_RULES_RULES_H
#define AUTODIFF_RULES_RULES_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::autodiff {

/// Registers the `autodiff` dialect and all of the rules below.
/// `--autodiff-reverse` needs nothing else.
void registerDifferentiation(DialectRegistry &registry);

/// Attaches the rules of `scf` and `func`, when they are loaded.
void registerControlRules(DialectRegistry &registry);

/// Attaches the rules of the `autodiff` dialect, when it is loaded.
void registerDialectRules(DialectRegistry &registry);

/// Attaches the rules of `arith`, `math`, `complex`, `tensor` and `linalg`.
void registerUpstreamRules(DialectRegistry &registry);

} // namespace mlir::autodiff

#endif // AUTODIFF_RULES_RULES_H
