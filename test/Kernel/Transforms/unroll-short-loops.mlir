// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v3' --ad-unroll-short-loops --ad-simplify | FileCheck %s

// CHECK-LABEL: @short_rows
// CHECK: ad_kernel.nest (%[[I:[^,]*]]) in (1000)
// CHECK-DAG: %[[A:.*]] = tensor.extract %arg0[%[[I]], %c0]
// CHECK-DAG: %[[B:.*]] = tensor.extract %arg0[%[[I]], %c1]
// CHECK: %[[SUM:.*]] = arith.addf %[[A]], %[[B]]
// CHECK-NEXT: ad_kernel.store addf %[[SUM]], %{{.*}}[%[[I]]]
func.func @short_rows(%x: tensor<1000x2xf32>, %init: tensor<1000xf32>) -> tensor<1000xf32> {
  %r = ad_kernel.nest (%i, %j) in (1000, 2) outs(%d = %init : tensor<1000xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<1000x2xf32>
    ad_kernel.store addf %v, %d[%i] : memref<1000xf32>
  }
  return %r : tensor<1000xf32>
}

// The two loops of a map collapse into one long loop instead.
// CHECK-LABEL: @map
// CHECK: ad_kernel.nest {{.*}} in (1000, 2)
func.func @map(%x: tensor<1000x2xf32>) -> tensor<1000x2xf32> {
  %empty = tensor.empty() : tensor<1000x2xf32>
  %r = ad_kernel.nest (%i, %j) in (1000, 2) outs(%d = %empty : tensor<1000x2xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<1000x2xf32>
    %w = math.exp %v : f32
    ad_kernel.store assign %w, %d[%i, %j] : memref<1000x2xf32>
  }
  return %r : tensor<1000x2xf32>
}

// The sum of three rows stays in a register.
// CHECK-LABEL: @few_rows
// CHECK: ad_kernel.nest (%{{[^,]*}}) in (1000)
// CHECK-COUNT-3: tensor.extract
// CHECK: ad_kernel.store
// CHECK-NOT: ad_kernel.store
func.func @few_rows(%x: tensor<3x1000xf32>, %init: tensor<1000xf32>) -> tensor<1000xf32> {
  %r = ad_kernel.nest (%k, %i) in (3, 1000) outs(%d = %init : tensor<1000xf32>) {
    %v = tensor.extract %x[%k, %i] : tensor<3x1000xf32>
    ad_kernel.store addf %v, %d[%i] : memref<1000xf32>
  }
  return %r : tensor<1000xf32>
}

// A short loop takes the vectors if the nests inside it are shorter still.
// CHECK-LABEL: @shorter_inside
// CHECK: ad_kernel.nest {{.*}} in (14)
// CHECK-NOT: ad_kernel.nest
// CHECK-COUNT-2: ad_kernel.store
func.func @shorter_inside(%x: tensor<14xf32>, %init: tensor<2x14xf32>) -> tensor<2x14xf32> {
  %r = ad_kernel.nest (%i) in (14) outs(%d = %init : tensor<2x14xf32>) {
    %v = tensor.extract %x[%i] : tensor<14xf32>
    %e = math.exp %v : f32
    ad_kernel.nest (%j) in (2) {
      ad_kernel.store assign %e, %d[%j, %i] : memref<2x14xf32>
    }
  }
  return %r : tensor<2x14xf32>
}

// Every other element is cheap to load across rows, as in a rotary embedding.
// CHECK-LABEL: @interleaved
// CHECK: ad_kernel.nest {{.*}} in (64)
// CHECK-NOT: ad_kernel.nest
// CHECK-COUNT-2: ad_kernel.store
func.func @interleaved(%x: tensor<128xf32>, %cos: f32, %sin: f32, %init: tensor<64x2xf32>) -> tensor<64x2xf32> {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %r = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<64x2xf32>) {
    %even = arith.muli %i, %c2 : index
    %odd = arith.addi %even, %c1 : index
    %a = tensor.extract %x[%even] : tensor<128xf32>
    %b = tensor.extract %x[%odd] : tensor<128xf32>
    %ac = arith.mulf %a, %cos : f32
    %as = arith.mulf %a, %sin : f32
    %bc = arith.mulf %b, %cos : f32
    %bs = arith.mulf %b, %sin : f32
    %first = arith.subf %ac, %bs : f32
    %second = arith.addf %as, %bc : f32
    %pair = tensor.from_elements %first, %second : tensor<2xf32>
    ad_kernel.nest (%j) in (2) {
      %v = tensor.extract %pair[%j] : tensor<2xf32>
      ad_kernel.store assign %v, %d[%i, %j] : memref<64x2xf32>
    }
  }
  return %r : tensor<64x2xf32>
}
