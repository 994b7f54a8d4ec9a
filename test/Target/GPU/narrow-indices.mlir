// RUN: autodiff-opt %s --ad-narrow-indices --cse | FileCheck %s

module attributes {gpu.container_module} {
gpu.module @kernels {
  // A sum stays wide from its constant term on. So does what depends on an argument, if that is little.
  // CHECK-LABEL: @divisions
  // CHECK: %[[ROW:.*]] = arith.divsi %{{.*}} : i32
  // CHECK: arith.cmpi slt, %[[ROW]], %{{.*}} : i32
  // CHECK: arith.muli %[[ROW]], %{{.*}} overflow<nsw> : i32
  // CHECK: arith.addi %{{.*}}, %c3 : index
  // CHECK: arith.addi %{{.*}}, %thread_id_x : index
  // CHECK: arith.remsi %arg1, %{{.*}} : index
  gpu.func @divisions(%out: memref<1000xi1>, %unknown: index) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c3 = arith.constant 3 : index
    %thread = gpu.thread_id x
    %row = arith.divsi %thread, %c3 : index
    %isFirst = arith.cmpi slt, %row, %c3 : index
    %start = arith.muli %row, %c3 : index
    %next = arith.addi %start, %c3 : index
    %place = arith.addi %next, %thread : index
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

  // CHECK-LABEL: @dynamic_wide
  // CHECK-NOT: : i32
  // CHECK-LABEL: @dynamic(
  // CHECK: scf.for {{.*}} : i32 {
  // CHECK-COUNT-2: arith.divsi %{{.*}} : i32
  // CHECK: %[[LOADED:.*]] = memref.load
  // CHECK: arith.muli %[[LOADED]], %arg1 : index
  gpu.func @dynamic(%out: memref<1000xindex>, %n: index) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c256 = arith.constant 256 : index
    %thread = gpu.thread_id x
    %block = gpu.block_id x
    scf.for %i = %thread to %n step %c256 {
      %0 = arith.muli %block, %n : index
      %1 = arith.addi %0, %i : index
      %2 = arith.divsi %1, %n : index
      %3 = arith.remsi %1, %n : index
      %4 = arith.divsi %2, %n : index
      %5 = arith.remsi %2, %n : index
      %6 = arith.muli %3, %n : index
      %7 = arith.addi %6, %5 : index
      %8 = arith.addi %7, %4 : index
      %9 = arith.cmpi slt, %8, %0 : index
      %10 = arith.select %9, %8, %0 : index
      %loaded = memref.load %out[%10] : memref<1000xindex>
      %11 = arith.muli %loaded, %n : index
      memref.store %11, %out[%1] : memref<1000xindex>
    }
    gpu.return
  }
}

// CHECK-LABEL: func.func @host
// CHECK: %[[FITS:.*]] = arith.cmpi slt, %{{.*}}, %c2147483648
// CHECK-NEXT: scf.if %[[FITS]]
// CHECK-NEXT:   @kernels::@dynamic blocks
// CHECK-NEXT: else
// CHECK-NEXT:   @kernels::@dynamic_wide blocks
func.func @host(%flags: memref<1000xi1>, %one: memref<1xindex>, %many: memref<1000xindex>, %n: index) {
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  gpu.launch_func @kernels::@divisions blocks in (%c1, %c1, %c1) threads in (%c256, %c1, %c1) args(%flags : memref<1000xi1>, %n : index)
  gpu.launch_func @kernels::@limits blocks in (%c1, %c1, %c1) threads in (%c256, %c1, %c1) args(%one : memref<1xindex>)
  gpu.launch_func @kernels::@dynamic blocks in (%n, %c1, %c1) threads in (%c256, %c1, %c1) args(%many : memref<1000xindex>, %n : index)
  return
}
}
