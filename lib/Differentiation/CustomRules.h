//===- CustomRules.h - Derivatives that users give --------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_LIB_DIFFERENTIATION_CUSTOMRULES_H
#define AUTODIFF_LIB_DIFFERENTIATION_CUSTOMRULES_H

#include "Program.h"

namespace mlir::autodiff {

/// Checks the signatures of the rules that `function` names, if it names any.
LogicalResult verifyCustomRule(Program &program, func::FuncOp function);

/// The reverse rule of `call`, whose callee has a custom rule in either form.
LogicalResult reverseCustomRule(func::CallOp call, Pullback &pullback);

/// Builds a call of the `fprop` of the callee of `call`, and returns the
/// `custom_result` that can replace `call`.
Operation *buildCustomResult(Program &program, ImplicitLocOpBuilder &builder,
                             func::CallOp call);
void attachCustomResultRule(MLIRContext &context);

/// Whether `op` stands for a function with a rule in forward form.
bool hasForwardRule(Program &program, Operation *op);

/// Calls that rule. `getTangent` gives null for a tangent of zero. Returns a
/// tangent, or null, for each result.
SmallVector<Value, 1> callForwardRule(Program &program,
                                      ImplicitLocOpBuilder &builder,
                                      ExtentAnalysis &extents, Operation *op,
                                      function_ref<Value(Value)> getTangent);

/// Reports the refusal of the callee of `call`, if it has one and lacks the
/// rule under the attribute `kind`.
LogicalResult verifyNotRefused(const Request &request, func::CallOp call,
                               StringRef kind);

} // namespace mlir::autodiff

#endif // AUTODIFF_LIB_DIFFERENTIATION_CUSTOMRULES_H
