!matrix = memref<?x?xf64>
!vector = memref<?xf64>
func.func @covariance(%n: index, %m: index, %x: !matrix, %mean: !vector, %c: !matrix) {
  %zero = arith.constant 0.0 : f64
  %rows = arith.index_cast %n : index to i64
  %count = arith.sitofp %rows : i64 to f64
  affine.for %j = 0 to %m {
    affine.store %zero, %mean[%j] : !vector
    affine.for %i = 0 to %n {
      %0 = affine.load %x[%i, %j] : !matrix
      %1 = affine.load %mean[%j] : !vector
      %2 = arith.addf %1, %0 : f64
      affine.store %2, %mean[%j] : !vector
    }
    %0 = affine.load %mean[%j] : !vector
    %1 = arith.divf %0, %count : f64
    affine.store %1, %mean[%j] : !vector
  }
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %m {
      %0 = affine.load %mean[%j] : !vector
      %1 = affine.load %x[%i, %j] : !matrix
      %2 = arith.subf %1, %0 : f64
      affine.store %2, %x[%i, %j] : !matrix
    }
  }
  affine.for %i = 0 to %m {
    affine.for %j = affine_map<(i) -> (i)>(%i) to %m {
      affine.store %zero, %c[%i, %j] : !matrix
      affine.for %k = 0 to %n {
        %0 = affine.load %x[%k, %i] : !matrix
        %1 = affine.load %x[%k, %j] : !matrix
        %2 = arith.mulf %0, %1 : f64
        %3 = affine.load %c[%i, %j] : !matrix
        %4 = arith.addf %3, %2 : f64
        affine.store %4, %c[%i, %j] : !matrix
      }
      %0 = affine.load %c[%i, %j] : !matrix
      %1 = arith.divf %0, %count : f64
      affine.store %1, %c[%i, %j] : !matrix
      affine.store %1, %c[%j, %i] : !matrix
    }
  }
  return
}
