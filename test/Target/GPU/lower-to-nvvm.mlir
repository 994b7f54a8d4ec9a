// RUN: autodiff-opt %s --split-input-file --verify-diagnostics \
// RUN:   --pass-pipeline='builtin.module(gpu.module(ad-lower-to-nvvm))' | FileCheck %s

// A kernel takes bare pointers. A square root goes to LLVM, and not to libdevice.
// CHECK-LABEL: llvm.func @roots(%{{[^,]*}}: !llvm.ptr)
// CHECK-SAME: nvvm.kernel
// CHECK: nvvm.read.ptx.sreg.tid.x
// CHECK: %[[V:.*]] = llvm.load
// CHECK-NEXT: %[[ROOT:.*]] = llvm.intr.sqrt(%[[V]])
// CHECK: llvm.store %[[ROOT]]
// CHECK: nvvm.barrier
gpu.module @kernels {
  gpu.func @roots(%x: memref<32xf32>) kernel {
    %i = gpu.thread_id x
    %v = memref.load %x[%i] : memref<32xf32>
    %root = math.sqrt %v : f32
    memref.store %root, %x[%i] : memref<32xf32>
    gpu.barrier
    gpu.return
  }
}

// Host code stays as it is.
// CHECK-LABEL: func.func @host
// CHECK-NEXT: math.sqrt
func.func @host(%x: f32) -> f32 {
  %r = math.sqrt %x : f32
  return %r : f32
}

// -----

gpu.module @kernels {
  gpu.func @unlowered() kernel {
    // expected-error @below {{'ad_kernel.nest' op cannot be compiled: it has no lowering to LLVM}}
    ad_kernel.nest (%i) in (8) {
    }
    gpu.return
  }
}
