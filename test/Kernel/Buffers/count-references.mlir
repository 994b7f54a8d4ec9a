// DEFINE: %{count} = autodiff-opt %s --split-input-file --verify-diagnostics --ad-count-references
// RUN: %{count} | FileCheck %s --check-prefixes=CHECK,REUSE
// RUN: %{count}=reuse=false | FileCheck %s --check-prefixes=CHECK,FRESH
// RUN: %{count}=small-state | FileCheck %s --check-prefix=SMALL

// A function owns its arguments. It releases each after the last read, or at once if there is none.
// CHECK-LABEL: @last_read
// CHECK-NEXT: ad_kernel.release %arg1
// CHECK-NEXT: tensor.extract %arg0
// CHECK-NEXT: ad_kernel.release %arg0
func.func @last_read(%x: tensor<f32>, %unused: tensor<f32>) -> f32 {
  %v = tensor.extract %x[] : tensor<f32>
  return %v : f32
}

// The tensor outlives its update, so it gains a reference and `make_unique` will copy it.
// CHECK-LABEL: @shared_update
// CHECK-NEXT: ad_kernel.retain %arg0
// CHECK-NEXT: %[[OWN:.*]] = ad_kernel.make_unique %arg0
// CHECK-NEXT: %[[NEW:.*]] = tensor.insert %arg1 into %[[OWN]]
// CHECK-NEXT: return %arg0, %[[NEW]]
func.func @shared_update(%x: tensor<8xf32>, %v: f32, %i: index) -> (tensor<8xf32>, tensor<8xf32>) {
  %new = tensor.insert %v into %x[%i] : tensor<8xf32>
  return %x, %new : tensor<8xf32>, tensor<8xf32>
}

// A new tensor has one reference, so its updates need no counting.
// CHECK-LABEL: @known_unique
// CHECK-NOT: ad_kernel.
func.func @known_unique(%v: f32, %i: index, %j: index) -> tensor<8xf32> {
  %0 = tensor.empty() : tensor<8xf32>
  %1 = tensor.insert %v into %0[%i] : tensor<8xf32>
  %2 = tensor.insert %v into %1[%j] : tensor<8xf32>
  return %2 : tensor<8xf32>
}

// A loop that updates a tensor makes it unique once, and not at all if it is new.
// CHECK-LABEL: @updates_in_a_loop
// CHECK: ad_kernel.make_unique %arg0
// CHECK-NOT: ad_kernel.
// CHECK: return
func.func @updates_in_a_loop(%x: tensor<8xf32>, %v: f32, %first: index, %n: index) -> (tensor<8xf32>, tensor<8xf32>) {
  %empty = tensor.empty() : tensor<8xf32>
  %r:2 = scf.for %i = %first to %n step %first iter_args(%a = %x, %b = %empty) -> (tensor<8xf32>, tensor<8xf32>) {
    %0 = tensor.insert %v into %a[%i] : tensor<8xf32>
    %1 = tensor.insert %v into %b[%i] : tensor<8xf32>
    scf.yield %0, %1 : tensor<8xf32>, tensor<8xf32>
  }
  return %r#0, %r#1 : tensor<8xf32>, tensor<8xf32>
}

// Each branch releases the tensor that it does not yield.
// CHECK-LABEL: @branch
// CHECK-NEXT: scf.if
// CHECK-NEXT: ad_kernel.release %arg2
// CHECK-NEXT: scf.yield %arg1
// CHECK-NEXT: else
// CHECK-NEXT: ad_kernel.release %arg1
// CHECK-NEXT: scf.yield %arg2
func.func @branch(%c: i1, %x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %r = scf.if %c -> tensor<f32> {
    scf.yield %x : tensor<f32>
  } else {
    scf.yield %y : tensor<f32>
  }
  return %r : tensor<f32>
}

// With `reuse`, the second map overwrites the result of the first, which nothing else reads.
// CHECK-LABEL: @dying_input
// CHECK: %[[FIRST:.*]] = ad_kernel.nest
// REUSE: ad_kernel.nest (%[[I:.*]]) in (8) outs(%[[D:.*]] = %[[FIRST]] :
// REUSE-NEXT: memref.load %[[D]][%[[I]]]
// REUSE-NOT: ad_kernel.release
// REUSE: return
// FRESH: %[[EMPTY:.*]] = tensor.empty
// FRESH-NEXT: outs(%{{.*}} = %[[EMPTY]] :
// FRESH: ad_kernel.release %[[FIRST]]
func.func @dying_input(%v: f32) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %first = ad_kernel.nest (%i) in (8) outs(%d = %empty : tensor<8xf32>) {
    ad_kernel.store assign %v, %d[%i] : memref<8xf32>
  }
  %second = ad_kernel.nest (%i) in (8) outs(%d = %empty : tensor<8xf32>) {
    %x = tensor.extract %first[%i] : tensor<8xf32>
    %sin = math.sin %x : f32
    ad_kernel.store assign %sin, %d[%i] : memref<8xf32>
  }
  return %second : tensor<8xf32>
}

// -----

func.func @unstructured(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @below {{is unstructured control flow around tensors, which cannot be compiled; use the scf dialect}}
  cf.br ^exit
^exit:
  return %x : tensor<f32>
}

// -----

// A call in a loop may only read its argument, so a splat is not made again for each trip.
func.func private @read(%x: tensor<?xf32>) {
  return
}
// CHECK-LABEL: @splat_for_calls
// CHECK:         tensor.splat
// CHECK:         scf.for
// CHECK-NOT:       tensor.splat
// CHECK:           call @read
func.func @splat_for_calls(%v: f32, %n: index) {
  %x = tensor.splat %v[%n] : tensor<?xf32>
  scf.for %i = %n to %n step %n {
    func.call @read(%x) : (tensor<?xf32>) -> ()
  }
  return
}

// -----

// SMALL-LABEL: @small_state
// SMALL: iter_args(%[[GIVEN:.*]] =
// SMALL: %[[NEW:.*]] = tensor.from_elements
// SMALL: %[[COPY:.*]] = ad_kernel.nest {{.*}} = %[[GIVEN]] :
// SMALL-NEXT: tensor.extract %[[NEW]]
// SMALL: scf.yield %[[COPY]]
func.func @small_state(%start: tensor<2xf32>, %n: index) -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%x = %start) -> tensor<2xf32> {
    %u = tensor.extract %x[%c0] : tensor<2xf32>
    %v = tensor.extract %x[%c1] : tensor<2xf32>
    %next = tensor.from_elements %v, %u : tensor<2xf32>
    scf.yield %next : tensor<2xf32>
  }
  return %r : tensor<2xf32>
}
