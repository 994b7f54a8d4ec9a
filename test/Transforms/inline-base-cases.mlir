// RUN: autodiff-opt %s --ad-inline-base-cases | FileCheck %s

// CHECK-LABEL: func @tail
// CHECK:         } else {
// CHECK:           %[[M:.*]] = arith.subi
// CHECK:           %[[ENDS:.*]] = arith.cmpi eq, %[[M]]
// CHECK:           %[[R:.*]] = scf.if %[[ENDS]]
// CHECK-NEXT:        %[[LEAF:.*]] = math.sin
// CHECK-NEXT:        %[[REST:.*]] = math.exp %[[LEAF]]
// CHECK-NEXT:        scf.yield %[[REST]]
// CHECK-NEXT:      } else {
// CHECK-NEXT:        %[[CALL:.*]] = func.call @tail(%{{.*}}, %[[M]])
// CHECK-NEXT:        scf.yield %[[CALL]]
// CHECK:           scf.yield %[[R]]
func.func @tail(%x: f64, %n: index) -> f64 {
  %c1 = arith.constant 1 : index
  %ends = arith.cmpi eq, %n, %c1 : index
  %r = scf.if %ends -> f64 {
    %0 = math.sin %x : f64
    scf.yield %0 : f64
  } else {
    %m = arith.subi %n, %c1 : index
    %0 = func.call @tail(%x, %m) : (f64, index) -> f64
    scf.yield %0 : f64
  }
  %y = math.exp %r : f64
  return %y : f64
}

// CHECK-LABEL: func @base_case_second
// CHECK:         scf.if %arg0
// CHECK-NEXT:      scf.if %arg1
// CHECK-NEXT:        func.call @base_case_second(%arg1, %arg0)
// CHECK-NEXT:      } else {
// CHECK-NEXT:        cf.assert %arg0
func.func @base_case_second(%a: i1, %b: i1) {
  scf.if %a {
    func.call @base_case_second(%b, %a) : (i1, i1) -> ()
  } else {
    cf.assert %b, "b"
  }
  return
}

// The store would run twice.
// CHECK-LABEL: func @effect_before_test
// CHECK:         scf.if
// CHECK-NOT:     scf.if
func.func @effect_before_test(%a: i1, %b: i1, %log: memref<i1>) {
  memref.store %a, %log[] : memref<i1>
  scf.if %a {
    func.call @effect_before_test(%b, %a, %log) : (i1, i1, memref<i1>) -> ()
  } else {
    cf.assert %b, "b"
  }
  return
}

// CHECK-LABEL: func @both_arms_call
// CHECK:         scf.if
// CHECK-NOT:     scf.if
func.func @both_arms_call(%a: i1, %b: i1) {
  scf.if %a {
    func.call @both_arms_call(%b, %a) : (i1, i1) -> ()
  } else {
    func.call @both_arms_call(%b, %b) : (i1, i1) -> ()
  }
  return
}

// In a loop, the copy would fill the stack.
// CHECK-LABEL: func @base_case_allocates
// CHECK:         scf.if
// CHECK-NOT:     scf.if
func.func @base_case_allocates(%a: i1, %b: i1) {
  scf.if %a {
    func.call @base_case_allocates(%b, %a) : (i1, i1) -> ()
  } else {
    %cell = memref.alloca() : memref<i1>
    memref.store %b, %cell[] : memref<i1>
  }
  return
}
