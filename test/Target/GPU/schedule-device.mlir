// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --ad-set-target=triple=nvptx64 --ad-schedule-device | FileCheck %s

// A nest becomes a kernel and its launch. The entry copies its argument to the device and its result back.
// CHECK-LABEL: func.func @entry
// CHECK: %[[X:.*]] = ad_kernel.alloc[] {device}
// CHECK: ad_kernel.library "autodiffRtDeviceWrite"(%arg0, %[[X]],
// CHECK: %[[Y:.*]] = ad_kernel.alloc[] {device}
// CHECK: gpu.launch_func @[[MODULE:.*]]::@[[KERNEL:[^ ]*]]
// CHECK: %[[RESULT:.*]] = ad_kernel.alloc[] : memref<1024xf32>
// CHECK: ad_kernel.library "autodiffRtDeviceRead"(%[[Y]], %[[RESULT]],
// CHECK: return %[[RESULT]]
// CHECK: gpu.module @[[MODULE]]
// CHECK: gpu.func @[[KERNEL]]({{.*}} kernel
// CHECK: gpu.thread_id
// CHECK: math.sin
func.func @entry(%x: memref<1024xf32>) -> memref<1024xf32> attributes {ad_kernel.export = "autodiff_f"} {
  %y = ad_kernel.alloc[] : memref<1024xf32>
  ad_kernel.nest (%i) in (1024) {
    %v = memref.load %x[%i] : memref<1024xf32>
    %sin = math.sin %v : f32
    ad_kernel.store assign %sin, %y[%i] : memref<1024xf32>
  }
  return %y : memref<1024xf32>
}

// -----

// A contraction becomes a GEMM kernel, whose threads share tiles of the operands.
// CHECK-LABEL: func.func @product
// CHECK: gpu.launch_func
// CHECK: gpu.func {{.*}} workgroup(
// CHECK: gpu.barrier
func.func @product(%a: memref<64x64xf32>, %b: memref<64x64xf32>, %c: memref<64x64xf32>) {
  linalg.matmul ins(%a, %b : memref<64x64xf32>, memref<64x64xf32>) outs(%c : memref<64x64xf32>)
  return
}

// -----

// Zeros need no kernel.
// CHECK-LABEL: func.func @zeros
// CHECK: %[[X:.*]] = ad_kernel.alloc[] {device}
// CHECK: ad_kernel.library "autodiffRtDeviceClear"(%[[X]], %c32 :
// CHECK-NEXT: return
func.func @zeros() -> memref<8xf32> {
  %zero = arith.constant 0.0 : f32
  %x = ad_kernel.alloc[] fill(%zero : f32) : memref<8xf32>
  return %x : memref<8xf32>
}

// The host reads an element by copying it.
// CHECK-LABEL: func.func @element
// CHECK: %[[CELL:.*]] = memref.alloca() : memref<f32>
// CHECK: ad_kernel.library "autodiffRtDeviceRead"(%{{.*}}, %[[CELL]], %c4 :
// CHECK-NEXT: memref.load %[[CELL]][]
func.func @element(%x: memref<8xf32>, %i: index) -> f32 {
  %v = memref.load %x[%i] : memref<8xf32>
  return %v : f32
}

// A table of indices that only the host reads stays on the host, with the nest that fills it.
// CHECK-LABEL: func.func @table
// CHECK-NEXT: %[[TABLE:.*]] = ad_kernel.alloc[] : memref<8xindex>
// CHECK-NEXT: ad_kernel.nest
// CHECK: memref.load %[[TABLE]]
func.func @table(%k: index) -> index {
  %table = ad_kernel.alloc[] : memref<8xindex>
  ad_kernel.nest (%i) in (8) {
    ad_kernel.store assign %i, %table[%i] : memref<8xindex>
  }
  %v = memref.load %table[%k] : memref<8xindex>
  return %v : index
}

// A routine of the runtime works on host copies, and a remark says so.
// CHECK-LABEL: func.func @library
// CHECK: "autodiffRtDeviceRead"(%arg0, %[[IN:[^,]*]],
// CHECK: ad_kernel.library "routine"(%[[IN]] : memref<8xf32>) outs(%[[OUT:.*]] : memref<8xf32>)
// CHECK: "autodiffRtDeviceWrite"(%[[OUT]], %arg1,
func.func @library(%x: memref<8xf32>, %y: memref<8xf32>) {
  // expected-remark @below {{this runs on the host, and its operands are copied there and back (routine)}}
  ad_kernel.library "routine"(%x : memref<8xf32>) outs(%y : memref<8xf32>)
  return
}

// -----

func.func private @external(index)
func.func @calls() {
  ad_kernel.nest (%i) in (8) {
    // expected-error @below {{'func.call' op cannot run in a GPU kernel}}
    func.call @external(%i) : (index) -> ()
  }
  return
}
