// RUN: autodiff-opt %s --split-input-file --ad-set-target='triple=x86_64 cpu=x86-64-v3' \
// RUN:   --convert-upstream-to-kernel --convert-autodiff-to-kernel --ad-simplify \
// RUN:   --ad-inline-maps --ad-simplify --ad-widen-sums --ad-fuse --ad-simplify | tee %t | FileCheck %s
// RUN: autodiff-opt %t --split-input-file --ad-count-references --ad-bufferize --ad-schedule \
// RUN:   --ad-lower-nests=vectorize | FileCheck %s --check-prefix=CPU

// Maps and sums along both axes make one kernel, with no tensor in between.
// CHECK-LABEL: @one_kernel
// CHECK: %{{.*}}:2 = ad_kernel.nest (%{{.*}}, %{{.*}}) in (1024, 512)
// CHECK: math.exp
// CHECK-NOT: {{math.exp|nest}}
// CHECK-COUNT-2: ad_kernel.store addf
// CHECK-NOT: nest
// CPU: vector.load {{.*}} vector<16xf32>
// CPU-LABEL: @one_kernel
// CPU: ad_kernel.launch
func.func @one_kernel(%x: tensor<1024x512xf32>) -> (tensor<1024xf32>, tensor<512xf32>) {
  %0 = autodiff.exp %x : tensor<1024x512xf32>
  %rows = autodiff.reduce_sum %0, axes = [1] : tensor<1024x512xf32>
  %columns = autodiff.reduce_sum %0, axes = [0] : tensor<1024x512xf32>
  return %rows, %columns : tensor<1024xf32>, tensor<512xf32>
}

// -----

// The stages of a softmax share their rows, and pass each other only one.
// CHECK-LABEL: @rows
// CHECK: ad_kernel.nest (%{{[a-z0-9_]*}}) in (64)
// CHECK: tensor.empty() : tensor<100xf32>
// CHECK-NOT: in (64
// CPU-LABEL: @rows
func.func @rows(%x: tensor<64x100xf32>) -> tensor<64x100xf32> {
  %0 = autodiff.softmax %x : tensor<64x100xf32>
  return %0 : tensor<64x100xf32>
}

// -----

// A transposition costs the GEMM only other strides.
// CHECK-LABEL: @strided
// CHECK-NOT: nest
// CHECK: linalg.contract {{.*}} ins(%arg0, %arg1 :
// CHECK-NOT: nest
// CPU-LABEL: @strided
// CPU: ad_kernel.contract %arg0, %arg1
func.func @strided(%a: tensor<32x64xf32>, %b: tensor<32x48xf32>) -> tensor<64x48xf32> {
  %0 = autodiff.transpose %a, permutation = [1, 0] : tensor<32x64xf32>
  %1 = autodiff.matmul %0, %b : tensor<64x32xf32>, tensor<32x48xf32>
  return %1 : tensor<64x48xf32>
}

// -----

// CHECK-LABEL: @halves
// CHECK: ad_kernel.store addf {{.*}} : memref<f32>
// CHECK: arith.truncf
// CPU-LABEL: @halves
func.func @halves(%x: tensor<100xf16>) -> tensor<f16> {
  %0 = autodiff.reduce_sum %x : tensor<100xf16>
  return %0 : tensor<f16>
}

// -----

// The count decides at run time whether the update needs a copy.
// CHECK-LABEL: @in_place
// CPU-LABEL: @in_place
// CPU-NOT: alloc
// CPU: %[[OWN:.*]] = ad_kernel.make_unique %arg0
// CPU-NEXT: memref.store %arg1, %[[OWN]]
// CPU-NEXT: return %[[OWN]]
func.func @in_place(%x: tensor<100xf32>, %v: f32) -> tensor<100xf32> {
  %c3 = arith.constant 3 : index
  %0 = tensor.insert %v into %x[%c3] : tensor<100xf32>
  return %0 : tensor<100xf32>
}
