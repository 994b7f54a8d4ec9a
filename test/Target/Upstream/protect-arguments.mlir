// RUN: autodiff-opt %s --ad-protect-arguments | FileCheck %s

// CHECK: @entry(%arg0: tensor<8xf32> {bufferization.writable = false})
func.func @entry(%x: tensor<8xf32>) attributes {ad_kernel.export = "autodiff_f"} {
  return
}

// CHECK: @helper(%arg0: tensor<8xf32>)
func.func private @helper(%x: tensor<8xf32>) {
  return
}
