//===- Passes.td - Passes for exported modules ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef AUTODIFF_IMPORT_PASSES_TD
#define AUTODIFF_IMPORT_PASSES_TD

include "mlir/Pass/PassBase.td"

def LiftConstantsPass : Pass<"autodiff-lift-constants", "::mlir::ModuleOp"> {
  let summary = "Turns named weights into arguments";
  let description = [{
    A weight is a `dense_resource` constant, or an `ml_program.global` that
    nothing stores to. Each function gets a further argument for each weight
    that it or its callees read, so that it can be differentiated in that
    weight. The arguments are in the order in which the module first mentions
    the weights. The attribute `autodiff.name` of each has the weight's name.

    ```mlir
    // Before
    func.func @layer(%x: tensor<2xf32>) -> tensor<2xf32> {
      %w = arith.constant dense_resource<layer.weight> : tensor<2xf32>
      %r = arith.mulf %x, %w : tensor<2xf32>

    // After
    func.func @layer(%x: tensor<2xf32>,
        %w: tensor<2xf32> {autodiff.name = "layer.weight"}) -> tensor<2xf32> {
      %r = arith.mulf %x, %w : tensor<2xf32>
    ```
  }];
  let options = [
    Option<"filter", "filter", "std::string", "",
           "Lift the weights whose names contain a match of this regular "
           "expression (default: all that are differentiable)">
  ];
  let dependentDialects = ["::mlir::autodiff::AutodiffDialect"];
}

#endif // AUTODIFF_IMPORT_PASSES_TD
