// RUN: autodiff-opt %s --ad-scalarize-loops --ad-simplify | FileCheck %s

// CHECK-LABEL: func.func @swap_and_record(
// CHECK: scf.for %[[T:.*]] = {{.*}} iter_args(%[[A:.*]] = %{{.*}}, %[[B:.*]] = %{{.*}}, %[[LOG:.*]] = %{{.*}}) -> (f64, f64, tensor<9xf64>)
// CHECK-NEXT: %[[OLD:.*]] = tensor.extract %[[LOG]][%[[T]]]
// CHECK-NEXT: %[[ONE:.*]] = arith.addf %[[OLD]], %[[A]]
// CHECK: %[[BOTH:.*]] = arith.addf %{{.*}}, %[[B]]
// CHECK-NEXT: %[[NEW:.*]] = tensor.insert %[[BOTH]] into %{{.*}}[%[[T]]]
// CHECK-NEXT: scf.yield %[[B]], %[[A]], %[[NEW]]
func.func @swap_and_record(%start: tensor<2xf64>, %zeros: tensor<9xf64>, %n: index) -> (tensor<2xf64>, tensor<9xf64>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r:2 = scf.for %t = %c0 to %n step %c1 iter_args(%x = %start, %log = %zeros) -> (tensor<2xf64>, tensor<9xf64>) {
    %empty = tensor.empty() : tensor<2xf64>
    %next:2 = ad_kernel.nest (%i) in (2) outs(%d = %empty : tensor<2xf64>, %e = %log : tensor<9xf64>) {
      %v = tensor.extract %x[%i] : tensor<2xf64>
      %j = arith.subi %c1, %i : index
      ad_kernel.store assign %v, %d[%j] : memref<2xf64>
      ad_kernel.store addf %v, %e[%t] : memref<9xf64>
    }
    scf.yield %next#0, %next#1 : tensor<2xf64>, tensor<9xf64>
  }
  return %r#0, %r#1 : tensor<2xf64>, tensor<9xf64>
}

// CHECK-LABEL: func.func @costly_function(
// CHECK: scf.for {{.*}} -> (tensor<4xf64>)
// CHECK: ad_kernel.nest
func.func @costly_function(%start: tensor<4xf64>, %n: index) -> tensor<4xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%x = %start) -> tensor<4xf64> {
    %next = ad_kernel.nest (%i) in (4) outs(%d = %x : tensor<4xf64>) {
      %v = tensor.extract %x[%i] : tensor<4xf64>
      %w = math.exp %v : f64
      ad_kernel.store assign %w, %d[%i] : memref<4xf64>
    }
    scf.yield %next : tensor<4xf64>
  }
  return %r : tensor<4xf64>
}

// The factor of one number is its root, or NaN unless it is positive.
// CHECK-LABEL: func.func @factor(
// CHECK: scf.for {{.*}} -> (f64)
// CHECK-NOT: ad_kernel.library
// CHECK: arith.cmpf ole
// CHECK: math.sqrt
func.func @factor(%a: tensor<1x1xf64>, %n: index) -> tensor<1x1xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %f64 = arith.constant 8 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%x = %a) -> tensor<1x1xf64> {
    %l = ad_kernel.library "autodiffRtCholesky"(%f64, %x, %c1, %c1, %c0 : index, tensor<1x1xf64>, index, index, index) -> tensor<1x1xf64>
    scf.yield %l : tensor<1x1xf64>
  }
  return %r : tensor<1x1xf64>
}

// Six elements would fill most of a vector, but the loop works on halves of them.
// CHECK-LABEL: func.func @halves(
// CHECK: scf.for {{.*}} -> (f64, f64, f64, f64, f64, f64)
// CHECK-NOT: ad_kernel.nest
func.func @halves(%start: tensor<6xf64>, %steps: index) -> tensor<6xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %empty = tensor.empty() : tensor<6xf64>
  %end = scf.for %step = %c0 to %steps step %c1 iter_args(%x = %start) -> tensor<6xf64> {
    %squares = ad_kernel.nest (%i) in (6) outs(%d = %empty : tensor<6xf64>) {
      %v = tensor.extract %x[%i] : tensor<6xf64>
      %p = arith.mulf %v, %v : f64
      ad_kernel.store assign %p, %d[%i] : memref<6xf64>
    }
    %next = ad_kernel.nest (%i) in (3) outs(%d = %squares : tensor<6xf64>) {
      %j = arith.addi %i, %c3 : index
      %v = tensor.extract %x[%j] : tensor<6xf64>
      ad_kernel.store addf %v, %d[%i] : memref<6xf64>
    }
    scf.yield %next : tensor<6xf64>
  }
  return %end : tensor<6xf64>
}

// Without the halves, they stay a vector.
// CHECK-LABEL: func.func @whole(
// CHECK: scf.for {{.*}} -> (tensor<6xf64>)
func.func @whole(%start: tensor<6xf64>, %steps: index) -> tensor<6xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty() : tensor<6xf64>
  %end = scf.for %step = %c0 to %steps step %c1 iter_args(%x = %start) -> tensor<6xf64> {
    %squares = ad_kernel.nest (%i) in (6) outs(%d = %empty : tensor<6xf64>) {
      %v = tensor.extract %x[%i] : tensor<6xf64>
      %p = arith.mulf %v, %v : f64
      ad_kernel.store assign %p, %d[%i] : memref<6xf64>
    }
    scf.yield %squares : tensor<6xf64>
  }
  return %end : tensor<6xf64>
}

// With a piece taken apart, they also stay a vector if much of the step is a function of vectors.
// CHECK-LABEL: func.func @costly(
// CHECK: scf.for {{.*}} -> (tensor<6xf64>)
func.func @costly(%start: tensor<6xf64>, %steps: index) -> tensor<6xf64> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty = tensor.empty() : tensor<6xf64>
  %end = scf.for %step = %c0 to %steps step %c1 iter_args(%x = %start) -> tensor<6xf64> {
    %rates = ad_kernel.nest (%i) in (6) outs(%d = %empty : tensor<6xf64>) {
      %v = tensor.extract %x[%i] : tensor<6xf64>
      %e = math.exp %v : f64
      ad_kernel.store assign %e, %d[%i] : memref<6xf64>
    }
    %next = ad_kernel.nest (%i) in (3) outs(%d = %rates : tensor<6xf64>) {
      %v = tensor.extract %x[%i] : tensor<6xf64>
      ad_kernel.store addf %v, %d[%i] : memref<6xf64>
    }
    scf.yield %next : tensor<6xf64>
  }
  return %end : tensor<6xf64>
}
