!matrix = memref<?x?xf64>
#same = affine_map<(i) -> (i)>
func.func @cholesky(%n: index, %a: !matrix) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to #same(%i) {
      affine.for %k = 0 to #same(%j) {
        %0 = affine.load %a[%i, %k] : !matrix
        %1 = affine.load %a[%j, %k] : !matrix
        %2 = arith.mulf %0, %1 : f64
        %3 = affine.load %a[%i, %j] : !matrix
        %4 = arith.subf %3, %2 : f64
        affine.store %4, %a[%i, %j] : !matrix
      }
      %0 = affine.load %a[%j, %j] : !matrix
      %1 = affine.load %a[%i, %j] : !matrix
      %2 = arith.divf %1, %0 : f64
      affine.store %2, %a[%i, %j] : !matrix
    }
    affine.for %k = 0 to #same(%i) {
      %0 = affine.load %a[%i, %k] : !matrix
      %1 = arith.mulf %0, %0 : f64
      %2 = affine.load %a[%i, %i] : !matrix
      %3 = arith.subf %2, %1 : f64
      affine.store %3, %a[%i, %i] : !matrix
    }
    %0 = affine.load %a[%i, %i] : !matrix
    %1 = math.sqrt %0 : f64
    affine.store %1, %a[%i, %i] : !matrix
  }
  return
}
