// RUN: autodiff-opt %s --autodiff-reverse="entry=stencil mode=vjp" | FileCheck %s

// The second slice takes nearly all of an axis of unknown extent. Its static type must not make it pass for a small
// read, which would gather from the state.
// CHECK-LABEL: @stencil_vjp
// CHECK-NOT: autodiff.gather_nd
// CHECK: autodiff.pad
// CHECK-NOT: autodiff.gather_nd
func.func @stencil(%x: tensor<?x32xf32>, %n: index) -> tensor<?x32xf32> {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%u = %x) -> tensor<?x32xf32> {
    %columns = autodiff.slice %u, axis = 1, start = 1, stop = -1 : tensor<?x32xf32>
    %north = autodiff.slice %columns, axis = 0, start = 0, stop = -2 : tensor<?x30xf32> -> tensor<30x30xf32>
    %next = autodiff.pad %north, %zero, low = [1, 1], high = [1, 1] : tensor<30x30xf32>, f32 -> tensor<?x32xf32>
    scf.yield %next : tensor<?x32xf32>
  }
  return %r : tensor<?x32xf32>
}
