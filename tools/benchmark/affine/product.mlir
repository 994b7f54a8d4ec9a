!matrix = memref<?x?xf64>
func.func @product(%n: index, %a: !matrix, %b: !matrix, %c: !matrix) {
  %alpha = arith.constant 1.5 : f64
  %beta = arith.constant 0.5 : f64
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %0 = affine.load %c[%i, %j] : !matrix
      %1 = arith.mulf %0, %beta : f64
      affine.store %1, %c[%i, %j] : !matrix
    }
    affine.for %k = 0 to %n {
      affine.for %j = 0 to %n {
        %0 = affine.load %a[%i, %k] : !matrix
        %1 = arith.mulf %alpha, %0 : f64
        %2 = affine.load %b[%k, %j] : !matrix
        %3 = arith.mulf %1, %2 : f64
        %4 = affine.load %c[%i, %j] : !matrix
        %5 = arith.addf %4, %3 : f64
        affine.store %5, %c[%i, %j] : !matrix
      }
    }
  }
  return
}
