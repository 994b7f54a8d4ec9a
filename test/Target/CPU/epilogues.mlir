// RUN: autodiff-opt %s --split-input-file --ad-schedule | FileCheck %s

!matrix = memref<256x256xf32>

// The nest becomes a function of a tile. The factor lives until it has run.
// CHECK: func.func private @[[TASK:.*]](%[[ROW:.*]]: index, %[[END:.*]]: index, %{{.*}}: index, %{{.*}}: index,
// CHECK: scf.for %{{.*}} = %[[ROW]] to %[[END]]
// CHECK: arith.addf
// CHECK-LABEL: @bias
// CHECK: ad_kernel.contract {{.*}} then @[[TASK]](%c256{{[_0-9]*}}, %c256{{[_0-9]*}}, %c1{{(_[0-9]+)?}},
// CHECK-NEXT: ad_kernel.release %arg0
// CHECK-NOT: ad_kernel.launch
func.func @bias(%a: !matrix, %b: !matrix, %c: !matrix, %bias: memref<256xf32>) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  ad_kernel.release %a : !matrix
  ad_kernel.nest (%i, %j) in (256, 256) {
    %x = memref.load %c[%i, %j] : !matrix
    %y = memref.load %bias[%j] : memref<256xf32>
    %sum = arith.addf %x, %y : f32
    ad_kernel.store assign %sum, %c[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<256x256xf32>

// Each group of 16 rows has its own sums, which are added up afterwards.
// CHECK-LABEL: @column_sums
// CHECK: %[[PARTIAL:.*]] = ad_kernel.alloc[] : memref<16x256xf32>
// CHECK: ad_kernel.contract {{.*}} then @{{.*}}(%c256{{[_0-9]*}}, %c256{{[_0-9]*}}, %c16{{(_[0-9]+)?}},
// CHECK: ad_kernel.store addf %{{.*}}, %arg3
// CHECK: ad_kernel.release %[[PARTIAL]]
func.func @column_sums(%a: !matrix, %b: !matrix, %c: !matrix, %sums: memref<256xf32>) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  ad_kernel.nest (%i, %j) in (256, 256) {
    %x = memref.load %c[%i, %j] : !matrix
    ad_kernel.store addf %x, %sums[%j] : memref<256xf32>
  }
  return
}

// -----

!matrix = memref<256x256xf32>

// None of these can run before the whole product is known.
// CHECK-LABEL: @overwrites_a_factor
// CHECK-NOT: then @
func.func @overwrites_a_factor(%a: !matrix, %b: !matrix, %c: !matrix) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  ad_kernel.nest (%i, %j) in (256, 256) {
    %x = memref.load %c[%i, %j] : !matrix
    ad_kernel.store assign %x, %a[%i, %j] : !matrix
  }
  return
}

func.func @reads_another_row(%a: !matrix, %b: !matrix, %c: !matrix, %out: !matrix, %row: index) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  ad_kernel.nest (%i, %j) in (256, 256) {
    %x = memref.load %c[%row, %j] : !matrix
    ad_kernel.store assign %x, %out[%i, %j] : !matrix
  }
  return
}

func.func @sums_rows(%a: !matrix, %b: !matrix, %c: !matrix, %sums: memref<256xf32>) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  ad_kernel.nest (%i, %j) in (256, 256) {
    %x = memref.load %c[%i, %j] : !matrix
    ad_kernel.store addf %x, %sums[%i] : memref<256xf32>
  }
  return
}

func.func @is_read_in_between(%a: !matrix, %b: !matrix, %c: !matrix, %out: !matrix, %k: index) {
  linalg.matmul ins(%a, %b : !matrix, !matrix) outs(%c : !matrix)
  %scale = memref.load %c[%k, %k] : !matrix
  ad_kernel.nest (%i, %j) in (256, 256) {
    %x = memref.load %c[%i, %j] : !matrix
    %y = arith.mulf %x, %scale : f32
    ad_kernel.store assign %y, %out[%i, %j] : !matrix
  }
  return
}
