// RUN: autodiff-opt %s --ad-fuse | FileCheck %s

!matrix = tensor<64x32xf32>

// A row's sum is used only in that row. The nests share the loop over rows, and
// the tensor of sums shrinks to one element.
// CHECK-LABEL: @rows
// CHECK: ad_kernel.nest (%[[I:[^,]*]]) in (64) outs(%[[OUT:.*]] = %{{.*}} : tensor<64x32xf32>)
// CHECK: %[[SUM:.*]] = ad_kernel.nest (%[[J:.*]]) in (32) outs(%{{.*}} : tensor<f32>)
// CHECK-NEXT: tensor.extract %arg0[%[[I]], %[[J]]]
// CHECK: ad_kernel.nest (%[[K:.*]]) in (32) {
// CHECK: tensor.extract %[[SUM]][]
// CHECK: ad_kernel.store assign %{{.*}}, %[[OUT]][%[[I]], %[[K]]]
func.func @rows(%x: !matrix, %zero: f32) -> !matrix {
  %zeros = tensor.splat %zero : tensor<64xf32>
  %sums = ad_kernel.nest (%i, %j) in (64, 32) outs(%d = %zeros : tensor<64xf32>) {
    %v = tensor.extract %x[%i, %j] : !matrix
    ad_kernel.store addf %v, %d[%i] : memref<64xf32>
  }
  %empty = tensor.empty() : !matrix
  %r = ad_kernel.nest (%i, %j) in (64, 32) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%i, %j] : !matrix
    %sum = tensor.extract %sums[%i] : tensor<64xf32>
    %share = arith.divf %v, %sum : f32
    ad_kernel.store assign %share, %d[%i, %j] : memref<64x32xf32>
  }
  return %r : !matrix
}

// A column's sum is complete only after the last row, so these nests stay apart.
// CHECK-LABEL: @columns
// CHECK: %[[SUMS:.*]] = ad_kernel.nest {{.*}} in (64, 32)
// CHECK: ad_kernel.nest {{.*}} in (64, 32)
// CHECK: tensor.extract %[[SUMS]]
func.func @columns(%x: !matrix, %zero: f32) -> !matrix {
  %zeros = tensor.splat %zero : tensor<32xf32>
  %sums = ad_kernel.nest (%i, %j) in (64, 32) outs(%d = %zeros : tensor<32xf32>) {
    %v = tensor.extract %x[%i, %j] : !matrix
    ad_kernel.store addf %v, %d[%j] : memref<32xf32>
  }
  %empty = tensor.empty() : !matrix
  %r = ad_kernel.nest (%i, %j) in (64, 32) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%i, %j] : !matrix
    %sum = tensor.extract %sums[%j] : tensor<32xf32>
    %share = arith.divf %v, %sum : f32
    ad_kernel.store assign %share, %d[%i, %j] : memref<64x32xf32>
  }
  return %r : !matrix
}

// Two independent readers of one tensor merge, so that it is traversed once.
// CHECK-LABEL: @siblings
// CHECK: %[[R:.*]]:2 = ad_kernel.nest (%{{.*}}) in (64)
// CHECK: ad_kernel.store addf
// CHECK: ad_kernel.store maximumf
// CHECK: return %[[R]]#0, %[[R]]#1
func.func @siblings(%x: tensor<64xf32>, %v0: f32) -> (tensor<f32>, tensor<f32>) {
  %init = tensor.splat %v0 : tensor<f32>
  %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  %max = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    ad_kernel.store maximumf %v, %d[] : memref<f32>
  }
  return %sum, %max : tensor<f32>, tensor<f32>
}

// An ordered nest cannot be vectorized, so it is not merged with one that can.
// CHECK-LABEL: @ordered
// CHECK: %[[SUM:[0-9]+]] = ad_kernel.nest
// CHECK: %[[LAST:[0-9]+]] = ad_kernel.nest {{.*}} {ordered = array<i64: 0>}
// CHECK: return %[[SUM]], %[[LAST]]
func.func @ordered(%x: tensor<64xf32>, %v0: f32) -> (tensor<f32>, tensor<f32>) {
  %init = tensor.splat %v0 : tensor<f32>
  %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  %last = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) attributes {ordered = array<i64: 0>} {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    ad_kernel.store assign %v, %d[] : memref<f32>
  }
  return %sum, %last : tensor<f32>, tensor<f32>
}

// A scan shares the loop over rows, and its carry shrinks to one element.
// CHECK-LABEL: @scan_by_rows
// CHECK: ad_kernel.nest {{.*}} in (64)
// CHECK: ad_kernel.nest {{.*}} in (32) outs({{.*}} : tensor<f32>, {{.*}} : tensor<32xf32>) attributes {ordered = array<i64: 0>}
// CHECK: ad_kernel.nest {{.*}} in (32)
func.func @scan_by_rows(%x: !matrix, %zero: f32, %init: tensor<f32>) -> tensor<f32> {
  %zeros = tensor.splat %zero : tensor<64xf32>
  %empty = tensor.empty() : !matrix
  %scan:2 = ad_kernel.nest (%i, %j) in (64, 32) outs(%carry = %zeros : tensor<64xf32>, %d = %empty : !matrix)
      attributes {ordered = array<i64: 1>} {
    %old = memref.load %carry[%i] : memref<64xf32>
    %v = tensor.extract %x[%i, %j] : !matrix
    %new = arith.addf %old, %v : f32
    ad_kernel.store assign %new, %carry[%i] : memref<64xf32>
    ad_kernel.store assign %new, %d[%i, %j] : memref<64x32xf32>
  }
  %sum = ad_kernel.nest (%i, %j) in (64, 32) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %scan#1[%i, %j] : !matrix
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %sum : tensor<f32>
}

// A residual is stored on purpose, so its reader does not merge with its producer.
// CHECK-LABEL: @residual
// CHECK: %[[SAVED:.*]] = ad_kernel.nest {{.*}} : tensor<64xf32>)
// CHECK: ad_kernel.nest {{.*}} in (64)
// CHECK-NEXT: tensor.extract %[[SAVED]]
func.func @residual(%x: tensor<64xf32>, %init: tensor<f32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<64xf32>
  %saved = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    ad_kernel.store assign %v, %d[%i] : memref<64xf32>
  }
  %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %saved[%i] {ad_kernel.residual} : tensor<64xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %sum : tensor<f32>
}

// Short rows of different lengths fuse, since together they make little straight-line code.
// CHECK-LABEL: @short_rows
// CHECK: ad_kernel.nest {{.*}} in (4096)
// CHECK: ad_kernel.nest {{.*}} in (3)
// CHECK: ad_kernel.nest {{.*}} in (2, 11)
func.func @short_rows(%x: tensor<4096x3xf32>, %w: tensor<2x11xf32>, %zero: f32) -> tensor<4096x2x11xf32> {
  %zeros = tensor.splat %zero : tensor<4096xf32>
  %sums = ad_kernel.nest (%i, %j) in (4096, 3) outs(%d = %zeros : tensor<4096xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<4096x3xf32>
    ad_kernel.store addf %v, %d[%i] : memref<4096xf32>
  }
  %empty = tensor.empty() : tensor<4096xf32>
  %sines = ad_kernel.nest (%i) in (4096) outs(%d = %empty : tensor<4096xf32>) {
    %v = tensor.extract %sums[%i] : tensor<4096xf32>
    %s = math.sin %v : f32
    ad_kernel.store assign %s, %d[%i] : memref<4096xf32>
  }
  %room = tensor.empty() : tensor<4096x2x11xf32>
  %blocks = ad_kernel.nest (%i, %j, %k) in (4096, 2, 11) outs(%d = %room : tensor<4096x2x11xf32>) {
    %s = tensor.extract %sines[%i] : tensor<4096xf32>
    %v = tensor.extract %w[%j, %k] : tensor<2x11xf32>
    %p = arith.mulf %s, %v : f32
    ad_kernel.store assign %p, %d[%i, %j, %k] : memref<4096x2x11xf32>
  }
  return %blocks : tensor<4096x2x11xf32>
}

// A sum down long columns shares no loop with its reader, since
// each step of that loop would read one element of each row.
// CHECK-LABEL: @long_columns
// CHECK: %[[SUMS:.*]] = ad_kernel.nest {{.*}} in (256, 512)
// CHECK: ad_kernel.nest {{.*}} in (256, 64)
// CHECK-NEXT: tensor.extract %[[SUMS]]
func.func @long_columns(%x: tensor<512x256xf32>, %zero: f32) -> tensor<256x64xf32> {
  %zeros = tensor.splat %zero : tensor<256xf32>
  %sums = ad_kernel.nest (%j, %i) in (256, 512) outs(%d = %zeros : tensor<256xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<512x256xf32>
    ad_kernel.store addf %v, %d[%j] : memref<256xf32>
  }
  %empty = tensor.empty() : tensor<256x64xf32>
  %rows = ad_kernel.nest (%j, %k) in (256, 64) outs(%d = %empty : tensor<256x64xf32>) {
    %v = tensor.extract %sums[%j] : tensor<256xf32>
    ad_kernel.store assign %v, %d[%j, %k] : memref<256x64xf32>
  }
  return %rows : tensor<256x64xf32>
}

// These rows would be too few tasks for so much work.
// CHECK-LABEL: @few_long_rows
// CHECK-COUNT-2: ad_kernel.nest {{.*}} in (32, 65536)
func.func @few_long_rows(%x: tensor<32x65536xf32>, %zero: f32) -> tensor<32x65536xf32> {
  %zeros = tensor.splat %zero : tensor<32xf32>
  %sums = ad_kernel.nest (%i, %j) in (32, 65536) outs(%d = %zeros : tensor<32xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<32x65536xf32>
    ad_kernel.store addf %v, %d[%i] : memref<32xf32>
  }
  %empty = tensor.empty() : tensor<32x65536xf32>
  %shares = ad_kernel.nest (%i, %j) in (32, 65536) outs(%d = %empty : tensor<32x65536xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<32x65536xf32>
    %sum = tensor.extract %sums[%i] : tensor<32xf32>
    %share = arith.divf %v, %sum : f32
    ad_kernel.store assign %share, %d[%i, %j] : memref<32x65536xf32>
  }
  return %shares : tensor<32x65536xf32>
}
