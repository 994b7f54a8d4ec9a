// RUN: autodiff-run %s --grad --input=[1,2] --input=2 --debug-only=autodiff-reverse,ad-fuse --stats 2>&1 | FileCheck %s
// RUN: autodiff-run %s --grad --input=[1,2] --input=2 2>&1 | FileCheck %s --check-prefix=QUIET

// QUIET-NOT: saved
// QUIET: result 0
func.func @f(%x: tensor<2xf64>, %n: index) -> tensor<f64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%s = %x) -> tensor<2xf64> {
    // CHECK: saved a tensor<2xf64> from {{.*}}: it is on the cheapest cut
    // CHECK: recomputed 'autodiff.square' at {{.*}}explain.mlir":[[@LINE+1]]
    %a = autodiff.square %s : tensor<2xf64>
    %b = autodiff.mul %a, %s : tensor<2xf64>
    scf.yield %b : tensor<2xf64>
  }
  // CHECK: {{fused|kept}} loc(
  %y = autodiff.logsumexp %r : tensor<2xf64>
  return %y : tensor<f64>
}
// CHECK: 1 autodiff-reverse - Values that a forward half saves
