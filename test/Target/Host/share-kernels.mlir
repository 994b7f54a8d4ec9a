// RUN: autodiff-opt %s --split-input-file --ad-share-kernels | FileCheck %s

// The second task equals the first, which takes over its launch. The third differs in an op.
// CHECK: func.func private @first(
// CHECK-NOT: @second
// CHECK: func.func private @third(
// CHECK: func.func @launches
// CHECK-NEXT: x @first(
// CHECK-NEXT: x @first(
// CHECK-NEXT: x @third(
func.func private @first(%i: index, %scratch: memref<?xi8>, %x: memref<8xindex>) attributes {ad_kernel.outlined} {
  ad_kernel.store assign %i, %x[%i] : memref<8xindex>
  return
}
func.func private @second(%i: index, %scratch: memref<?xi8>, %x: memref<8xindex>) attributes {ad_kernel.outlined} {
  ad_kernel.store assign %i, %x[%i] : memref<8xindex>
  return
}
func.func private @third(%i: index, %scratch: memref<?xi8>, %x: memref<8xindex>) attributes {ad_kernel.outlined} {
  ad_kernel.store addi %i, %x[%i] : memref<8xindex>
  return
}
func.func @launches(%x: memref<8xindex>, %count: index, %bytes: index) {
  ad_kernel.launch %count x @first(%x : memref<8xindex>) scratch %bytes
  ad_kernel.launch %count x @second(%x : memref<8xindex>) scratch %bytes
  ad_kernel.launch %count x @third(%x : memref<8xindex>) scratch %bytes
  return
}

// -----

// Kernels that can fail are shared only if the error would name the same place.
// CHECK-LABEL: func.func @checks
// CHECK-NEXT: call @here(
// CHECK-NEXT: call @here(
// CHECK-NEXT: call @elsewhere(
func.func private @here(%ok: i1) attributes {ad_kernel.outlined} {
  ad_kernel.check %ok, "failed" loc("model":1:1)
  return
}
func.func private @here_again(%ok: i1) attributes {ad_kernel.outlined} {
  ad_kernel.check %ok, "failed" loc("model":1:1)
  return
}
func.func private @elsewhere(%ok: i1) attributes {ad_kernel.outlined} {
  ad_kernel.check %ok, "failed" loc("model":2:1)
  return
}
func.func @checks(%ok: i1) {
  call @here(%ok) : (i1) -> ()
  call @here_again(%ok) : (i1) -> ()
  call @elsewhere(%ok) : (i1) -> ()
  return
}

// -----

// The program's own functions are not kernels, and both stay.
// CHECK-LABEL: func.func private @one
// CHECK: func.func private @other
func.func private @one() {
  return
}
func.func private @other() {
  return
}
