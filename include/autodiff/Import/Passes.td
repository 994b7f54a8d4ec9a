//===- Passes.td - Passes for exported modules ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IMPORT_PASSES_TD
#define AUTODIFF_IMPORT_PASSES_TD

include "mlir/Pass/PassBase.td"

def LiftConstantsPass : Pass<"autodiff-lift-constants", "::mlir::ModuleOp"> {
  let summary = "Turn named weights into arguments";
  let description = [{
    A weight is a `dense_resource` constant, or an `ml_program.global` that
    nothing stores to. Each function gets a further argument for each weight
    that it or its callees read, in the order in which the module first mentions
    them. The attribute `autodiff.name` of the argument has the weight's name.
  }];
  let options = [
    Option<"filter", "filter", "std::string", "",
           "Lift the weights whose names contain a match of this regular "
           "expression (default: all that are differentiable)">
  ];
  let dependentDialects = ["::mlir::autodiff::AutodiffDialect"];
}

#endif // AUTODIFF_IMPORT_PASSES_TD
