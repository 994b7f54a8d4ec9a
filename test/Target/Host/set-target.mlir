// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v4' | FileCheck %s --check-prefix=AVX512
// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=nehalem' | FileCheck %s --check-prefix=SSE
// RUN: autodiff-opt %s --ad-set-target=triple=nvptx64 | FileCheck %s --check-prefix=GPU

// AVX512: ad_kernel.target = #dlti.target_device_spec<"is_x86_64" = 1 : i64, "max_vector_op_width" = 512 : i64
// SSE: "max_vector_op_width" = 128 : i64
// SSE-NOT: warp_size
// GPU-NOT: is_x86_64
// GPU: "warp_size" = 32 : i64, "shared_memory_size_in_bytes" = 49152 : i64

// The cost model reads the target. Rows of six elements fill a 128-bit vector, and not half of a wider one.
// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=nehalem' --ad-fuse | FileCheck %s --check-prefix=FUSED
// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v4' --ad-fuse | FileCheck %s --check-prefix=APART
// FUSED: ad_kernel.nest (%{{[^,]*}}) in (1024)
// APART-COUNT-2: ad_kernel.nest (%{{.*}}, %{{.*}}) in (1024, 6)
!matrix = tensor<1024x6xf32>
func.func @subtract_row_sums(%x: !matrix, %zero: f32) -> !matrix {
  %zeros = tensor.splat %zero : tensor<1024xf32>
  %sums = ad_kernel.nest (%i, %j) in (1024, 6) outs(%d = %zeros : tensor<1024xf32>) {
    %v = tensor.extract %x[%i, %j] : !matrix
    ad_kernel.store addf %v, %d[%i] : memref<1024xf32>
  }
  %empty = tensor.empty() : !matrix
  %r = ad_kernel.nest (%i, %j) in (1024, 6) outs(%d = %empty : !matrix) {
    %v = tensor.extract %x[%i, %j] : !matrix
    %sum = tensor.extract %sums[%i] : tensor<1024xf32>
    %rest = arith.subf %v, %sum : f32
    ad_kernel.store assign %rest, %d[%i, %j] : memref<1024x6xf32>
  }
  return %r : !matrix
}
