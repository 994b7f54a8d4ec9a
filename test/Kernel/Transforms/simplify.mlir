// RUN: autodiff-opt %s --ad-simplify | FileCheck %s

// A loop of extent 1 is dropped, and its index becomes 0.
// CHECK-LABEL: @unit_loop
// CHECK: %[[ZERO:.*]] = arith.constant 0 : index
// CHECK: ad_kernel.nest (%[[J:[^,]*]]) in (8)
// CHECK-NEXT: tensor.extract %arg0[%[[ZERO]], %[[J]]]
func.func @unit_loop(%x: tensor<1x8xf32>) -> tensor<8xf32> {
  %empty = tensor.empty() : tensor<8xf32>
  %r = ad_kernel.nest (%i, %j) in (1, 8) outs(%d = %empty : tensor<8xf32>) {
    %v = tensor.extract %x[%i, %j] : tensor<1x8xf32>
    ad_kernel.store assign %v, %d[%j] : memref<8xf32>
  }
  return %r : tensor<8xf32>
}

// A nest with no points is its init.
// CHECK-LABEL: @no_points
// CHECK-NEXT: return %arg0
func.func @no_points(%init: tensor<f32>, %v: f32) -> tensor<f32> {
  %r = ad_kernel.nest (%i) in (0) outs(%d = %init : tensor<f32>) {
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}

// A nest that makes one element becomes scalar code.
// CHECK-LABEL: @one_point
// CHECK-NEXT: %[[SIN:.*]] = math.sin %arg0
// CHECK-NEXT: %[[R:.*]] = tensor.splat %[[SIN]]
// CHECK-NEXT: return %[[R]]
func.func @one_point(%v: f32) -> tensor<f32> {
  %empty = tensor.empty() : tensor<f32>
  %r = ad_kernel.nest () in () outs(%d = %empty : tensor<f32>) {
    %sin = math.sin %v : f32
    ad_kernel.store assign %sin, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}

// An update that reaches each element once becomes a map. Invariant code leaves
// the nest, and equal ops are computed once.
// CHECK-LABEL: @covering_update
// CHECK-DAG: %[[EMPTY:.*]] = tensor.empty()
// CHECK-DAG: %[[SIN:.*]] = math.sin %arg1
// CHECK-DAG: %[[SQUARE:.*]] = arith.mulf %[[SIN]], %[[SIN]]
// CHECK: ad_kernel.nest (%[[I:.*]]) in (8) outs(%[[D:.*]] = %[[EMPTY]] :
// CHECK-NEXT: %[[OLD:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK-NEXT: %[[NEW:.*]] = arith.addf %[[OLD]], %[[SQUARE]]
// CHECK-NEXT: ad_kernel.store assign %[[NEW]], %[[D]][%[[I]]]
func.func @covering_update(%x: tensor<8xf32>, %v: f32) -> tensor<8xf32> {
  %r = ad_kernel.nest (%i) in (8) outs(%d = %x : tensor<8xf32>) {
    %a = math.sin %v : f32
    %b = math.sin %v : f32
    %square = arith.mulf %a, %b : f32
    ad_kernel.store addf %square, %d[%i] : memref<8xf32>
  }
  return %r : tensor<8xf32>
}

// An unused result goes, with the work that only it needs.
// CHECK-LABEL: @unused_result
// CHECK: outs(%[[D:[^ ]*]] = %arg1 : tensor<f32>)
// CHECK-NEXT: %[[V:.*]] = tensor.extract
// CHECK-NEXT: ad_kernel.store addf %[[V]], %[[D]][]
// CHECK-NEXT: }
func.func @unused_result(%x: tensor<8xf32>, %init: tensor<f32>) -> tensor<f32> {
  %r:2 = ad_kernel.nest (%i) in (8) outs(%a = %init : tensor<f32>, %b = %init : tensor<f32>) {
    %v = tensor.extract %x[%i] : tensor<8xf32>
    %exp = math.exp %v : f32
    ad_kernel.store addf %exp, %a[] : memref<f32>
    ad_kernel.store addf %v, %b[] : memref<f32>
  }
  return %r#1 : tensor<f32>
}

// Extents and elements of a splat are known. A check that holds goes, and so does a repeated one.
// CHECK-LABEL: @known_values
// CHECK-NEXT: ad_kernel.check %arg2, "unknown"
// CHECK-NEXT: return %arg0, %arg1
func.func @known_values(%v: f32, %n: index, %ok: i1) -> (f32, index) {
  %c0 = arith.constant 0 : index
  %splat = tensor.splat %v[%n] : tensor<?xf32>
  %extent = tensor.dim %splat, %c0 : tensor<?xf32>
  %same = arith.cmpi eq, %extent, %n : index
  ad_kernel.check %same, "known"
  ad_kernel.check %ok, "unknown"
  ad_kernel.check %ok, "unknown"
  %element = tensor.extract %splat[%c0] : tensor<?xf32>
  return %element, %extent : f32, index
}

// This read is invariant but stays, since it may be out of bounds when the nest has no points.
// CHECK-LABEL: @unsafe_read
// CHECK-NEXT: ad_kernel.nest
// CHECK-NEXT: tensor.extract
func.func @unsafe_read(%x: tensor<?xf32>, %init: tensor<f32>, %n: index, %k: index) -> tensor<f32> {
  %r = ad_kernel.nest (%i) in (%n) outs(%d = %init : tensor<f32>) {
    %v = tensor.extract %x[%k] : tensor<?xf32>
    ad_kernel.store addf %v, %d[] : memref<f32>
  }
  return %r : tensor<f32>
}

// Stores that add to one element become one. So do the zeros that turn -0 into 0.
// CHECK-LABEL: @one_sum
// CHECK: %[[U:.*]] = tensor.extract %arg1
// CHECK-NEXT: %[[V:.*]] = tensor.extract %arg2
// CHECK-NEXT: %[[BOTH:.*]] = arith.addf %[[U]], %[[V]]
// CHECK-NEXT: %[[SIGNED:.*]] = arith.addf %[[BOTH]], %cst
// CHECK-NEXT: %[[ALL:.*]] = arith.addf %[[SIGNED]], %[[V]]
// CHECK-NEXT: ad_kernel.store addf %[[ALL]]
// CHECK-NEXT: }
func.func @one_sum(%init: tensor<9xf32>, %x: tensor<9xf32>, %y: tensor<9xf32>) -> tensor<9xf32> {
  %zero = arith.constant 0.0 : f32
  %r = ad_kernel.nest (%i) in (9) outs(%d = %init : tensor<9xf32>) {
    %u = tensor.extract %x[%i] : tensor<9xf32>
    %v = tensor.extract %y[%i] : tensor<9xf32>
    %a = arith.addf %u, %zero : f32
    %b = arith.addf %v, %zero : f32
    %sum = arith.addf %a, %b : f32
    ad_kernel.store addf %sum, %d[%i] : memref<9xf32>
    ad_kernel.store addf %v, %d[%i] : memref<9xf32>
  }
  return %r : tensor<9xf32>
}

// CHECK-LABEL: @repeated_value
// CHECK-NEXT: tensor.splat %arg0 : tensor<9xf32>
// CHECK-NEXT: return
func.func @repeated_value(%v: f32) -> tensor<9xf32> {
  %empty = tensor.empty() : tensor<9xf32>
  %r = ad_kernel.nest (%i) in (9) outs(%d = %empty : tensor<9xf32>) {
    ad_kernel.store assign %v, %d[%i] : memref<9xf32>
  }
  return %r : tensor<9xf32>
}

// A row in registers is not put in memory to look up one element.
// CHECK-LABEL: @looked_up
// CHECK-NOT: tensor.from_elements
// CHECK: %[[IS1:.*]] = arith.cmpi eq, %[[PLACE:.*]], %c1
// CHECK: %[[FIRST:.*]] = arith.select %[[IS1]], %arg2, %{{.*}} : f32
// CHECK: %[[IS2:.*]] = arith.cmpi eq, %[[PLACE]], %c2
// CHECK: arith.select %[[IS2]], %arg3, %[[FIRST]]
func.func @looked_up(%x: tensor<9xf32>, %places: tensor<9xindex>, %b: f32, %c: f32) -> tensor<9xf32> {
  %empty = tensor.empty() : tensor<9xf32>
  %r = ad_kernel.nest (%i) in (9) outs(%d = %empty : tensor<9xf32>) {
    %a = tensor.extract %x[%i] : tensor<9xf32>
    %row = tensor.from_elements %a, %b, %c : tensor<3xf32>
    %place = tensor.extract %places[%i] : tensor<9xindex>
    %v = tensor.extract %row[%place] : tensor<3xf32>
    ad_kernel.store assign %v, %d[%i] : memref<9xf32>
  }
  return %r : tensor<9xf32>
}
