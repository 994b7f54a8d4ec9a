// RUN: autodiff-opt %s --ad-compact-calls | FileCheck %s

!tape = memref<?x4xf64>

// The tape comes back as it went in, through a branch, a loop and the recursive call.
// CHECK-LABEL: @reads(%arg0: memref<f64>, %arg1: index, %arg2: index) -> index
// CHECK: ad_kernel.view %arg0[%arg1] : memref<f64> to memref<?x4xf64>
// CHECK: %[[START:.*]] = ad_kernel.view %[[TAPE:.*]][] : memref<?x4xf64> to memref<f64>
// CHECK: %[[ROWS:.*]] = memref.dim %[[TAPE]]
// CHECK: call @reads(%[[START]], %[[ROWS]], %{{.*}}) : (memref<f64>, index, index) -> index
// CHECK-NEXT: scf.yield %[[TAPE]]
func.func private @reads(%tape: !tape, %n: index) -> (!tape, index) attributes {no_inline} {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %isLeaf = arith.cmpi eq, %n, %zero : index
  %left = scf.if %isLeaf -> !tape {
    scf.yield %tape : !tape
  } else {
    %last = scf.for %i = %zero to %n step %one iter_args(%given = %tape) -> !tape {
      %next:2 = func.call @reads(%given, %i) : (!tape, index) -> (!tape, index)
      scf.yield %next#0 : !tape
    }
    scf.yield %last : !tape
  }
  return %left, %one : !tape, index
}

// The recursive call swaps the arguments, so the result may be either.
// CHECK-LABEL: @swaps(%arg0: i1, %arg1: memref<f64>, %arg2: index, %arg3: memref<f64>, %arg4: index) -> (memref<f64>, index)
// CHECK: %[[PACKED:.*]]:2 = func.call @swaps(
// CHECK-NEXT: ad_kernel.view %[[PACKED]]#0[%[[PACKED]]#1] : memref<f64> to memref<?x4xf64>
func.func private @swaps(%stop: i1, %a: !tape, %b: !tape) -> !tape attributes {no_inline} {
  %chosen = scf.if %stop -> !tape {
    scf.yield %a : !tape
  } else {
    %true = arith.constant true
    %other = func.call @swaps(%true, %b, %a) : (i1, !tape, !tape) -> !tape
    scf.yield %other : !tape
  }
  return %chosen : !tape
}

// CHECK-LABEL: @endless(%arg0: index) -> f64
func.func private @endless(%n: index) -> f64 attributes {no_inline} {
  %x = call @endless(%n) : (index) -> f64
  return %x : f64
}

// CHECK-LABEL: @strided(%arg0: memref<?xf64, strided<[?]>>)
func.func private @strided(%a: memref<?xf64, strided<[?]>>) attributes {no_inline} {
  call @strided(%a) : (memref<?xf64, strided<[?]>>) -> ()
  return
}

// CHECK-LABEL: @public(%arg0: memref<?x4xf64>) -> memref<?x4xf64>
func.func @public(%a: !tape) -> !tape attributes {no_inline} {
  %b = call @public(%a) : (!tape) -> !tape
  return %b : !tape
}

// The cotangent has the extent of its value in the first call, and so in all.
// CHECK-LABEL: @shares(
// CHECK: %[[VALUE:.*]] = ad_kernel.view %arg0[%arg1]
// CHECK: %[[COTANGENT:.*]] = ad_kernel.view %arg2[%arg3]
// CHECK: %[[EXTENT:.*]] = memref.dim %[[VALUE]]
// CHECK: ad_kernel.view %[[COTANGENT]][%[[EXTENT]]]
func.func private @shares(%value: !tape, %cotangent: !tape) attributes {no_inline} {
  call @shares(%value, %cotangent) : (!tape, !tape) -> ()
  return
}

// Here a recursive call passes another buffer.
// CHECK-LABEL: @differs(
// CHECK-NOT: memref<?x4xf64> to memref<?x4xf64>
// CHECK: return
func.func private @differs(%value: !tape, %other: !tape, %n: index) attributes {no_inline} {
  %new = ad_kernel.alloc[%n] : !tape
  call @differs(%value, %new, %n) : (!tape, !tape, index) -> ()
  return
}

func.func @first_calls(%value: !tape) {
  %zero = arith.constant 0 : index
  %rows = memref.dim %value, %zero : !tape
  %cotangent = ad_kernel.alloc[%rows] : !tape
  call @shares(%value, %cotangent) : (!tape, !tape) -> ()
  call @differs(%value, %cotangent, %rows) : (!tape, !tape, index) -> ()
  return
}
