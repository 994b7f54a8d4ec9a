// RUN: autodiff-opt %s --autodiff-reverse="entry=settled mode=vjp" | FileCheck %s --implicit-check-not=autodiff.stable
// RUN: autodiff-opt %s --autodiff-reverse="entry=overwritten mode=vjp" | FileCheck %s --check-prefix=TAPED
// RUN: autodiff-opt %s --autodiff-reverse="entry=untouched mode=vjp" | FileCheck %s --check-prefix=INITIAL

// No later iteration changes element i - 1, so the backward loop reads it from the result.
// CHECK-LABEL: @settled_vjp
// CHECK-NOT: tensor.empty
// CHECK: %[[LAST:.*]] = scf.for
// CHECK: scf.for
// CHECK: %[[X:.*]] = tensor.extract %[[LAST]]
// CHECK: math.cos %[[X]]
func.func @settled(%x: tensor<?xf64>, %n: index) -> tensor<?xf64> {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %x) -> tensor<?xf64> {
    %previous = arith.subi %i, %c1 : index
    %0 = tensor.extract %t[%previous] : tensor<?xf64>
    %1 = math.sin %0 : f64
    %2 = tensor.insert %1 into %t[%i] : tensor<?xf64>
    scf.yield %2 : tensor<?xf64>
  }
  return %r : tensor<?xf64>
}

// TAPED-LABEL: @overwritten_vjp
// TAPED: %[[LAST:.*]]:2 = scf.for
// TAPED: scf.for
// TAPED: tensor.extract %[[LAST]]#1
// TAPED-NOT: tensor.extract %[[LAST]]#0
func.func @overwritten(%x: tensor<?xf64>, %n: index) -> tensor<?xf64> {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %x) -> tensor<?xf64> {
    %next = arith.addi %i, %c1 : index
    %0 = tensor.extract %t[%next] : tensor<?xf64>
    %1 = math.sin %0 : f64
    %2 = tensor.insert %1 into %t[%i] : tensor<?xf64>
    scf.yield %2 : tensor<?xf64>
  }
  return %r : tensor<?xf64>
}

// No earlier iteration has changed the elements after i, so the backward loop reads them from the argument.
// INITIAL-LABEL: @untouched_vjp
// INITIAL: %{{[0-9]+}} = scf.for
// INITIAL: scf.for
// INITIAL: tensor.extract_slice %arg0
func.func @untouched(%x: tensor<?xf64>, %n: index) -> tensor<?xf64> {
  %c1 = arith.constant 1 : index
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %x) -> tensor<?xf64> {
    %count = arith.subi %n, %i : index
    %rest = tensor.extract_slice %t[%i] [%count] [1] : tensor<?xf64> to tensor<?xf64>
    %0 = autodiff.square %rest : tensor<?xf64>
    %1 = autodiff.reduce_sum %0 : tensor<?xf64>
    %2 = tensor.insert_slice %1 into %t[%i] [1] [1] : tensor<f64> into tensor<?xf64>
    scf.yield %2 : tensor<?xf64>
  }
  return %r : tensor<?xf64>
}
