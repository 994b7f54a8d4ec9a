// RUN: autodiff-opt %s --ad-sum-columns --ad-simplify | FileCheck %s

// CHECK-LABEL: @unrolled
// CHECK: %[[COPY:.*]] = ad_kernel.nest (%[[J:.*]], %[[I:.*]]) in (4, 8)
// CHECK:   tensor.extract %arg0[%[[I]], %[[J]]]
// CHECK: scf.for
// CHECK:   ad_kernel.nest (%[[ROW:.*]]) in (8)
// CHECK:     tensor.extract %[[COPY]][%c0, %[[ROW]]]
// CHECK:     tensor.extract %[[COPY]][%c3, %[[ROW]]]
// CHECK:     %[[LEFT:.*]] = arith.addf
// CHECK:     %[[RIGHT:.*]] = arith.addf
// CHECK:     arith.addf %[[LEFT]], %[[RIGHT]]
func.func @unrolled(%a: tensor<8x4xf32>, %x: tensor<4xf32>, %start: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<8xf32> {
    %y = ad_kernel.nest (%i, %j) in (8, 4) outs(%d = %h : tensor<8xf32>) {
      %u = tensor.extract %a[%i, %j] : tensor<8x4xf32>
      %v = tensor.extract %x[%j] : tensor<4xf32>
      %term = arith.mulf %u, %v : f32
      ad_kernel.store addf %term, %d[%i] : memref<8xf32>
    }
    scf.yield %y : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// Five passes take eight columns each, and another nest the last one.
// CHECK-LABEL: @passes
// CHECK: scf.for
// CHECK:   %[[MOST:.*]] = ad_kernel.nest (%{{.*}}, %{{.*}}) in (5, 16)
// CHECK-COUNT-7: arith.addf
// CHECK-NEXT: ad_kernel.store addf
// CHECK:   ad_kernel.nest (%[[ROW:.*]]) in (16)
// CHECK:     tensor.extract %{{.*}}[%c40, %[[ROW]]]
// CHECK:     tensor.extract %[[MOST]][%[[ROW]]]
func.func @passes(%a: tensor<16x41xf32>, %x: tensor<41xf32>, %start: tensor<16xf32>, %n: index) -> tensor<16xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<16xf32> {
    %y = ad_kernel.nest (%i, %j) in (16, 41) outs(%d = %h : tensor<16xf32>) {
      %u = tensor.extract %a[%i, %j] : tensor<16x41xf32>
      %v = tensor.extract %x[%j] : tensor<41xf32>
      %term = arith.mulf %u, %v : f32
      ad_kernel.store addf %term, %d[%i] : memref<16xf32>
    }
    scf.yield %y : tensor<16xf32>
  }
  return %r : tensor<16xf32>
}

// A matrix that changes would have to be transposed on each trip.
// CHECK-LABEL: @changing
// CHECK-NOT: ad_kernel.nest
// CHECK: scf.for
// CHECK:   ad_kernel.nest (%{{.*}}, %{{.*}}) in (8, 4)
func.func @changing(%a: tensor<8x4xf32>, %x: tensor<4xf32>, %start: tensor<8xf32>, %n: index) -> tensor<8xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<8xf32> {
    %first = tensor.extract %h[%c0] : tensor<8xf32>
    %changed = tensor.insert %first into %a[%c0, %c0] : tensor<8x4xf32>
    %y = ad_kernel.nest (%i, %j) in (8, 4) outs(%d = %h : tensor<8xf32>) {
      %u = tensor.extract %changed[%i, %j] : tensor<8x4xf32>
      %v = tensor.extract %x[%j] : tensor<4xf32>
      %term = arith.mulf %u, %v : f32
      ad_kernel.store addf %term, %d[%i] : memref<8xf32>
    }
    scf.yield %y : tensor<8xf32>
  }
  return %r : tensor<8xf32>
}

// CHECK-LABEL: @few_rows
// CHECK-NOT: ad_kernel.nest
// CHECK: scf.for
// CHECK:   ad_kernel.nest (%{{.*}}, %{{.*}}) in (2, 20)
func.func @few_rows(%a: tensor<2x20xf32>, %x: tensor<20xf32>, %start: tensor<2xf32>, %n: index) -> tensor<2xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> tensor<2xf32> {
    %y = ad_kernel.nest (%i, %j) in (2, 20) outs(%d = %h : tensor<2xf32>) {
      %u = tensor.extract %a[%i, %j] : tensor<2x20xf32>
      %v = tensor.extract %x[%j] : tensor<20xf32>
      %term = arith.mulf %u, %v : f32
      ad_kernel.store addf %term, %d[%i] : memref<2xf32>
    }
    scf.yield %y : tensor<2xf32>
  }
  return %r : tensor<2xf32>
}

// CHECK-LABEL: @batch
// CHECK: %[[COPY:.*]] = ad_kernel.nest (%{{.*}}, %{{.*}}) in (2, 8)
// CHECK: ad_kernel.nest (%[[MEMBER:.*]], %[[ROW:.*]]) in (100, 8)
// CHECK:   tensor.extract %[[COPY]][%c1, %[[ROW]]]
// CHECK:   tensor.extract %arg1[%[[MEMBER]], %c1]
func.func @batch(%a: tensor<8x2xf32>, %x: tensor<100x2xf32>, %init: tensor<100x8xf32>) -> tensor<100x8xf32> {
  %y = ad_kernel.nest (%b, %j, %i) in (100, 2, 8) outs(%d = %init : tensor<100x8xf32>) {
    %u = tensor.extract %a[%i, %j] : tensor<8x2xf32>
    %v = tensor.extract %x[%b, %j] : tensor<100x2xf32>
    %term = arith.mulf %u, %v : f32
    ad_kernel.store addf %term, %d[%b, %i] : memref<100x8xf32>
  }
  return %y : tensor<100x8xf32>
}
