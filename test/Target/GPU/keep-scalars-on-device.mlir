// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --ad-keep-scalars-on-device | FileCheck %s

// A scalar that comes from a tensor is computed in the nest that uses it, so the host need not read it.
// CHECK-LABEL: @sink
// CHECK-NEXT: ad_kernel.nest
// CHECK-NEXT: %[[V:.*]] = tensor.extract %arg0[]
// CHECK-NEXT: %[[ROOT:.*]] = math.sqrt %[[V]]
// CHECK-NEXT: ad_kernel.store mulf %[[ROOT]]
func.func @sink(%scale: tensor<f32>, %x: tensor<8xf32>) -> tensor<8xf32> {
  %v = tensor.extract %scale[] : tensor<f32>
  %root = math.sqrt %v : f32
  %r = ad_kernel.nest (%i) in (8) outs(%d = %x : tensor<8xf32>) {
    ad_kernel.store mulf %root, %d[%i] : memref<8xf32>
  }
  return %r : tensor<8xf32>
}

// The host cannot write an element, so a nest with one point does.
// CHECK-LABEL: @insert
// CHECK-NEXT: ad_kernel.nest () in () outs(%[[D:.*]] = %arg0 :
// CHECK-NEXT: ad_kernel.store assign %arg1, %[[D]][%arg2]
func.func @insert(%x: tensor<8xf32>, %v: f32, %i: index) -> tensor<8xf32> {
  %r = tensor.insert %v into %x[%i] : tensor<8xf32>
  return %r : tensor<8xf32>
}

// A loop carries its sum in a tensor, which the host reads once, at the end.
// CHECK-LABEL: @carried
// CHECK: %[[LOOP:.*]] = scf.for {{.*}} -> (tensor<f32>)
// CHECK: ad_kernel.nest () in ()
// CHECK: arith.addf
// CHECK: scf.yield
// CHECK: tensor.extract %[[LOOP]][]
func.func @carried(%x: tensor<?xf32>, %zero: f32, %n: index) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {
    %v = tensor.extract %x[%i] : tensor<?xf32>
    %next = arith.addf %sum, %v : f32
    scf.yield %next : f32
  }
  return %r : f32
}

// A check runs on the device if nothing else makes the host read its element.
// CHECK-LABEL: func.func @checks
// CHECK: ad_kernel.nest () in () {
// CHECK-NEXT: tensor.extract %arg0[]
// CHECK: ad_kernel.check %{{.*}}, "first"
// CHECK-NEXT: }
// CHECK-NEXT: %[[SECOND:.*]] = tensor.extract %arg1[]
// CHECK-NOT: ad_kernel.nest
// CHECK: return %[[SECOND]]
func.func @checks(%x: tensor<index>, %y: tensor<index>, %n: index) -> index {
  %first = tensor.extract %x[] : tensor<index>
  %fits = arith.cmpi ult, %first, %n : index
  ad_kernel.check %fits, "first"
  %second = tensor.extract %y[] : tensor<index>
  %also = arith.cmpi ult, %second, %n : index
  ad_kernel.check %also, "second"
  return %second : index
}

// The program's own buffers are marked to stay on the host.
// CHECK-LABEL: @own_buffer
// CHECK-NEXT: memref.load %arg0[] {ad_kernel.host}
func.func @own_buffer(%x: memref<f32>) -> f32 {
  %v = memref.load %x[] : memref<f32>
  return %v : f32
}

// -----

func.func private @external(tensor<f32>)
func.func @calls(%x: tensor<f32>) {
  // expected-error @below {{passes a tensor to an external function, which the GPU target cannot do}}
  call @external(%x) : (tensor<f32>) -> ()
  return
}

// -----

func.func @mixes(%x: memref<f32>) -> tensor<f32> {
  // expected-error @below {{mixes a memref with tensors, which the GPU target cannot do}}
  %r = bufferization.to_tensor %x : memref<f32> to tensor<f32>
  return %r : tensor<f32>
}
