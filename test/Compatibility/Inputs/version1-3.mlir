// Version 1 of the dialect, with `add_along_axis` and with the shadows of buffers. Never edit or regenerate this folder's files.
func.func private @on_f64(%x: tensor<2x3xf64>, %places: tensor<2x1xi64>, %column: tensor<2x1xf64>) {
  autodiff.add_along_axis %x, %places, %column, axis = 1 : tensor<2x3xf64>, tensor<2x1xi64>, tensor<2x1xf64>
  return
}
func.func private @square(%cell: memref<f64>) {
  %0 = memref.load %cell[] : memref<f64>
  %1 = arith.mulf %0, %0 : f64
  memref.store %1, %cell[] : memref<f64>
  return
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %cell = memref.alloca() : memref<f64>
  %shadow = memref.alloca() : memref<f64>
  memref.store %x, %cell[] : memref<f64>
  memref.store %x, %shadow[] : memref<f64>
  autodiff.vjp @square(%cell, %shadow), wrt = [0] : (memref<f64>, memref<f64>) -> ()
  %0 = memref.load %shadow[] : memref<f64>
  autodiff.jvp @square(%cell, %shadow), wrt = [0] : (memref<f64>, memref<f64>) -> ()
  %1 = memref.load %shadow[] : memref<f64>
  func.call @square(%cell) : (memref<f64>) -> ()
  %2 = memref.load %cell[] : memref<f64>
  return %0, %1, %2 : f64, f64, f64
}
