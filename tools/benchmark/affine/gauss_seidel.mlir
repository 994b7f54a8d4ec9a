!matrix = memref<?x?xf64>
#inner = affine_map<()[n] -> (n - 1)>
func.func @gauss_seidel(%n: index, %steps: index, %a: !matrix) {
  %five = arith.constant 5.0 : f64
  affine.for %t = 0 to %steps {
    affine.for %i = 1 to #inner()[%n] {
      affine.for %j = 1 to #inner()[%n] {
        %0 = affine.load %a[%i - 1, %j] : !matrix
        %1 = affine.load %a[%i, %j - 1] : !matrix
        %2 = arith.addf %0, %1 : f64
        %3 = affine.load %a[%i, %j] : !matrix
        %4 = arith.addf %2, %3 : f64
        %5 = affine.load %a[%i, %j + 1] : !matrix
        %6 = arith.addf %4, %5 : f64
        %7 = affine.load %a[%i + 1, %j] : !matrix
        %8 = arith.addf %6, %7 : f64
        %9 = arith.divf %8, %five : f64
        affine.store %9, %a[%i, %j] : !matrix
      }
    }
  }
  return
}
