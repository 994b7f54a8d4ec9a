// RUN: autodiff-opt %s --ad-narrow-indices | FileCheck %s

gpu.module @kernels {
  // The address stays wide, and so does what depends on an argument.
  // CHECK-LABEL: @divisions
  // CHECK: %[[ROW:.*]] = arith.divsi %{{.*}} : i32
  // CHECK: arith.cmpi slt, %[[ROW]], %{{.*}} : i32
  // CHECK: arith.addi %{{.*}} : index
  // CHECK: arith.remsi %arg1, %{{.*}} : index
  gpu.func @divisions(%out: memref<1000xi1>, %unknown: index) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c3 = arith.constant 3 : index
    %thread = gpu.thread_id x
    %row = arith.divsi %thread, %c3 : index
    %isFirst = arith.cmpi slt, %row, %c3 : index
    %place = arith.addi %row, %c3 : index
    memref.store %isFirst, %out[%place] : memref<1000xi1>
    %rest = arith.remsi %unknown, %c3 : index
    memref.store %isFirst, %out[%rest] : memref<1000xi1>
    gpu.return
  }

  // The second loop's last step would overflow, and so would the product.
  // CHECK-LABEL: @limits
  // CHECK: scf.for {{.*}} : i32 {
  // CHECK: scf.for %{{.*}} = %thread_id_x to %c2147483647 step %c256 {
  // CHECK: arith.divsi %{{.*}} : index
  gpu.func @limits(%out: memref<1xindex>) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c256 = arith.constant 256 : index
    %c1000 = arith.constant 1000 : index
    %most = arith.constant 2147483647 : index
    %thread = gpu.thread_id x
    scf.for %i = %thread to %c1000 step %c256 {
      memref.store %i, %out[%c0] : memref<1xindex>
    }
    scf.for %i = %thread to %most step %c256 {
      %product = arith.muli %i, %c256 : index
      %part = arith.divsi %product, %c1000 : index
      memref.store %part, %out[%c0] : memref<1xindex>
    }
    gpu.return
  }
}
