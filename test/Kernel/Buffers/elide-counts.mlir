// RUN: autodiff-opt %s --ad-count-references --ad-elide-counts | FileCheck %s

!t = tensor<?xf32>

// CHECK-LABEL: func private @accumulate
// CHECK-NOT:     ad_kernel.
// CHECK:         return
func.func private @accumulate(%table: !t, %sum: !t, %i: index, %goes: i1) -> !t {
  %deeper = scf.if %goes -> !t {
    %0 = func.call @accumulate(%table, %sum, %i, %goes) : (!t, !t, index, i1) -> !t
    scf.yield %0 : !t
  } else {
    scf.yield %sum : !t
  }
  %x = tensor.extract %table[%i] : !t
  %new = tensor.insert %x into %deeper[%i] : !t
  return %new : !t
}

// CHECK-LABEL: func @lends
// CHECK:         call @accumulate
// CHECK-NEXT:    ad_kernel.release %arg0
func.func @lends(%table: !t, %i: index, %goes: i1) -> !t {
  %fresh = tensor.empty(%i) : !t
  %0 = call @accumulate(%table, %fresh, %i, %goes) : (!t, !t, index, i1) -> !t
  return %0 : !t
}

// One of its callers keeps the tensor.
// CHECK-LABEL: func private @update
// CHECK:         ad_kernel.make_unique
func.func private @update(%t: !t, %x: f32, %i: index) -> !t {
  %new = tensor.insert %x into %t[%i] : !t
  return %new : !t
}

func.func @shares(%x: f32, %i: index) -> (!t, !t) {
  %fresh = tensor.empty(%i) : !t
  %once = call @update(%fresh, %x, %i) : (!t, f32, index) -> !t
  %twice = call @update(%once, %x, %i) : (!t, f32, index) -> !t
  return %once, %twice : !t, !t
}

// Its callers are unknown, and it returns what it passes on.
// CHECK-LABEL: func @public
// CHECK:         ad_kernel.retain
// CHECK:         call @public
// CHECK:         ad_kernel.make_unique
func.func @public(%t: !t, %x: f32, %i: index) -> !t {
  %0 = call @public(%t, %x, %i) : (!t, f32, index) -> !t
  %new = tensor.insert %x into %t[%i] : !t
  return %new : !t
}

// CHECK-LABEL: func @selected
// CHECK:         ad_kernel.make_unique
func.func @selected(%a: !t, %b: !t, %which: i1, %x: f32, %i: index) -> !t {
  %either = arith.select %which, %a, %b : !t
  %new = tensor.insert %x into %either[%i] : !t
  return %new : !t
}

// It passes its argument on, but also updates a copy, and so cannot borrow it.
// CHECK-LABEL: func private @backtracks
// CHECK:         ad_kernel.retain %arg0
// CHECK-NEXT:    call @backtracks
// CHECK:         ad_kernel.make_unique %arg0
func.func private @backtracks(%t: !t, %i: index) -> f32 {
  %x = call @backtracks(%t, %i) : (!t, index) -> f32
  %new = tensor.insert %x into %t[%i] : !t
  %y = tensor.extract %new[%i] : !t
  return %y : f32
}
