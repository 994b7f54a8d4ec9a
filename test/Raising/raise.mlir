// RUN: autodiff-opt %s --autodiff-raise --verify-diagnostics | FileCheck %s --implicit-check-not=affine.for
// RUN: autodiff-opt %s --autodiff-raise=for-back-end | FileCheck %s --check-prefix=BACKEND

// The callee is inlined, its nest is a contraction, and only %c is stored back.
// CHECK-LABEL: func.func @matvec(%arg0: memref<4x8xf32>, %arg1: memref<8xf32>, %arg2: memref<4xf32>)
// CHECK-DAG: %[[A:.*]] = bufferization.to_tensor %arg0
// CHECK-DAG: %[[X:.*]] = bufferization.to_tensor %arg1
// CHECK: cf.assert {{.*}} "buffer arguments 0 and 2 overlap
// CHECK: %[[Y:.*]] = linalg.generic {{.*}} ["parallel", "reduction"]} ins(%[[A]], %[[X]] :
// CHECK: materialize_in_destination %[[Y]] in writable %arg2
// CHECK-NEXT: return
// CHECK-NOT: @kernel
// BACKEND-LABEL: func.func private @kernel
// BACKEND: affine.for
func.func @matvec(%a: memref<4x8xf32>, %x: memref<8xf32>, %y: memref<4xf32>) {
  call @kernel(%a, %x, %y) : (memref<4x8xf32>, memref<8xf32>, memref<4xf32>) -> ()
  return
}
func.func private @kernel(%a: memref<4x8xf32>, %x: memref<8xf32>, %y: memref<4xf32>) {
  affine.for %i = 0 to 4 {
    affine.for %j = 0 to 8 {
      %0 = affine.load %a[%i, %j] : memref<4x8xf32>
      %1 = affine.load %x[%j] : memref<8xf32>
      %2 = affine.load %y[%i] : memref<4xf32>
      %3 = math.fma %0, %1, %2 : f32
      affine.store %3, %y[%i] : memref<4xf32>
    }
  }
  return
}

// The branches become a counted loop, and the variable a value that it carries.
// CHECK-LABEL: @branches
// CHECK: %[[R:.*]] = scf.for {{.*}} iter_args(%[[X:.*]] = %arg0) -> (f32)
// CHECK-NEXT: %[[Y:.*]] = math.sin %[[X]]
// CHECK-NEXT: scf.yield %[[Y]]
// CHECK: return %[[R]]
func.func @branches(%x: f32, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %cell = memref.alloca() : memref<f32>
  memref.store %x, %cell[] : memref<f32>
  cf.br ^head(%c0 : index)
^head(%i: index):
  %more = arith.cmpi slt, %i, %n : index
  cf.cond_br %more, ^body, ^exit
^body:
  %0 = memref.load %cell[] : memref<f32>
  %1 = math.sin %0 : f32
  memref.store %1, %cell[] : memref<f32>
  %next = arith.addi %i, %c1 : index
  cf.br ^head(%next : index)
^exit:
  %2 = memref.load %cell[] : memref<f32>
  return %2 : f32
}

// A buffer that escapes stays, and the other one is raised.
// CHECK-LABEL: @escape
// CHECK-NEXT: %[[KEPT:.*]] = memref.alloc
// CHECK-NEXT: memref.store %arg0, %[[KEPT]]
// CHECK-NEXT: call @log(%[[KEPT]])
func.func @escape(%x: f32) {
  %raised = memref.alloc() : memref<f32>
  %kept = memref.alloc() : memref<f32>
  memref.store %x, %raised[] : memref<f32>
  %0 = memref.load %raised[] : memref<f32>
  memref.store %0, %kept[] : memref<f32>
  // expected-remark @below {{not raised: 'func.call' passes a buffer to a function that has no body}}
  call @log(%kept) : (memref<f32>) -> ()
  return
}
func.func private @log(memref<f32>)

// BACKEND-LABEL: @tosa
// BACKEND-NEXT: autodiff.sigmoid
func.func @tosa(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tosa.sigmoid %x : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}
