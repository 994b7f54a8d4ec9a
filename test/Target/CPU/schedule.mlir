// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --ad-schedule | FileCheck %s

// A contraction becomes one call of the GEMM. Each loop gives its extent and its
// strides in a, b and c. The GEMM takes over the zero fill of all 128 elements.
// CHECK-LABEL: @product
// CHECK: %[[C:.*]] = ad_kernel.alloc[] : memref<8x16xf32>
// CHECK: ad_kernel.contract %arg0, %arg1 into %[[C]] fresh %c128{{[_0-9]*}} loops(
// CHECK-SAME: %c8{{(_[0-9]+)?}}, %c32{{(_[0-9]+)?}}, %c0{{(_[0-9]+)?}}, %c16{{(_[0-9]+)?}},
// CHECK-SAME: %c16{{(_[0-9]+)?}}, %c0{{(_[0-9]+)?}}, %c1{{(_[0-9]+)?}}, %c1{{(_[0-9]+)?}},
// CHECK-SAME: %c32{{(_[0-9]+)?}}, %c1{{(_[0-9]+)?}}, %c16{{(_[0-9]+)?}}, %c0{{(_[0-9]+)?}})
// CHECK-NOT: ad_kernel.nest
// CHECK: return %[[C]]
func.func @product(%a: memref<8x32xf32>, %b: memref<32x16xf32>) -> memref<8x16xf32> {
  %zero = arith.constant 0.0 : f32
  %c = ad_kernel.alloc[] fill(%zero : f32) : memref<8x16xf32>
  linalg.matmul ins(%a, %b : memref<8x32xf32>, memref<32x16xf32>) outs(%c : memref<8x16xf32>)
  return %c : memref<8x16xf32>
}

// -----

// A slice of an operand only changes its start and its strides.
// CHECK-LABEL: @sliced
// CHECK-NOT: memref.subview
// CHECK: %[[A:.*]] = ad_kernel.view %arg0 at %c{{64[_0-9]*}}[]
// CHECK: ad_kernel.contract %[[A]], %arg1 into %arg2 fresh %c-1{{[_0-9]*}} loops(
// CHECK-SAME: %c8{{(_[0-9]+)?}}, %c64{{(_[0-9]+)?}}, %c0{{(_[0-9]+)?}}, %c16{{(_[0-9]+)?}},
!rows = memref<8x32xf32, strided<[64, 1], offset: 64>>
func.func @sliced(%whole: memref<32x32xf32>, %b: memref<32x16xf32>, %c: memref<8x16xf32>) {
  %a = memref.subview %whole[2, 0] [8, 32] [2, 1] : memref<32x32xf32> to !rows
  linalg.matmul ins(%a, %b : !rows, memref<32x16xf32>) outs(%c : memref<8x16xf32>)
  return
}

// -----

func.func @other_linalg(%x: memref<8xf32>, %y: memref<8xf32>) {
  // expected-error @below {{is no contraction, and must become a nest first}}
  linalg.exp ins(%x : memref<8xf32>) outs(%y : memref<8xf32>)
  return
}

// -----

// Tasks share a sparse matrix by its entries, which takes a search of `indptr`. The
// gather is prefetched, and a long row is summed in blocks.
// CHECK: func.func private @task
// CHECK: scf.while
// CHECK: %{{.*}}, %[[LENGTH:.*]] = ad_kernel.sparse_row
// CHECK: arith.cmpi sgt, %[[LENGTH]], %c1024
// CHECK: } else {
// CHECK: ad_kernel.nest (%{{.*}}) in (%[[LENGTH]])
// CHECK: memref.prefetch
// CHECK: func.func @rows
func.func @rows(%indptr: memref<?xi64>, %columns: memref<?xindex>, %x: memref<?xf32>, %y: memref<?xf32>, %n: index) {
  ad_kernel.nest (%row) in (%n) {
    %start, %length = ad_kernel.sparse_row %indptr[%row] : memref<?xi64>
    ad_kernel.nest (%i) in (%length) {
      %entry = arith.addi %start, %i : index
      %column = memref.load %columns[%entry] : memref<?xindex>
      %v = memref.load %x[%column] : memref<?xf32>
      ad_kernel.store addf %v, %y[%row] : memref<?xf32>
    }
  }
  return
}

// -----

// A large map is cut into tasks. Its two loops collapse, and run in blocks of 256 vectors.
// CHECK: func.func private @[[TASK:task.[0-9]+]](%{{.*}}: index, %{{.*}}: memref<?xi8>,
// CHECK: ad_kernel.nest (%{{[^,]*}}) in (1024)
// CHECK: math.sin
// CHECK: func.func @large
// CHECK-NOT: ad_kernel.nest
// CHECK: ad_kernel.launch %{{.*}} x @[[TASK]](
func.func @large(%x: memref<1024x1024xf32>, %y: memref<1024x1024xf32>) {
  ad_kernel.nest (%i, %j) in (1024, 1024) {
    %v = memref.load %x[%i, %j] : memref<1024x1024xf32>
    %sin = math.sin %v : f32
    ad_kernel.store assign %sin, %y[%i, %j] : memref<1024x1024xf32>
  }
  return
}

// -----

// Each task sums into an element of its own, and the caller adds those up afterwards.
// CHECK-LABEL: func.func @sum
// CHECK: %[[PARTS:.*]] = ad_kernel.alloc
// CHECK: ad_kernel.launch {{.*}}%[[PARTS]]
// CHECK: ad_kernel.store addf
// CHECK: ad_kernel.release %[[PARTS]]
func.func @sum(%x: memref<4194304xf32>, %total: memref<f32>) {
  ad_kernel.nest (%i) in (4194304) {
    %v = memref.load %x[%i] : memref<4194304xf32>
    ad_kernel.store addf %v, %total[] : memref<f32>
  }
  return
}

// -----

// An ordered loop is not cut, however long it is.
// CHECK-LABEL: func.func @ordered
// CHECK-NOT: ad_kernel.launch
// CHECK: in (4194304) attributes {ordered = array<i64: 0>}
func.func @ordered(%x: memref<4194304xf32>, %last: memref<f32>) {
  ad_kernel.nest (%i) in (4194304) attributes {ordered = array<i64: 0>} {
    %v = memref.load %x[%i] : memref<4194304xf32>
    ad_kernel.store assign %v, %last[] : memref<f32>
  }
  return
}

// -----

func.func @on_tensors(%init: tensor<8xf32>, %v: f32) -> tensor<8xf32> {
  // expected-error @below {{must be bufferized first}}
  %r = ad_kernel.nest (%i) in (8) outs(%d = %init : tensor<8xf32>) {
    ad_kernel.store assign %v, %d[%i] : memref<8xf32>
  }
  return %r : tensor<8xf32>
}

// -----

// A row that is copied to the result is computed there.
// CHECK-LABEL: @direct_rows
// CHECK-SAME: %[[OUT:arg1]]: memref<2x512xf32>)
// CHECK-NOT: ad_kernel.alloc
// CHECK: %[[ROW:.*]] = ad_kernel.view %[[OUT]] at
// CHECK: ad_kernel.store assign %{{.*}}, %[[ROW]]
// CHECK-NOT: ad_kernel.store
func.func @direct_rows(%x: f32, %out: memref<2x512xf32>) {
  ad_kernel.nest (%i) in (2) {
    %row = ad_kernel.alloc[] : memref<512xf32>
    ad_kernel.nest (%j) in (512) {
      ad_kernel.store assign %x, %row[%j] : memref<512xf32>
    }
    ad_kernel.nest (%j) in (512) {
      %v = memref.load %row[%j] : memref<512xf32>
      ad_kernel.store assign %v, %out[%i, %j] : memref<2x512xf32>
    }
    ad_kernel.release %row : memref<512xf32>
  }
  return
}

// -----

// The costliest stage of a row prefetches the next row of each large array.
// CHECK-LABEL: @task
// CHECK: ad_kernel.store maximumf
// CHECK-COUNT-2: memref.prefetch
// CHECK: math.exp
// CHECK-LABEL: @next_row
func.func @next_row(%x: memref<512x512xf32>, %out: memref<512x512xf32>) {
  %zero = arith.constant 0.0 : f32
  ad_kernel.nest (%i) in (512) {
    %most = ad_kernel.alloc[] fill(%zero : f32) : memref<f32>
    ad_kernel.nest (%j) in (512) {
      %v = memref.load %x[%i, %j] : memref<512x512xf32>
      ad_kernel.store maximumf %v, %most[] : memref<f32>
    }
    %m = memref.load %most[] : memref<f32>
    ad_kernel.nest (%j) in (512) {
      %v = memref.load %x[%i, %j] : memref<512x512xf32>
      %d = arith.subf %v, %m : f32
      %e = math.exp %d : f32
      ad_kernel.store assign %e, %out[%i, %j] : memref<512x512xf32>
    }
    ad_kernel.release %most : memref<f32>
  }
  return
}

// -----

// The taps of a window move outside the rows, so that no vector overlaps the
// one that was just stored.
// CHECK-LABEL: @taps
// CHECK: ad_kernel.nest {{.*}} in (3, 3, 8, 32)
func.func @taps(%x: memref<8x32xf32>, %out: memref<10x34xf32>) {
  ad_kernel.nest () in () {
    ad_kernel.nest (%dy, %y, %dx, %i) in (3, 8, 3, 32) {
      %v = memref.load %x[%y, %i] : memref<8x32xf32>
      %row = arith.addi %y, %dy : index
      %column = arith.addi %i, %dx : index
      ad_kernel.store addf %v, %out[%row, %column] : memref<10x34xf32>
    }
  }
  return
}

// -----

// A few thousand points are worth several tasks if each is costly, and one if it is cheap.
// CHECK-LABEL: func.func @costly_points
// CHECK: ad_kernel.launch %c{{[2-9][_0-9]*}} x
// CHECK-NOT: ad_kernel.launch
// CHECK: ad_kernel.nest {{.*}} in (2048)
module attributes {ad_kernel.target = #dlti.target_device_spec<"max_vector_op_width" = 512>} {
  func.func @costly_points(%x: memref<2048xf32>, %y: memref<2048xf32>) {
    ad_kernel.nest (%i) in (2048) {
      %0 = memref.load %x[%i] : memref<2048xf32>
      %1 = math.sin %0 : f32
      %2 = math.exp %1 : f32
      %3 = math.erf %2 : f32
      %4 = math.log %3 : f32
      %5 = math.tanh %4 : f32
      %6 = math.cos %5 : f32
      %7 = math.atan %6 : f32
      ad_kernel.store assign %7, %y[%i] : memref<2048xf32>
    }
    ad_kernel.nest (%i) in (2048) {
      %0 = memref.load %y[%i] : memref<2048xf32>
      ad_kernel.store addf %0, %x[%i] : memref<2048xf32>
    }
    return
  }
}
