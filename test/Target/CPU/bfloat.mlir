// RUN: autodiff-compile %s --triple=x86_64-linux-gnu --cpu=x86-64-v3 --emit=llvm -o - | FileCheck %s

// LLVM would make a call for each lane of a bf16 vector that it selects or converts.
// CHECK-NOT: {{select .* x bfloat>|fpext|fptrunc}}
// CHECK: select <{{[0-9]+}} x i1> {{.*}} x i16>
// CHECK-NOT: {{select .* x bfloat>|fpext|fptrunc}}
func.func @f(%c: tensor<256xi1>, %x: tensor<256xbf16>, %y: tensor<256xbf16>) -> tensor<256xbf16> {
  %0 = arith.select %c, %x, %y : tensor<256xi1>, tensor<256xbf16>
  %1 = arith.mulf %0, %y : tensor<256xbf16>
  return %1 : tensor<256xbf16>
}
