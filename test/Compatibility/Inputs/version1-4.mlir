// Version 1 of the dialect, with batching, Jacobians and roots. Never edit or regenerate this folder's files.
!list = tensor<?xi64>
func.func private @colours(%list: !list, %n: index) {
  autodiff.unite %list, %list, %list : !list
  %ticket = autodiff.colour_pattern %list, %list, %n, site = 1, method = "star" : !list, !list, index
  autodiff.recall_colouring %list, site = 1 : !list
  autodiff.read_colouring %ticket : tensor<i64>
  return
}
func.func private @square(%x: f64) -> f64 attributes {autodiff.fprop = @square_fprop, autodiff.bprop = @square_bprop} {
  %0 = arith.mulf %x, %x : f64
  return %0 : f64
}
func.func private @square_fprop(%x: f64) -> (f64, f64) {
  %0 = arith.mulf %x, %x : f64
  %slope = arith.addf %x, %x : f64
  return %0, %slope : f64, f64
}
func.func private @square_bprop(%x: f64, %out: f64, %slope: f64, %dout: f64) -> f64 {
  %0 = arith.mulf %slope, %dout : f64
  return %0 : f64
}
func.func private @saved(%x: f64, %out: f64, %slope: f64) -> f64 {
  %0 = autodiff.custom_result @square(%x, %out, %slope) : (f64, f64, f64) -> f64
  return %0 : f64
}
func.func private @residual(%x: f64, %p: f64) -> f64 {
  %0 = arith.subf %x, %p : f64
  return %0 : f64
}
func.func private @fourth(%x: f64) -> f64 {
  %0 = func.call @square(%x) : (f64) -> f64
  %1 = autodiff.implicit @residual(%0, %0) : (f64, f64) -> f64
  %2 = arith.mulf %1, %1 : f64
  return %2 : f64
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %square, %slope = autodiff.jacobian @square(%x), wrt = [0], mode = "reverse", chunk = 4 : (f64) -> (f64, f64)
  %cube = arith.mulf %slope, %x : f64
  %fourth, %first, %second = autodiff.hessian @fourth(%x), wrt = [0] : (f64) -> (f64, f64, f64)
  %sum = arith.addf %fourth, %second : f64
  %batch = tensor.from_elements %x, %square : tensor<2xf64>
  %each = autodiff.vmap @fourth(%batch), over = [0] : (tensor<2xf64>) -> tensor<2xf64>
  %c1 = arith.constant 1 : index
  %last = tensor.extract %each[%c1] : tensor<2xf64>
  return %cube, %sum, %last : f64, f64, f64
}
