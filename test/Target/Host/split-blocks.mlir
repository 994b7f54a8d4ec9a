// RUN: autodiff-opt %s --split-input-file --ad-split-blocks='max-size=8 max-carried=2' | FileCheck %s
// RUN: autodiff-opt %s --split-input-file --ad-split-blocks | FileCheck %s --check-prefix=DEFAULT

// All of these functions are within the default limits.
// DEFAULT-NOT: {{call|ad_kernel.alloc}}

// In a long block, each nest first gets a function of its own.
// CHECK: func.func private @[[FIRST:nest.[0-9]+]](
// CHECK: math.sin
// CHECK: func.func private @[[SECOND:nest.[0-9]+]](
// CHECK: math.cos
// CHECK: func.func @nests
// CHECK-NEXT: call @[[FIRST]](%arg0)
// CHECK-NEXT: call @[[SECOND]](%arg0)
func.func @nests(%x: memref<8xf32>) {
  ad_kernel.nest (%i) in (8) {
    %v = memref.load %x[%i] : memref<8xf32>
    %sin = math.sin %v : f32
    ad_kernel.store assign %sin, %x[%i] : memref<8xf32>
  }
  ad_kernel.nest (%i) in (8) {
    %v = memref.load %x[%i] : memref<8xf32>
    %cos = math.cos %v : f32
    ad_kernel.store assign %cos, %x[%i] : memref<8xf32>
  }
  return
}

// -----

// A block that is still long is cut into pieces, which pass values in a frame.
// CHECK: func.func private @[[FIRST:piece.[0-9]+]](%{{.*}}: memref<?xi8>)
// CHECK: %[[X:.*]] = memref.load
// CHECK-NEXT: %[[SIN:.*]] = math.sin %[[X]]
// CHECK: memref.store %[[SIN]]
// CHECK: func.func @scalars
// CHECK: %[[FRAME:.*]] = ad_kernel.alloc[%{{.*}}] : memref<?xi8>
// CHECK: call @[[FIRST]](%[[FRAME]])
// CHECK-NOT: math.
// CHECK: %[[R:.*]] = memref.load
// CHECK: ad_kernel.release %[[FRAME]]
// CHECK-NEXT: return %[[R]]
func.func @scalars(%x: f32) -> f32 {
  %0 = math.sin %x : f32
  %1 = math.cos %0 : f32
  %2 = math.cos %1 : f32
  return %2 : f32
}

// -----

// A loop that carries more than `max-carried` words keeps them in the frame.
// CHECK-NOT: iter_args
// CHECK: scf.for %{{[^ ]*}} = %{{[^ ]*}} to %{{[^ ]*}} step %{{[^ ]*}} {
// CHECK-NOT: iter_args
func.func @carried(%x: f64, %start: index, %stop: index, %step: index) -> f64 {
  %r:3 = scf.for %i = %start to %stop step %step iter_args(%a = %x, %b = %x, %c = %x) -> (f64, f64, f64) {
    %sum = arith.addf %a, %b : f64
    scf.yield %b, %c, %sum : f64, f64, f64
  }
  return %r#0 : f64
}

// -----

// A short block stays whole.
// CHECK-LABEL: @short
// CHECK-NEXT: arith.negf
// CHECK-NEXT: return
func.func @short(%x: f32) -> f32 {
  %r = arith.negf %x : f32
  return %r : f32
}
