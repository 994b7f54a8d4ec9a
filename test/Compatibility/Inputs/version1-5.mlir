// Version 1 of the dialect, with einsum, windows, attention and selection. Never edit or regenerate this folder's files.
!images = tensor<1x1x2xf64>
!one = tensor<1x1x1xf64>
!csr = tensor<2x3xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
func.func private @selection(%x: tensor<3xf64>, %places: tensor<3xi64>, %n: index, %a: !csr) {
  autodiff.argmin %x, axis = 0 : tensor<3xf64>
  autodiff.cumprod %x, axis = 0 : tensor<3xf64>
  autodiff.cummax %x, axis = 0 : tensor<3xf64>
  autodiff.cummin %x, axis = 0 : tensor<3xf64>
  autodiff.top_k %x, k = 2, axis = 0, smallest : tensor<3xf64>
  autodiff.searchsorted %x, %x, right : tensor<3xf64>
  autodiff.narrow %x, %n, %n, axis = 0 : tensor<3xf64>, index, index
  autodiff.max_along_axis %x, %places, %x, axis = 0 : tensor<3xf64>, tensor<3xi64>, tensor<3xf64>
  autodiff.min_along_axis %x, %places, %x, axis = 0 : tensor<3xf64>, tensor<3xi64>, tensor<3xf64>
  autodiff.sparse_transpose %a : !csr
  return
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %c0 = arith.constant 0 : index
  %pair = tensor.from_elements %x, %x : !images
  %dot = autodiff.conv %pair, %pair, strides = [2], dilations = [1] : !images
  %same = autodiff.attention %dot, %dot, %dot, %dot, causal, scale = 0.5 : !one
  %square = autodiff.einsum %dot, %same, equation = "...ij,...jk" : !one
  %spread = autodiff.conv_transpose %square, %pair, padding = [0, -1] : !one, !images
  %mean = autodiff.avg_pool %spread, window = [3] : tensor<1x1x3xf64>
  %largest = autodiff.max_pool %spread, window = [4], padding = [1, 0] : tensor<1x1x3xf64>
  %0 = tensor.extract %same[%c0, %c0, %c0] : !one
  %1 = tensor.extract %square[%c0, %c0, %c0] : !one
  %2 = tensor.extract %largest[%c0, %c0, %c0] : !one
  %3 = arith.mulf %2, %x : f64
  return %0, %1, %3 : f64, f64, f64
}
