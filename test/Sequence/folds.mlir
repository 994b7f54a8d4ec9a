// RUN: autodiff-opt %s --canonicalize | FileCheck %s
// RUN: autodiff-opt %s --emit-bytecode | autodiff-opt --canonicalize | FileCheck %s

!t = tensor<2xf32>
!s = !autodiff.seq<!t>

// CHECK-LABEL: @known
// CHECK-NEXT: %[[LENGTH:.*]] = arith.constant 4 : index
// CHECK-NEXT: return %arg1, %[[LENGTH]]
func.func @known(%a: !t, %b: !t) -> (!t, index) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %back = arith.constant -1 : index
  %0 = autodiff.seq_make -> !s
  %1 = autodiff.seq_append %0, %a : !s, !t
  %2 = autodiff.seq_repeat %1, %c2 : !s, index
  %3 = autodiff.seq_insert %2, %back, %a : !s, index, !t
  %4 = autodiff.seq_concat %3, %2 : !s
  %5 = autodiff.seq_set %4, %back, %b : !s, index, !t
  %6 = autodiff.seq_slice %5, %back, %c0, %back : !s, index, index, index
  %7 = autodiff.seq_get %6, %c0 : !s, index
  %8 = autodiff.seq_len %6 : !s
  return %7, %8 : !t, index
}

// A position out of range, and shapes that may differ, are left to fail.
// CHECK-LABEL: @checked
// CHECK-COUNT-2: autodiff.seq_get
func.func @checked(%a: !t, %b: tensor<?xf32>, %c: tensor<?xf32>) -> (!t, tensor<?xf32>) {
  %c1 = arith.constant 1 : index
  %0 = autodiff.seq_make %a : !t
  %1 = autodiff.seq_get %0, %c1 : !s, index
  %2 = autodiff.seq_make %b, %c : tensor<?xf32>
  %3 = autodiff.seq_get %2, %c1 : !autodiff.seq<tensor<?xf32>>, index
  return %1, %3 : !t, tensor<?xf32>
}
