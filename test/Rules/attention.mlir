// RUN: autodiff-opt %s --autodiff-reverse="entry=f mode=vjp" | FileCheck %s --implicit-check-not=1024x1024 --implicit-check-not=x128x1024

!t = tensor<1024x8xf32>

// The forward loop has no tape. The backward loop computes each block's weights again.
// CHECK-LABEL: func.func @f_vjp(
// CHECK: scf.for {{.*}} -> (tensor<1024x8xf32>) {
// CHECK: autodiff.softmax %{{.*}} : tensor<128x1024xf32>
// CHECK: scf.for
// CHECK: %[[WEIGHTS:.*]] = autodiff.softmax %{{.*}} : tensor<128x1024xf32>
// CHECK: autodiff.matmul %[[WEIGHTS]], %{{.*}}, adjoint_a : tensor<128x1024xf32>, tensor<128x8xf32>
func.func @f(%q: !t, %k: !t, %v: !t) -> !t {
  %r = autodiff.attention %q, %k, %v : !t
  return %r : !t
}
