// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v4' | FileCheck %s --check-prefix=AVX512
// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=nehalem' | FileCheck %s --check-prefix=SSE
// RUN: autodiff-opt %s --ad-set-target=triple=nvptx64 | FileCheck %s --check-prefix=GPU

// AVX512: ad_kernel.target = #dlti.target_device_spec<"is_x86_64" = 1 : i64, "max_vector_op_width" = 512 : i64
// SSE: "max_vector_op_width" = 128 : i64
// SSE-NOT: warp_size
// GPU-NOT: is_x86_64
// GPU: "warp_size" = 32 : i64, "shared_memory_size_in_bytes" = 49152 : i64

// Later passes read the target. The panels of a packed matrix are a few vectors wide.
// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=nehalem' --ad-pack-invariants | FileCheck %s --check-prefix=NARROW
// RUN: autodiff-opt %s --ad-set-target='triple=x86_64 cpu=x86-64-v4' --ad-pack-invariants | FileCheck %s --check-prefix=WIDE
// NARROW: ad_kernel.nest {{.*}} in (16, 128, 8)
// WIDE: ad_kernel.nest {{.*}} in (2, 128, 64)
!rows = tensor<8x128xf32>
func.func @recurrent(%start: !rows, %w: tensor<128x128xf32>, %n: index) -> !rows {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %r = scf.for %t = %c0 to %n step %c1 iter_args(%h = %start) -> !rows {
    %y = linalg.matmul ins(%h, %w : !rows, tensor<128x128xf32>) outs(%start : !rows) -> !rows
    scf.yield %y : !rows
  }
  return %r : !rows
}
