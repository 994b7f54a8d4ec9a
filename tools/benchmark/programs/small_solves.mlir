// Solves many small systems, and takes their log determinants.

!a = tensor<20000x8x8xf64>
!b = tensor<20000x8x1xf64>

func.func @loss(%a: !a, %b: !b) -> tensor<f64> {
  %x = autodiff.solve %a, %b : !a, !b
  %0 = autodiff.square %x : !b
  %1 = autodiff.reduce_mean %0 : !b
  %sign, %logarithm = autodiff.slogdet %a : !a
  %2 = autodiff.reduce_mean %logarithm : tensor<20000xf64>
  %loss = autodiff.add %1, %2 : tensor<f64>
  return %loss : tensor<f64>
}
