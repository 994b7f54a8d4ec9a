// RUN: autodiff-opt %s --split-input-file --verify-diagnostics

// Only the generic form can give a nest too few dynamic extents.
func.func @nest_lacks_extent() {
  // expected-error @below {{expected 1 dynamic extent values}}
  "ad_kernel.nest"() <{operandSegmentSizes = array<i32: 0, 0>, static_extents = array<i64: -9223372036854775808>}> ({
  ^bb0(%i: index):
  }) : () -> ()
  return
}

// -----

func.func @nest_lacks_index() {
  // expected-error @below {{expects one index argument for each loop, then one memref for each init}}
  ad_kernel.nest (%i) in (2, 3) {
  }
  return
}

// -----

func.func @nest_with_wrong_destination(%x: tensor<2xf32>) {
  // expected-error @below {{expects one index argument for each loop, then one memref for each init}}
  %r = "ad_kernel.nest"(%x) <{operandSegmentSizes = array<i32: 0, 1>, static_extents = array<i64: 2>}> ({
  ^bb0(%i: index, %d: memref<3xf32>):
  }) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @nest_with_wrong_result(%x: tensor<2xf32>) {
  // expected-error @below {{expects one result of each init's type}}
  %r = "ad_kernel.nest"(%x) <{operandSegmentSizes = array<i32: 0, 1>, static_extents = array<i64: 2>}> ({
  ^bb0(%i: index, %d: memref<2xf32>):
  }) : (tensor<2xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @nest_orders_loop_past_the_last() {
  // expected-error @below {{has no loop 1 to order}}
  ad_kernel.nest (%i) in (2) attributes {ordered = array<i64: 1>} {
  }
  return
}

// -----

func.func @nest_orders_negative_loop() {
  // expected-error @below {{has no loop -1 to order}}
  ad_kernel.nest (%i) in (2) attributes {ordered = array<i64: -1>} {
  }
  return
}

// -----

// A memref cannot hold this element type, so the init has no destination.
func.func @nest_on_opaque_elements(%x: tensor<2x!llvm.void>) {
  // expected-error @below {{cannot store into 'tensor<2x!llvm.void>'}}
  %r = ad_kernel.nest (%i) in (2) outs(%d = %x : tensor<2x!llvm.void>) {
  }
  return
}

// -----

func.func @store_lacks_index(%d: memref<2x3xf32>, %v: f32, %i: index) {
  // expected-error @below {{expects one index for each axis of the destination}}
  ad_kernel.store assign %v, %d[%i] : memref<2x3xf32>
  return
}

// -----

func.func @store_of_other_type(%d: memref<f32>, %v: f64) {
  // expected-error @below {{value has the destination's element type}}
  "ad_kernel.store"(%v, %d) <{kind = 0 : i64}> : (f64, memref<f32>) -> ()
  return
}

// -----

func.func @check_lacks_value(%ok: i1, %n: index) {
  // expected-error @below {{expects one value for each '{}' of the message}}
  ad_kernel.check %ok, "{} is not {}"(%n)
  return
}

// -----

func.func @check_with_spare_value(%ok: i1, %n: index) {
  // expected-error @below {{expects one value for each '{}' of the message}}
  ad_kernel.check %ok, "failed"(%n)
  return
}

// -----

func.func @reshape_lacks_size(%x: tensor<?xf32>) {
  // expected-error @below {{expects one size for each dynamic extent}}
  %r = ad_kernel.reshape %x[] : tensor<?xf32> to tensor<?x2xf32>
  return
}

// -----

func.func @reshape_changes_elements(%x: tensor<4xf32>) {
  // expected-error @below {{all of {source, result} have same element type}}
  %r = ad_kernel.reshape %x[] : tensor<4xf32> to tensor<2x2xi32>
  return
}

// -----

func.func @alloc_with_spare_size(%n: index) {
  // expected-error @below {{expects one size for each dynamic extent}}
  %r = ad_kernel.alloc[%n] : memref<4xf32>
  return
}

// -----

func.func @alloc_with_wrong_fill(%v: f64) {
  // expected-error @below {{expects a fill value of the element type}}
  %r = ad_kernel.alloc[] fill(%v : f64) : memref<4xf32>
  return
}

// -----

func.func @view_lacks_size(%x: memref<?xf32>, %n: index) {
  // expected-error @below {{expects one size for each dynamic extent}}
  %r = ad_kernel.view %x[%n] : memref<?xf32> to memref<?x?xf32>
  return
}

// -----

func.func @release_of_scalar(%x: f32) {
  // expected-error @below {{operand #0 must be ranked tensor of any type values or memref}}
  ad_kernel.release %x : f32
  return
}

// -----

func.func @contract_of_mixed_types(%a: memref<f32>, %c: memref<f64>, %n: index) {
  // expected-error @below {{expects sums of type 'f32'}}
  ad_kernel.contract %a, %a into %c fresh %n loops() : memref<f32>, memref<f32>, memref<f64>
  return
}

// -----

func.func @contract_without_strides(%a: memref<f32>, %n: index) {
  // expected-error @below {{expects an extent and three strides for each loop}}
  ad_kernel.contract %a, %a into %a fresh %n loops(%n) : memref<f32>, memref<f32>, memref<f32>
  return
}

// -----

func.func @contract_without_tiling(%a: memref<f32>, %n: index) {
  // expected-error @below {{expects an epilogue to have four sizes, and to run on the host}}
  ad_kernel.contract %a, %a into %a fresh %n loops() then @contract_without_tiling(%n : index) : memref<f32>, memref<f32>, memref<f32>
  return
}

// -----

func.func @contract_with_unknown_epilogue(%a: memref<f32>, %n: index) {
  // expected-error @below {{names the epilogue @missing, which does not exist}}
  ad_kernel.contract %a, %a into %a fresh %n loops() then @missing(%n, %n, %n, %n : index, index, index, index) : memref<f32>, memref<f32>, memref<f32>
  return
}

// -----

func.func @negative_extent() {
  // expected-error @below {{has the negative extent -3}}
  ad_kernel.nest (%i) in (-3) {
  }
  return
}

// -----

func.func @library_without_size() {
  // expected-error @below {{expects one size for each dynamic extent}}
  %0 = ad_kernel.library "f"() -> tensor<?xf32>
  return
}

// -----

func.func @launch_of_nothing(%n: index) {
  // expected-error @below {{names the task @missing, which does not exist}}
  ad_kernel.launch %n x @missing() scratch %n
  return
}

// -----

func.func @row_of_floats(%indptr: tensor<?xf32>, %row: index) {
  // expected-error @below {{operand #0 must be 1D tensor of 32-bit signless integer or 64-bit signless integer}}
  %start, %length = ad_kernel.sparse_row %indptr[%row] : tensor<?xf32>
  return
}
