// An op that version 1 of the dialect gained after its first release. Never edit or regenerate this folder's files.
func.func private @on_f64(%x: tensor<2x3xf64>) {
  autodiff.half_sech %x : tensor<2x3xf64>
  return
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %zero = autodiff.sub %x, %x : f64
  %half = autodiff.half_sech %zero : f64
  %square = autodiff.square %x : f64
  %0 = autodiff.div %square, %half : f64
  %1 = autodiff.square %0 : f64
  %2 = autodiff.mul %1, %square : f64
  return %0, %1, %2 : f64, f64, f64
}
