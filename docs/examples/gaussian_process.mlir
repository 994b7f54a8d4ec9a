// Fits a Gaussian process's hyperparameters by Adam on its marginal likelihood.
// gaussian_process.py gives it its data.

!points = tensor<?x?xf64>
!column = tensor<?x1xf64>
!gram = tensor<?x?xf64>
!vector = tensor<?xf64>
!number = tensor<f64>

// Minus the log marginal likelihood, less its constant. %logs has the logarithms
// of the signal's variance, of each input's length scale, and of the noise's.
func.func private @cost(%logs: !vector, %x: !points, %y: !column) -> !number {
  %half = arith.constant 0.5 : f64
  %all = autodiff.exp %logs : !vector
  %signal = autodiff.slice %all, axis = 0, stop = 1 : !vector
  %lengths = autodiff.slice %all, axis = 0, start = 1, stop = -1 : !vector
  %noise = autodiff.slice %all, axis = 0, start = -1 : !vector

  %scaled = autodiff.div %x, %lengths : !points, !vector
  %distances = autodiff.cdist %scaled, %scaled : !points
  %0 = autodiff.square %distances : !gram
  %1 = autodiff.mul %0, %half : !gram, f64
  %2 = autodiff.neg %1 : !gram
  %3 = autodiff.exp %2 : !gram
  %kernel = autodiff.mul %3, %signal : !gram, !vector
  %4 = autodiff.diagonal %kernel : !gram
  %5 = autodiff.add %4, %noise : !vector
  %covariance = autodiff.set_diagonal %kernel, %5 : !gram, !vector

  %factor = autodiff.cholesky %covariance : !gram
  %whitened = autodiff.triangular_solve %factor, %y : !gram, !column
  %6 = autodiff.square %whitened : !column
  %7 = autodiff.reduce_sum %6 : !column
  %misfit = autodiff.mul %7, %half : !number, f64
  %8 = autodiff.diagonal %factor : !gram
  %9 = autodiff.log %8 : !vector
  %volume = autodiff.reduce_sum %9 : !vector
  %cost = autodiff.add %misfit, %volume : !number
  return %cost : !number
}

// Takes a step for each of %rates. Returns the logarithms and their cost.
func.func @main(%start: !vector, %x: !points, %y: !column, %rates: !vector) -> (!vector, !number) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %quick = arith.constant 0.2 : f64
  %slow = arith.constant 0.01 : f64
  %steps = tensor.dim %rates, %c0 : !vector
  %zeros = autodiff.zeros_like %start : !vector
  %end:3 = scf.for %i = %c0 to %steps step %c1
      iter_args(%logs = %start, %mean = %zeros, %power = %zeros) -> (!vector, !vector, !vector) {
    %cost, %slope = autodiff.grad @cost(%logs, %x, %y), wrt = [0]
        : (!vector, !points, !column) -> (!number, !vector)
    %square = autodiff.square %slope : !vector
    %next_mean = autodiff.lerp %mean, %slope, %quick : !vector, !vector, f64
    %next_power = autodiff.lerp %power, %square, %slow : !vector, !vector, f64
    %size = autodiff.sqrt %next_power : !vector
    %direction = autodiff.div_no_nan %next_mean, %size : !vector
    %rate = tensor.extract %rates[%i] : !vector
    %move = autodiff.mul %direction, %rate : !vector, f64
    %next = autodiff.sub %logs, %move : !vector
    scf.yield %next, %next_mean, %next_power : !vector, !vector, !vector
  }
  %cost = call @cost(%end#0, %x, %y) : (!vector, !points, !column) -> !number
  return %end#0, %cost : !vector, !number
}
