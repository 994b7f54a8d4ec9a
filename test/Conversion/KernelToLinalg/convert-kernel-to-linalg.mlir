// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --convert-kernel-to-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=ad_kernel

// A nest with affine indices becomes a structured op. A loop that the store does not use is a reduction.
// CHECK-LABEL: @row_sums
// CHECK: linalg.generic
// CHECK-SAME: [affine_map<(d0, d1) -> (d0, d1)>, affine_map<(d0, d1) -> (d0)>]
// CHECK-SAME: ["parallel", "reduction"]} ins(%arg0 : tensor<4x8xf32>) outs(%arg1 : tensor<4xf32>)
// CHECK-NEXT: ^bb0(%[[V:.*]]: f32, %[[OLD:.*]]: f32)
// CHECK-NEXT: %[[NEW:.*]] = arith.addf %[[OLD]], %[[V]]
// CHECK-NEXT: linalg.yield %[[NEW]]
func.func @row_sums(%x: tensor<4x8xf32>, %init: tensor<4xf32>) -> tensor<4xf32> {
  %r = ad_kernel.nest (%i, %j) in (4, 8) outs(%d = %init : tensor<4xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<4x8xf32>
    ad_kernel.store addf %v, %d[%i] : memref<4xf32>
  }
  return %r : tensor<4xf32>
}

// No structured op can scatter, so this nest becomes a loop.
// CHECK-LABEL: @scatter
// CHECK: scf.for %[[I:.*]] = {{.*}} iter_args(%[[SUMS:.*]] = %arg1)
// CHECK: %[[K:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK-NEXT: %[[OLD:.*]] = tensor.extract %[[SUMS]][%[[K]]]
// CHECK-NEXT: %[[NEW:.*]] = arith.addf %[[OLD]], %arg2
// CHECK-NEXT: tensor.insert %[[NEW]] into %[[SUMS]][%[[K]]]
func.func @scatter(%at: tensor<8xindex>, %init: tensor<4xf32>, %v: f32) -> tensor<4xf32> {
  %r = ad_kernel.nest (%i) in (8) outs(%d = %init : tensor<4xf32>) {
    %k = tensor.extract %at[%i] : tensor<8xindex>
    ad_kernel.store addf %v, %d[%k] : memref<4xf32>
  }
  return %r : tensor<4xf32>
}

// An assertion has a fixed message, which shows only the values that are constant.
// CHECK-LABEL: @check
// CHECK-NEXT: cf.assert %arg0, "? is not 3"
func.func @check(%ok: i1, %n: index) {
  %c3 = arith.constant 3 : index
  ad_kernel.check %ok, "{} is not {}"(%n, %c3)
  return
}

// CHECK-LABEL: @reshape
// CHECK-NEXT: tensor.collapse_shape %arg0 {{\[}}[0, 1]]
func.func @reshape(%x: tensor<2x4xf32>) -> tensor<8xf32> {
  %r = ad_kernel.reshape %x[] : tensor<2x4xf32> to tensor<8xf32>
  return %r : tensor<8xf32>
}

// A routine of the runtime is called on tensors. Only a function on buffers takes their addresses.
// CHECK-LABEL: @library
// CHECK-NEXT: call @fill.tensors(%arg0, %arg0) : (index, index) -> tensor<?xf32>
func.func @library(%n: index) -> tensor<?xf32> {
  %r = ad_kernel.library "fill"(%n : index) [%n] -> tensor<?xf32>
  return %r : tensor<?xf32>
}

// Upstream's elementwise ops stay.
// CHECK-LABEL: @upstream
// CHECK-NEXT: math.exp %arg0 : tensor<8xf32>
func.func @upstream(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = math.exp %x : tensor<8xf32>
  return %r : tensor<8xf32>
}

// CHECK-LABEL: func.func private @fill.tensors({{.*}} attributes {no_inline}
// CHECK-NEXT: %[[BUFFER:.*]] = memref.alloc(%arg1)
// CHECK-NEXT: call @fill.buffers(%arg0, %[[BUFFER]])
// CHECK-NEXT: bufferization.to_tensor %[[BUFFER]]
// CHECK-LABEL: func.func private @fill.buffers({{.*}} attributes {no_inline}
// CHECK-NEXT: %[[ADDRESS:.*]] = memref.extract_aligned_pointer_as_index %arg1
// CHECK-NEXT: call @fill(%arg0, %[[ADDRESS]])

// -----

func.func private @external(memref<8xf32>)
func.func @escaping_destination(%init: tensor<8xf32>) -> tensor<8xf32> {
  %r = ad_kernel.nest (%i) in (8) outs(%d = %init : tensor<8xf32>) {
    // expected-error @below {{uses a nest's destination in a way that tensors cannot express}}
    func.call @external(%d) : (memref<8xf32>) -> ()
  }
  return %r : tensor<8xf32>
}

// -----

func.func @on_buffers(%x: memref<8xf32>, %v: f32) {
  // expected-error @below {{on memrefs cannot be converted to linalg}}
  ad_kernel.nest (%i) in (8) {
    ad_kernel.store assign %v, %x[%i] : memref<8xf32>
  }
  return
}

// -----

// One branch updates two destinations, so it yields both.
// CHECK-LABEL: func.func @branch_with_two_destinations(
// CHECK: scf.for
// CHECK: %[[BOTH:.*]]:2 = scf.if
// CHECK: scf.yield %[[BOTH]]#0, %[[BOTH]]#1 :
func.func @branch_with_two_destinations(%wins: tensor<8xi1>, %a: tensor<2xindex>, %b: tensor<2xindex>) -> (tensor<2xindex>, tensor<2xindex>) {
  %c0 = arith.constant 0 : index
  %r:2 = ad_kernel.nest (%i) in (8) outs(%last = %a : tensor<2xindex>, %earlier = %b : tensor<2xindex>) attributes {ordered = array<i64: 0>} {
    %win = tensor.extract %wins[%i] : tensor<8xi1>
    scf.if %win {
      %old = memref.load %last[%c0] : memref<2xindex>
      ad_kernel.store assign %old, %earlier[%c0] : memref<2xindex>
      ad_kernel.store assign %i, %last[%c0] : memref<2xindex>
    }
  }
  return %r#0, %r#1 : tensor<2xindex>, tensor<2xindex>
}
