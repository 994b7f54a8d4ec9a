!matrix = memref<?x?xf64>
#inner = affine_map<()[n] -> (n - 1)>
func.func @jacobi(%n: index, %steps: index, %a: !matrix, %b: !matrix) {
  %fifth = arith.constant 0.2 : f64
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to #inner()[%n] {
      affine.for %j = 1 to #inner()[%n] {
        %0 = affine.load %a[%i, %j] : !matrix
        %1 = affine.load %a[%i, %j - 1] : !matrix
        %2 = arith.addf %0, %1 : f64
        %3 = affine.load %a[%i, %j + 1] : !matrix
        %4 = arith.addf %2, %3 : f64
        %5 = affine.load %a[%i + 1, %j] : !matrix
        %6 = arith.addf %4, %5 : f64
        %7 = affine.load %a[%i - 1, %j] : !matrix
        %8 = arith.addf %6, %7 : f64
        %9 = arith.mulf %fifth, %8 : f64
        affine.store %9, %b[%i, %j] : !matrix
      }
    }
    affine.for %i = 1 to #inner()[%n] {
      affine.for %j = 1 to #inner()[%n] {
        %0 = affine.load %b[%i, %j] : !matrix
        %1 = affine.load %b[%i, %j - 1] : !matrix
        %2 = arith.addf %0, %1 : f64
        %3 = affine.load %b[%i, %j + 1] : !matrix
        %4 = arith.addf %2, %3 : f64
        %5 = affine.load %b[%i + 1, %j] : !matrix
        %6 = arith.addf %4, %5 : f64
        %7 = affine.load %b[%i - 1, %j] : !matrix
        %8 = arith.addf %6, %7 : f64
        %9 = arith.mulf %fifth, %8 : f64
        affine.store %9, %a[%i, %j] : !matrix
      }
    }
  }
  return
}
