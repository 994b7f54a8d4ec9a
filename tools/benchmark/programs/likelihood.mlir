// Terms of a negative binomial and a von Mises likelihood, for a million samples.

!t = tensor<1000000xf64>

func.func @loss(%counts: !t, %logs: !t, %angles: !t) -> tensor<f64> {
  %shape = autodiff.exp %logs : !t
  %0 = autodiff.add %counts, %shape : !t
  %1 = autodiff.lgamma %0 : !t
  %2 = autodiff.lgamma %shape : !t
  %rising = autodiff.sub %1, %2 : !t
  %3 = autodiff.cos %angles : !t
  %4 = autodiff.mul %shape, %3 : !t
  %5 = autodiff.add %rising, %4 : !t
  %6 = autodiff.bessel_i0e %shape : !t
  %7 = autodiff.log %6 : !t
  %8 = autodiff.sub %5, %7 : !t
  %loss = autodiff.reduce_mean %8 : !t
  return %loss : tensor<f64>
}
