// RUN: autodiff-opt %s --autodiff-reverse=entry=f | FileCheck %s --check-prefixes=CHECK,GRAD
// RUN: autodiff-opt %s --autodiff-reverse="entry=f mode=split" | FileCheck %s --check-prefixes=CHECK,SPLIT
// RUN: autodiff-run %s --entry=f --grad --input=3 | FileCheck %s --check-prefix=RUNS
// RUN: not autodiff-opt %s --autodiff-reverse="entry=scale mode=vjp wrt=0" 2>&1 | FileCheck %s --check-prefix=BUFFER
// RUN: not autodiff-opt %s --autodiff-reverse="entry=scale mode=split wrt=0" 2>&1 | FileCheck %s --check-prefix=BUFFER
// RUN: not autodiff-opt %s --autodiff-reverse="entry=scale mode=jvp wrt=0" 2>&1 | FileCheck %s --check-prefix=BUFFER

// What the pass derives has the attributes of its source.
// GRAD:  func.func @f_grad(%{{.*}}: f64 {host.name = "x"}) -> (f64 {host.name = "y"}, f64) attributes {host.tag = 7 : i64, llvm.emit_c_interface}
// SPLIT-DAG: func.func @f_forward(%{{.*}}: f64 {host.name = "x"}) -> (f64 {host.name = "y"}, {{.*}}) attributes {host.tag = 7 : i64, llvm.emit_c_interface}
// SPLIT-DAG: func.func @f_backward({{.*}} attributes {host.tag = 7 : i64, llvm.emit_c_interface}
// RUNS:  gradient in argument 0: f64 = 6
func.func @f(%x: f64 {host.name = "x"}) -> (f64 {host.name = "y"}) attributes {host.tag = 7, llvm.emit_c_interface} {
  %y = arith.mulf %x, %x : f64
  return %y : f64
}

// No other function changes, not even by a fold.
// CHECK-LABEL: func.func @unrelated(%{{.*}}: tensor<4xf32>) -> tensor<*xf32>
// CHECK-NEXT:    arith.constant 1
// CHECK-NEXT:    arith.addi
// CHECK-NEXT:    tensor.cast
// CHECK-NEXT:    return
func.func @unrelated(%x: tensor<4xf32>) -> tensor<*xf32> {
  %one = arith.constant 1 : i32
  %dead = arith.addi %one, %one : i32
  %y = tensor.cast %x : tensor<4xf32> to tensor<*xf32>
  return %y : tensor<*xf32>
}

func.func @scale(%alpha: f64, %y: memref<2xf64>) {
  %c0 = arith.constant 0 : index
  %old = memref.load %y[%c0] : memref<2xf64>
  %new = arith.mulf %alpha, %old : f64
  %view = memref.cast %y : memref<2xf64> to memref<?xf64>
  // BUFFER: host.mlir:[[@LINE+1]]:3: error: this puts an active value in memory that has no shadow: argument 1 of @scale
  memref.store %new, %view[%c0] : memref<?xf64>
  return
}
