// RUN: autodiff-opt %s --ad-inline-maps | FileCheck %s

// CHECK-DAG: #[[$KI:.*]] = affine_map<(d0, d1, d2) -> (d2, d0)>
// CHECK-DAG: #[[$KJ:.*]] = affine_map<(d0, d1, d2) -> (d2, d1)>
// CHECK-DAG: #[[$IJ:.*]] = affine_map<(d0, d1, d2) -> (d0, d1)>

// A map whose elements are each read once moves into its reader.
// CHECK-LABEL: @read_once
// CHECK: ad_kernel.nest (%[[I:.*]]) in (64) outs(%[[D:.*]] = %arg1 :
// CHECK-NEXT: %[[V:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK-NEXT: %[[EXP:.*]] = math.exp %[[V]]
// CHECK-NEXT: ad_kernel.store addf %[[EXP]], %[[D]][]
func.func @read_once(%x: tensor<64xf32>, %init: tensor<f32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<64xf32>
  %map = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    %exp = math.exp %v : f32
    ad_kernel.store assign %exp, %d[%i] : memref<64xf32>
  }
  %sum = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %map[%i] : tensor<64xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %sum : tensor<f32>
}

// This reader would compute each exponential 32 times, so the map stays.
// CHECK-LABEL: @read_often
// CHECK: %[[MAP:.*]] = ad_kernel.nest
// CHECK: math.exp
// CHECK: ad_kernel.nest
// CHECK-NEXT: tensor.extract %[[MAP]]
func.func @read_often(%x: tensor<64xf32>, %init: tensor<32xf32>) -> tensor<32xf32> {
  %empty = tensor.empty() : tensor<64xf32>
  %map = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    %exp = math.exp %v : f32
    ad_kernel.store assign %exp, %d[%i] : memref<64xf32>
  }
  %sums = ad_kernel.nest (%i, %j) in (32, 64) outs(%d = %init : tensor<32xf32>) {
    %v = tensor.extract %map[%j] : tensor<64xf32>
    ad_kernel.store addf %v, %d[%i] : memref<32xf32>
  }
  return %sums : tensor<32xf32>
}

// A contraction takes in the transpose, which is only an indexing map, but not the negation.
// CHECK-LABEL: @product
// CHECK: %[[NEGATED:.*]] = ad_kernel.nest
// CHECK-NEXT: tensor.extract %arg1
// CHECK-NOT: ad_kernel.nest
// CHECK: linalg.contract indexing_maps = [#[[$KI]], #[[$KJ]], #[[$IJ]]] ins(%arg0, %[[NEGATED]] :
!matrix = tensor<16x16xf32>
func.func @product(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
  %empty = tensor.empty() : !matrix
  %transposed = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %a[%j, %i] : !matrix
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %negated = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %b[%i, %j] : !matrix
    %neg = arith.negf %v : f32
    ad_kernel.store assign %neg, %d[%i, %j] : memref<16x16xf32>
  }
  %r = linalg.matmul ins(%transposed, %negated : !matrix, !matrix) outs(%c : !matrix) -> !matrix
  return %r : !matrix
}

// A view with an offset or a step becomes a slice.
// CHECK-LABEL: @product_of_rows
// CHECK-NOT: ad_kernel.nest
// CHECK: %[[ROWS:.*]] = tensor.extract_slice %arg0[%arg3, %{{.*}}] [16, 16] [2, 1]
// CHECK: linalg.matmul ins(%[[ROWS]], %arg1 :
func.func @product_of_rows(%a: tensor<?x16xf32>, %b: !matrix, %c: !matrix, %first: index) -> !matrix {
  %empty = tensor.empty() : !matrix
  %two = arith.constant 2 : index
  %rows = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %twice = arith.muli %i, %two : index
    %row = arith.addi %twice, %first : index
    %v = tensor.extract %a[%row, %j] : tensor<?x16xf32>
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %r = linalg.matmul ins(%rows, %b : !matrix, !matrix) outs(%c : !matrix) -> !matrix
  return %r : !matrix
}

// A broadcast product that is then summed turns out to be a contraction.
// CHECK-LABEL: @sum_of_products
// CHECK-NOT: ad_kernel.nest
// CHECK: linalg.matmul ins(%arg0, %arg1 : {{.*}}) outs(%arg2 :
func.func @sum_of_products(%a: !matrix, %b: !matrix, %c: !matrix) -> !matrix {
  %empty = tensor.empty() : tensor<16x16x16xf32>
  %products = ad_kernel.nest (%i, %k, %j) in (16, 16, 16) outs(%d = %empty : tensor<16x16x16xf32>) {
    %u = tensor.extract %a[%i, %k] : !matrix
    %v = tensor.extract %b[%k, %j] : !matrix
    %p = arith.mulf %u, %v : f32
    ad_kernel.store assign %p, %d[%i, %k, %j] : memref<16x16x16xf32>
  }
  %r = ad_kernel.nest (%i, %k, %j) in (16, 16, 16) outs(%d = %c : !matrix) {
    %p = tensor.extract %products[%i, %k, %j] : tensor<16x16x16xf32>
    ad_kernel.store addf %p, %d[%i, %j] : memref<16x16xf32>
  }
  return %r : !matrix
}

// Both readers broadcast the map at run time, so it is computed over their extent, and can fuse.
// CHECK-LABEL: @widened
// CHECK: ad_kernel.nest (%[[I:.*]]) in (%arg2)
// CHECK-NEXT: %[[AT:.*]] = ad_kernel.broadcast_index %[[I]] from %arg2 to %arg1
// CHECK-NEXT: tensor.extract %arg0[%[[AT]]]
// CHECK-NEXT: math.exp
func.func @widened(%x: tensor<?xf32>, %own: index, %n: index, %init: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %empty = tensor.empty(%own) : tensor<?xf32>
  %map = ad_kernel.nest (%i) in (%own) outs(%d = %empty : tensor<?xf32>) {
    %v = tensor.extract %x[%i] : tensor<?xf32>
    %exp = math.exp %v : f32
    ad_kernel.store assign %exp, %d[%i] : memref<?xf32>
  }
  %sum = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
    %at = ad_kernel.broadcast_index %i from %n to %own
    %v = tensor.extract %map[%at] : tensor<?xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  %product = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
    %at = ad_kernel.broadcast_index %i from %n to %own
    %v = tensor.extract %map[%at] : tensor<?xf32>
    ad_kernel.store mulf %v, %d[] : memref<f32>
  }
  return %sum, %product : tensor<f32>, tensor<f32>
}

// Scalar code reads one element of a large transpose, so it reads the source instead.
// CHECK-LABEL: @one_element
// CHECK-NOT: ad_kernel.nest
// CHECK: %[[V:.*]] = tensor.extract %arg0[%arg2, %arg1]
// CHECK-NEXT: return %[[V]]
func.func @one_element(%x: !matrix, %row: index, %column: index) -> f32 {
  %empty = tensor.empty() : !matrix
  %transposed = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%j, %i] : !matrix
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %r = tensor.extract %transposed[%row, %column] : !matrix
  return %r : f32
}

// The map stays before the update of its source. A later read would force that update to copy.
// CHECK-LABEL: @updated_source
// CHECK: %[[MAP:.*]] = ad_kernel.nest
// CHECK: tensor.insert
// CHECK: tensor.extract %[[MAP]]
func.func @updated_source(%x: !matrix, %k: index, %new: f32) -> (!matrix, f32) {
  %empty = tensor.empty() : !matrix
  %transposed = ad_kernel.nest (%i, %j) in (16, 16) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%j, %i] : !matrix
    ad_kernel.store assign %v, %d[%i, %j] : memref<16x16xf32>
  }
  %updated = tensor.insert %new into %x[%k, %k] : !matrix
  %old = tensor.extract %transposed[%k, %k] : !matrix
  return %updated, %old : !matrix, f32
}

// The exponential is the same in each iteration, so it stays a nest that can be hoisted.
// CHECK-LABEL: @invariant
// CHECK: %[[EXP:.*]] = ad_kernel.nest
// CHECK: math.exp
// CHECK: ad_kernel.nest
// CHECK: tensor.extract %[[EXP]]
func.func @invariant(%rates: tensor<64xf32>, %start: tensor<64xf32>) -> tensor<64xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %empty = tensor.empty() : tensor<64xf32>
  %end = scf.for %step = %c0 to %c9 step %c1 iter_args(%x = %start) -> tensor<64xf32> {
    %factors = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
      %v = tensor.extract %rates[%i] : tensor<64xf32>
      %e = math.exp %v : f32
      ad_kernel.store assign %e, %d[%i] : memref<64xf32>
    }
    %next = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
      %f = tensor.extract %factors[%i] : tensor<64xf32>
      %v = tensor.extract %x[%i] : tensor<64xf32>
      %p = arith.mulf %f, %v : f32
      ad_kernel.store assign %p, %d[%i] : memref<64xf32>
    }
    scf.yield %next : tensor<64xf32>
  }
  return %end : tensor<64xf32>
}

// The coordinates of a product are read from the product itself.
// CHECK-LABEL: @split_product
// CHECK: %[[PRODUCT:.*]] = linalg.matmul
// CHECK: ad_kernel.nest (%[[I:.*]], %[[J:.*]], %[[K:.*]]) in (64, 5, 3)
// CHECK: %[[START:.*]] = arith.muli %[[J]], %c3
// CHECK: %[[COLUMN:.*]] = arith.addi %[[START]], %[[K]]
// CHECK: tensor.extract %[[PRODUCT]][%[[I]], %[[COLUMN]]]
func.func @split_product(%a: tensor<64x8xf32>, %b: tensor<8x15xf32>, %c: tensor<64x15xf32>, %init: tensor<64x3xf32>)
    -> tensor<64x3xf32> {
  %product = linalg.matmul ins(%a, %b : tensor<64x8xf32>, tensor<8x15xf32>) outs(%c : tensor<64x15xf32>) -> tensor<64x15xf32>
  %points = ad_kernel.reshape %product[] : tensor<64x15xf32> to tensor<64x5x3xf32>
  %sums = ad_kernel.nest (%i, %j, %k) in (64, 5, 3) outs(%d = %init : tensor<64x3xf32>) {
    %v = tensor.extract %points[%i, %j, %k] : tensor<64x5x3xf32>
    ad_kernel.store addf %v, %d[%i, %k] : memref<64x3xf32>
  }
  return %sums : tensor<64x3xf32>
}

// A scan is scalar code, so it does not take in an exponential.
// CHECK-LABEL: @before_scan
// CHECK: math.exp
// CHECK: ad_kernel.nest {{.*}} {ordered = array<i64: 0>}
func.func @before_scan(%x: tensor<64xf32>, %init: tensor<f32>) -> tensor<f32> {
  %empty = tensor.empty() : tensor<64xf32>
  %powers = ad_kernel.nest (%i) in (64) outs(%d = %empty : tensor<64xf32>) {
    %v = tensor.extract %x[%i] : tensor<64xf32>
    %e = math.exp %v : f32
    ad_kernel.store assign %e, %d[%i] : memref<64xf32>
  }
  %last = ad_kernel.nest (%i) in (64) outs(%d = %init : tensor<f32>) attributes {ordered = array<i64: 0>} {
    %v = tensor.extract %powers[%i] : tensor<64xf32>
    ad_kernel.store assign %v, %d[] : memref<f32>
  }
  return %last : tensor<f32>
}

// Each reader looks the rows up itself, since the table is smaller than they are.
// CHECK-LABEL: @row_lookup
// CHECK-NOT: store assign
// CHECK-COUNT-2: tensor.extract %arg0
func.func @row_lookup(%table: tensor<10x32xf32>, %rows: tensor<100xindex>, %init: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %c10 = arith.constant 10 : index
  %empty = tensor.empty() : tensor<100x32xf32>
  %picked = ad_kernel.nest (%i, %j) in (100, 32) outs(%d = %empty : tensor<100x32xf32>) {
    %row = tensor.extract %rows[%i] : tensor<100xindex>
    %exists = arith.cmpi ult, %row, %c10 : index
    ad_kernel.check %exists, "no such row"
    %v = tensor.extract %table[%row, %j] : tensor<10x32xf32>
    ad_kernel.store assign %v, %d[%i, %j] : memref<100x32xf32>
  }
  %sum = ad_kernel.nest (%i, %j) in (100, 32) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %picked[%i, %j] : tensor<100x32xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  %most = ad_kernel.nest (%i, %j) in (100, 32) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %picked[%i, %j] : tensor<100x32xf32>
    ad_kernel.store maximumf %v, %d[] : memref<f32>
  }
  return %sum, %most : tensor<f32>, tensor<f32>
}

// A costly piece of a row stays beside the other reader of its source, with which it can share an exponential.
// CHECK-LABEL: @piece_of_row
// CHECK: %[[PIECE:.*]] = ad_kernel.nest {{.*}} in (8, 64)
// CHECK: math.exp
// CHECK: scf.if
// CHECK-NEXT: tensor.extract %[[PIECE]]
func.func @piece_of_row(%x: tensor<8x64xf32>, %zero: f32) -> (tensor<8x128xf32>, tensor<8x64xf32>) {
  %c64 = arith.constant 64 : index
  %half = tensor.empty() : tensor<8x64xf32>
  %piece = ad_kernel.nest (%i, %j) in (8, 64) outs(%d = %half : tensor<8x64xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<8x64xf32>
    %e = math.exp %v : f32
    %t = math.tanh %e : f32
    ad_kernel.store assign %t, %d[%i, %j] : memref<8x64xf32>
  }
  %other = ad_kernel.nest (%i, %j) in (8, 64) outs(%d = %half : tensor<8x64xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<8x64xf32>
    %e = math.exp %v : f32
    ad_kernel.store assign %e, %d[%i, %j] : memref<8x64xf32>
  }
  %whole = tensor.empty() : tensor<8x128xf32>
  %padded = ad_kernel.nest (%i, %j) in (8, 128) outs(%d = %whole : tensor<8x128xf32>) {
    %inside = arith.cmpi ult, %j, %c64 : index
    %v = scf.if %inside -> f32 {
      %t = tensor.extract %piece[%i, %j] : tensor<8x64xf32>
      scf.yield %t : f32
    } else {
      scf.yield %zero : f32
    }
    ad_kernel.store assign %v, %d[%i, %j] : memref<8x128xf32>
  }
  return %padded, %other : tensor<8x128xf32>, tensor<8x64xf32>
}

// The rows of the product become two loops, so it reads the source of the transpose.
// CHECK-LABEL: @reshaped_transpose
// CHECK-NOT: ad_kernel.nest
// CHECK: linalg.contract {{.*}} ins(%arg0, %arg1 : tensor<20x30x40xf32>, tensor<30x8xf32>) {{.*}} -> tensor<20x40x8xf32>
func.func @reshaped_transpose(%x: tensor<20x30x40xf32>, %w: tensor<30x8xf32>, %init: tensor<800x8xf32>) -> tensor<800x8xf32> {
  %empty = tensor.empty() : tensor<20x40x30xf32>
  %moved = ad_kernel.nest (%i, %j, %k) in (20, 40, 30) outs(%d = %empty : tensor<20x40x30xf32>) {
    %v = tensor.extract %x[%i, %k, %j] : tensor<20x30x40xf32>
    ad_kernel.store assign %v, %d[%i, %j, %k] : memref<20x40x30xf32>
  }
  %rows = ad_kernel.reshape %moved[] : tensor<20x40x30xf32> to tensor<800x30xf32>
  %y = linalg.matmul ins(%rows, %w : tensor<800x30xf32>, tensor<30x8xf32>) outs(%init : tensor<800x8xf32>) -> tensor<800x8xf32>
  return %y : tensor<800x8xf32>
}
