// RUN: autodiff-opt %s --convert-autodiff-to-kernel --ad-simplify --ad-inline-maps --ad-count-references \
// RUN:   --ad-bufferize --ad-set-target='triple=x86_64 cpu=x86-64-v4' --ad-schedule --ad-lower-nests=vectorize | FileCheck %s

// However costly its body, a loop has masks only in its tail.
// CHECK: vector.load
// CHECK: vector.store
// CHECK: vector.maskedload
// CHECK: vector.maskedstore
func.func @costly(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = autodiff.exp %x : tensor<?xf32>
  %1 = autodiff.tanh %0 : tensor<?xf32>
  %2 = autodiff.sigmoid %1 : tensor<?xf32>
  return %2 : tensor<?xf32>
}
