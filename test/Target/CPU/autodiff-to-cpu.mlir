// RUN: autodiff-opt %s --autodiff-to-cpu=entry=gradient | FileCheck %s \
// RUN:   --implicit-check-not='= autodiff.' --implicit-check-not=ad_kernel. --implicit-check-not=func.func \
// RUN:   --implicit-check-not=@autodiff_square

// The pipeline expands the request and leaves only the LLVM dialect. It exports only the named entry.
// CHECK: llvm.func @autodiff_gradient(
// CHECK: llvm.fmul
func.func @square(%x: tensor<8xf32>) -> tensor<8xf32> {
  %r = autodiff.mul %x, %x : tensor<8xf32>
  return %r : tensor<8xf32>
}

func.func @gradient(%x: tensor<8xf32>, %dout: tensor<8xf32>) -> tensor<8xf32> {
  %out, %dx = autodiff.vjp @square(%x, %dout), wrt = [0]
      : (tensor<8xf32>, tensor<8xf32>) -> (tensor<8xf32>, tensor<8xf32>)
  return %dx : tensor<8xf32>
}
