// RUN: autodiff-opt %s --split-input-file --verify-diagnostics --ad-export-entries | FileCheck %s
// RUN: autodiff-opt %s --split-input-file --verify-diagnostics=only-expected --ad-export-entries=entry=f -o /dev/null
// RUN: not autodiff-opt %s --split-input-file --ad-export-entries=entry=helper 2>%t | FileCheck %s --check-prefix=NAMED
// RUN: FileCheck %s --check-prefix=MISSING < %t

// The public function gets a wrapper that passes scalars as tensors of rank 0.
// Defined functions get private names, and the external one keeps its own.
// CHECK: func.func private @external(f32) -> f32
// CHECK: func.func private @local.helper(
// CHECK-NEXT: call @external(
// CHECK: func.func private @local.f(
// CHECK-NEXT: call @local.helper(
// CHECK-NOT: @entry.helper
// CHECK: func.func @entry.f(%[[X:.*]]: tensor<f32>) -> tensor<f32> attributes {{.*}} = "autodiff_f"
// CHECK-NEXT: %[[V:.*]] = tensor.extract %[[X]][]
// CHECK-NEXT: %[[R:.*]] = call @local.f(%[[V]])
// CHECK-NEXT: tensor.from_elements %[[R]]

// With `entry`, only the named function is exported. It is an error if there is none.
// NAMED-NOT: @entry.f
// NAMED: func.func @entry.helper(
// NAMED-NOT: @entry.f
// MISSING: error: there is no function @helper
func.func private @external(f32) -> f32
func.func private @helper(%x: f32) -> f32 {
  %r = call @external(%x) : (f32) -> f32
  return %r : f32
}
func.func @f(%x: f32) -> f32 {
  %r = call @helper(%x) : (f32) -> f32
  return %r : f32
}

// -----

// expected-error @below {{argument 0 of the entry @f is unranked, and its rank cannot be inferred}}
func.func @f(%x: tensor<*xf32>) {
  return
}

// -----

// expected-error @below {{argument 1 of the entry @f is 'memref<i128>', but must be a scalar, or a tensor or a buffer}}
func.func @f(%x: f32, %y: memref<i128>) {
  return
}

// -----

// expected-error @below {{the external function @autodiffRtOwn needs another name: the runtime's functions start so}}
func.func private @autodiffRtOwn()

// -----

// expected-error @below {{the external function @autodiff_f needs another name: the entry @f is exported by it}}
func.func private @autodiff_f()
func.func @f() {
  return
}
