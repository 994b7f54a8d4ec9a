// The compliance of an elastic structure, as a function of where its material is.

!vector = tensor<?xf64>
!csr = tensor<?x?xf64, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>

// Term t of the stiffness matrix is at %places[t]. It is %weights[t] times the stiffness of the
// element %owners[t]. The last result is the density of each element.
func.func @compliance(%design: !vector, %filter: !csr, %places: tensor<?x2xi64>,
                      %owners: tensor<?xi64>, %weights: !vector, %load: !vector)
    -> (tensor<f64>, !vector) {
  // Averaging over neighbours prevents checkerboards, and the cube makes grey material wasteful.
  %density = autodiff.sparse_matmul %filter, %design : !csr, !vector
  %three = arith.constant 3.0 : f64
  %void = arith.constant 1.0e-9 : f64
  %cube = autodiff.pow %density, %three : !vector, f64
  %stiffness = autodiff.add %cube, %void : !vector, f64

  %factors = autodiff.gather %stiffness, %owners : !vector, tensor<?xi64>
  %terms = autodiff.mul %factors, %weights : !vector
  %size = autodiff.shape_of %load : !vector
  %shape = autodiff.concat %size, %size, axis = 0 : tensor<1xi64>
  %matrix = autodiff.make_coo %places, %terms, %shape : tensor<?x2xi64>, !vector, tensor<2xi64> -> !csr

  %displacement = autodiff.sparse_solve %matrix, %load, definite : !csr, !vector
  %work = autodiff.matmul %load, %displacement : !vector
  return %work, %density : tensor<f64>, !vector
}
