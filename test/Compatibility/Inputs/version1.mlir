// Every op, as version 1 of the dialect writes it. Never edit or regenerate this folder's files.
#csr = #sparse_tensor.encoding<{ map = (d0, d1) -> (d0 : dense, d1 : compressed) }>
func.func private @on_f64(%x: tensor<2x3xf64>, %row: tensor<3xf64>, %column: tensor<?x1xf64>, %vector: tensor<2xf64>, %matrix: tensor<3x3xf64>, %points: tensor<2x2xi64>, %scalar: f64, %mask: tensor<2x1xi1>, %pair: tensor<2xi64>, %places: tensor<2x1xi32>, %count: index, %key: i64, %csr: tensor<2x3xf64, #csr>, %indptr: tensor<3xi32>, %list: !autodiff.seq<tensor<3xf64>>, %boxes: tensor<2x4xf64>, %ridge: f64) {
  autodiff.stop_gradient %x : tensor<2x3xf64>
  autodiff.scale_gradient %x, %scalar : tensor<2x3xf64>, f64
  autodiff.assign %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.expect_shape %column, %pair, message = "the seed" : tensor<?x1xf64>, tensor<2xi64>
  autodiff.select %mask, %row, %scalar : tensor<2x1xi1>, tensor<3xf64>, f64
  autodiff.shape_of %x : tensor<2x3xf64>
  autodiff.broadcast_to %row, %pair : tensor<3xf64>, tensor<2xi64>
  autodiff.sum_to_shape %x, %pair : tensor<2x3xf64>, tensor<2xi64>
  autodiff.reshape %x, %pair : tensor<2x3xf64>, tensor<2xi64>
  autodiff.transpose %x, permutation = [-1, 0] : tensor<2x3xf64>
  autodiff.expand_dims %x, axis = -1 : tensor<2x3xf64>
  autodiff.squeeze %column, axis = 1 : tensor<?x1xf64>
  autodiff.slice %x, axis = 1, start = -1, stop = -9, step = -2 : tensor<2x3xf64>
  autodiff.pad %x, %scalar, low = [1, -1], high = [2, 0] : tensor<2x3xf64>, f64
  autodiff.concat %x, %column, %x, axis = 1 : tensor<2x3xf64>, tensor<?x1xf64>, tensor<2x3xf64>
  autodiff.reverse %x, axes = [0, -1] : tensor<2x3xf64>
  autodiff.roll %x, shifts = [1, -7], axes = [1, 1] : tensor<2x3xf64>
  autodiff.tile %column, multiples = [2, 3, 4] : tensor<?x1xf64>
  autodiff.gather %x, %places, axis = 1 : tensor<2x3xf64>, tensor<2x1xi32>
  autodiff.take_along_axis %x, %places, axis = 1 : tensor<2x3xf64>, tensor<2x1xi32>
  autodiff.gather_nd %x, %places : tensor<2x3xf64>, tensor<2x1xi32>
  autodiff.scatter_nd %x, %places, %x : tensor<2x3xf64>, tensor<2x1xi32>, tensor<2x3xf64>
  autodiff.index_add %x, %pair, %x : tensor<2x3xf64>, tensor<2xi64>, tensor<2x3xf64>
  autodiff.reduce_sum %x : tensor<2x3xf64>
  autodiff.reduce_mean %x, axes = [0] : tensor<2x3xf64>
  autodiff.reduce_prod %x, axes = [-1], keep_dims : tensor<2x3xf64>
  autodiff.reduce_max %x, keep_dims : tensor<2x3xf64>
  autodiff.reduce_min %x, axes = [] : tensor<2x3xf64>
  autodiff.logsumexp %column, axes = [1] : tensor<?x1xf64>
  autodiff.argmax %x, axis = 0 : tensor<2x3xf64>
  autodiff.softmax %x : tensor<2x3xf64>
  autodiff.log_softmax %x, axis = 0 : tensor<2x3xf64>
  autodiff.cumsum %x, axis = 1, exclusive, reverse : tensor<2x3xf64>
  autodiff.matmul %x, %column, adjoint_a : tensor<2x3xf64>, tensor<?x1xf64>
  autodiff.make_coo %points, %vector, %pair : tensor<2x2xi64>, tensor<2xf64>, tensor<2xi64> -> tensor<2x3xf64, #csr>
  autodiff.make_csr %indptr, %pair, %vector, %pair : tensor<3xi32>, tensor<2xi64>, tensor<2xf64>, tensor<2xi64> -> tensor<2x3xf64, #csr>
  autodiff.sparse_pattern %pair, %indptr, %pair : tensor<2xi64>, tensor<3xi32>, tensor<2xi64> -> tensor<2x3xf64, #csr>, tensor<?xi64>
  autodiff.sparse_values %csr : tensor<2x3xf64, #csr>
  autodiff.sparse_indices %csr : tensor<2x3xf64, #csr>
  autodiff.sparse_indptr %csr : tensor<2x3xf64, #csr>
  autodiff.sparse_coordinates %csr : tensor<2x3xf64, #csr>
  autodiff.sparse_find %csr, %points : tensor<2x3xf64, #csr>, tensor<2x2xi64>
  autodiff.with_values %csr, %row : tensor<2x3xf64, #csr>, tensor<3xf64>
  autodiff.sparse_to_dense %csr, %scalar : tensor<2x3xf64, #csr>, f64
  autodiff.dense_to_sparse %x : tensor<2x3xf64> -> tensor<2x3xf64, #csr>
  autodiff.sparse_sample %csr, %row : tensor<2x3xf64, #csr>, tensor<3xf64>
  autodiff.sparse_sum_to_shape %csr, %pair : tensor<2x3xf64, #csr>, tensor<2xi64>
  autodiff.sparse_add %csr, %csr, threshold = 5.000000e-01 : tensor<2x3xf64, #csr>
  autodiff.sparse_dense_add %csr, %x : tensor<2x3xf64, #csr>, tensor<2x3xf64>
  autodiff.sparse_mul %csr, %column : tensor<2x3xf64, #csr>, tensor<?x1xf64>
  autodiff.sparse_div %csr, %row : tensor<2x3xf64, #csr>, tensor<3xf64>
  autodiff.sparse_reduce_sum %csr, axes = [0] : tensor<2x3xf64, #csr>
  autodiff.sparse_matmul %csr, %x, adjoint_a : tensor<2x3xf64, #csr>, tensor<2x3xf64>
  autodiff.sddmm %csr, %x, %matrix : tensor<2x3xf64, #csr>, tensor<2x3xf64>, tensor<3x3xf64>
  autodiff.sparse_softmax %csr : tensor<2x3xf64, #csr>
  autodiff.bernoulli %x, %key : tensor<2x3xf64>, i64
  autodiff.polygamma %x, n = 2 : tensor<2x3xf64>
  autodiff.lp_norm %x, p = 3.000000e+00, axes = [0] : tensor<2x3xf64>
  autodiff.euclidean_norm %x, keep_dims : tensor<2x3xf64>
  autodiff.reduce_std %x, axes = [1], unbiased : tensor<2x3xf64>
  autodiff.renorm %x, p = 1.000000e+00, axis = 0, max_norm = 2.000000e+00 : tensor<2x3xf64>
  autodiff.cdist %x, %matrix : tensor<2x3xf64>, tensor<3x3xf64>
  autodiff.argsort %x, descending : tensor<2x3xf64>
  autodiff.sort %x, axis = 0 : tensor<2x3xf64>
  autodiff.median %x, axis = 1, keep_dims : tensor<2x3xf64>
  autodiff.cumulative_logsumexp %x, axis = 0, reverse : tensor<2x3xf64>
  autodiff.linear_scan %x, %x, axis = 1 : tensor<2x3xf64>
  autodiff.ger %vector, %row : tensor<2xf64>, tensor<3xf64>
  autodiff.cross %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.trace %x : tensor<2x3xf64>
  autodiff.diagonal %x, offset = 2 : tensor<2x3xf64>
  autodiff.set_diagonal %x, %vector : tensor<2x3xf64>, tensor<2xf64>
  autodiff.band_part %x, lower = 0, upper = -1 : tensor<2x3xf64>
  autodiff.matrix_power %matrix, n = -2 : tensor<3x3xf64>
  autodiff.matrix_exp %matrix : tensor<3x3xf64>
  autodiff.tridiagonal_matmul %vector, %vector, %vector, %x : tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2x3xf64>
  autodiff.tridiagonal_solve %vector, %vector, %vector, %x : tensor<2xf64>, tensor<2xf64>, tensor<2xf64>, tensor<2x3xf64>
  autodiff.cholesky %matrix, upper : tensor<3x3xf64>
  autodiff.cholesky_solve %matrix, %matrix : tensor<3x3xf64>
  autodiff.cholesky_inverse %matrix : tensor<3x3xf64>
  autodiff.triangular_solve %matrix, %matrix, lower = false : tensor<3x3xf64>
  autodiff.solve %matrix, %matrix, adjoint : tensor<3x3xf64>
  autodiff.inverse %matrix : tensor<3x3xf64>
  autodiff.lstsq %x, %column, %ridge : tensor<2x3xf64>, tensor<?x1xf64>, f64
  autodiff.qr_reduce %x, %column, %ridge : tensor<2x3xf64>, tensor<?x1xf64>, f64
  autodiff.det %matrix : tensor<3x3xf64>
  autodiff.cofactors %matrix : tensor<3x3xf64>
  autodiff.cholesky_cotangent %matrix, %matrix, upper : tensor<3x3xf64>
  autodiff.slogdet %matrix : tensor<3x3xf64>
  autodiff.lu %x : tensor<2x3xf64>
  autodiff.lu_unpack %x, %pair : tensor<2x3xf64>, tensor<2xi64>
  autodiff.rfft %x : tensor<2x3xf64>
  autodiff.seq_make %row, %row : tensor<3xf64>
  autodiff.tensor_to_seq %x : tensor<2x3xf64>
  autodiff.seq_to_tensor %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_len %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_get %list, %count : !autodiff.seq<tensor<3xf64>>, index
  autodiff.seq_set %list, %count, %row : !autodiff.seq<tensor<3xf64>>, index, tensor<3xf64>
  autodiff.seq_append %list, %row : !autodiff.seq<tensor<3xf64>>, tensor<3xf64>
  autodiff.seq_insert %list, %count, %row : !autodiff.seq<tensor<3xf64>>, index, tensor<3xf64>
  autodiff.seq_concat %list, %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_repeat %list, %count : !autodiff.seq<tensor<3xf64>>, index
  autodiff.seq_slice %list, %count, %count, %count : !autodiff.seq<tensor<3xf64>>, index, index, index
  autodiff.seq_count %list, %row : !autodiff.seq<tensor<3xf64>>, tensor<3xf64>
  autodiff.seq_contains %list, %row : !autodiff.seq<tensor<3xf64>>, tensor<3xf64>
  autodiff.seq_index %list, %row, %count, %count : !autodiff.seq<tensor<3xf64>>, tensor<3xf64>, index, index
  autodiff.seq_eq %list, %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_lt %list, %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_le %list, %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_gt %list, %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_ge %list, %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_min %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_max %list : !autodiff.seq<tensor<3xf64>>
  autodiff.seq_prod %list : !autodiff.seq<tensor<3xf64>>
  autodiff.batch_norm %x, %row, %row, %row, %row, training = false : tensor<2x3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>
  autodiff.sync_batch_norm %x, %row, %row, %row, %row, momentum = 5.000000e-01 : tensor<2x3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>, tensor<3xf64>
  autodiff.all_reduce %x, groups = dense<[[0, 1]]> : tensor<1x2xi64> : tensor<2x3xf64>
  autodiff.iou %boxes, %boxes, foreground : tensor<2x4xf64>
  autodiff.neg %x : tensor<2x3xf64>
  autodiff.abs %x : tensor<2x3xf64>
  autodiff.sign %x : tensor<2x3xf64>
  autodiff.reciprocal %x : tensor<2x3xf64>
  autodiff.square %x : tensor<2x3xf64>
  autodiff.sqrt %x : tensor<2x3xf64>
  autodiff.rsqrt %x : tensor<2x3xf64>
  autodiff.exp %x : tensor<2x3xf64>
  autodiff.expm1 %x : tensor<2x3xf64>
  autodiff.log %x : tensor<2x3xf64>
  autodiff.log1p %x : tensor<2x3xf64>
  autodiff.sin %x : tensor<2x3xf64>
  autodiff.cos %x : tensor<2x3xf64>
  autodiff.tan %x : tensor<2x3xf64>
  autodiff.asin %x : tensor<2x3xf64>
  autodiff.acos %x : tensor<2x3xf64>
  autodiff.atan %x : tensor<2x3xf64>
  autodiff.sinh %x : tensor<2x3xf64>
  autodiff.cosh %x : tensor<2x3xf64>
  autodiff.tanh %x : tensor<2x3xf64>
  autodiff.asinh %x : tensor<2x3xf64>
  autodiff.acosh %x : tensor<2x3xf64>
  autodiff.atanh %x : tensor<2x3xf64>
  autodiff.erf %x : tensor<2x3xf64>
  autodiff.erfc %x : tensor<2x3xf64>
  autodiff.sigmoid %x : tensor<2x3xf64>
  autodiff.softplus %x : tensor<2x3xf64>
  autodiff.relu %x : tensor<2x3xf64>
  autodiff.gelu %x : tensor<2x3xf64>
  autodiff.floor %x : tensor<2x3xf64>
  autodiff.ceil %x : tensor<2x3xf64>
  autodiff.round %x : tensor<2x3xf64>
  autodiff.trunc %x : tensor<2x3xf64>
  autodiff.nan_to_num %x : tensor<2x3xf64>
  autodiff.cast %x : tensor<2x3xf64> to i16
  autodiff.zeros_like %x : tensor<2x3xf64>
  autodiff.ones_like %x : tensor<2x3xf64>
  autodiff.add %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.sub %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.mul %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.div %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.pow %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.atan2 %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.hypot %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.maximum %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.minimum %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.fmax %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.fmin %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.mul_no_nan %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.div_no_nan %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.xlogy %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.logaddexp %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.next_after %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.clamp %x, %row, %column : tensor<2x3xf64>, tensor<3xf64>, tensor<?x1xf64>
  autodiff.lerp %x, %row, %column : tensor<2x3xf64>, tensor<3xf64>, tensor<?x1xf64>
  autodiff.addcmul %x, %row, %column, %scalar : tensor<2x3xf64>, tensor<3xf64>, tensor<?x1xf64>, f64
  autodiff.addcdiv %x, %row, %column, %scalar : tensor<2x3xf64>, tensor<3xf64>, tensor<?x1xf64>, f64
  autodiff.eq %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.ne %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.lt %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.le %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.gt %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.ge %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.is_nan %x : tensor<2x3xf64>
  autodiff.is_finite %x : tensor<2x3xf64>
  autodiff.complex %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.polar %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.real %x : tensor<2x3xf64>
  autodiff.imag %x : tensor<2x3xf64>
  autodiff.conj %x : tensor<2x3xf64>
  autodiff.angle %x : tensor<2x3xf64>
  autodiff.erfinv %x : tensor<2x3xf64>
  autodiff.logit %x : tensor<2x3xf64>
  autodiff.sinc %x : tensor<2x3xf64>
  autodiff.lgamma %x : tensor<2x3xf64>
  autodiff.digamma %x : tensor<2x3xf64>
  autodiff.igamma %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.igammac %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.igamma_slope %x, %row : tensor<2x3xf64>, tensor<3xf64>
  autodiff.betainc %x, %row, %column : tensor<2x3xf64>, tensor<3xf64>, tensor<?x1xf64>
  autodiff.betainc_slope %x, %row, %column : tensor<2x3xf64>, tensor<3xf64>, tensor<?x1xf64>
  autodiff.bessel_j0 %x : tensor<2x3xf64>
  autodiff.bessel_j1 %x : tensor<2x3xf64>
  autodiff.bessel_y0 %x : tensor<2x3xf64>
  autodiff.bessel_y1 %x : tensor<2x3xf64>
  autodiff.bessel_i0 %x : tensor<2x3xf64>
  autodiff.bessel_i1 %x : tensor<2x3xf64>
  autodiff.bessel_i0e %x : tensor<2x3xf64>
  autodiff.bessel_i1e %x : tensor<2x3xf64>
  autodiff.bessel_k0 %x : tensor<2x3xf64>
  autodiff.bessel_k1 %x : tensor<2x3xf64>
  autodiff.bessel_k0e %x : tensor<2x3xf64>
  autodiff.bessel_k1e %x : tensor<2x3xf64>
  return
}
func.func private @on_f32(%x: tensor<2x3xf32>, %row: tensor<3xf32>, %column: tensor<?x1xf32>, %vector: tensor<2xf32>, %matrix: tensor<3x3xf32>, %points: tensor<2x2xi64>, %scalar: f32, %mask: tensor<2x1xi1>, %pair: tensor<2xi64>, %places: tensor<2x1xi32>, %count: index, %key: i64, %csr: tensor<2x3xf32, #csr>, %indptr: tensor<3xi32>, %list: !autodiff.seq<tensor<3xf32>>, %boxes: tensor<2x4xf32>, %ridge: f32) {
  autodiff.iota %pair, axis = -1 : tensor<2xi64> to i16
  autodiff.one_hot %places, %count : tensor<2x1xi32>, index to i16
  autodiff.broadcast_gradient_args %pair, %pair : tensor<2xi64>
  autodiff.invert_permutation %pair : tensor<2xi64>
  autodiff.csr_to_coo %indptr : tensor<3xi32>
  autodiff.coo_to_csr %pair, %count : tensor<2xi64>, index
  autodiff.random_uniform %pair, %key : tensor<2xi64>, i64 to f32
  autodiff.random_normal %pair, %key : tensor<2xi64>, i64 to f32
  return
}
func.func private @on_complexf64(%x: tensor<2x3xcomplex<f64>>, %row: tensor<3xcomplex<f64>>, %column: tensor<?x1xcomplex<f64>>, %vector: tensor<2xcomplex<f64>>, %matrix: tensor<3x3xcomplex<f64>>, %points: tensor<2x2xi64>, %scalar: complex<f64>, %mask: tensor<2x1xi1>, %pair: tensor<2xi64>, %places: tensor<2x1xi32>, %count: index, %key: i64, %csr: tensor<2x3xcomplex<f64>, #csr>, %indptr: tensor<3xi32>, %list: !autodiff.seq<tensor<3xcomplex<f64>>>, %boxes: tensor<2x4xcomplex<f64>>, %ridge: f64) {
  autodiff.fft %x, signal_ndim = 2, norm = ortho : tensor<2x3xcomplex<f64>>
  autodiff.ifft %x : tensor<2x3xcomplex<f64>>
  autodiff.irfft %x, %count, onesided = false : tensor<2x3xcomplex<f64>>, index
  return
}
func.func private @on_i1(%x: tensor<2x3xi1>, %row: tensor<3xi1>, %column: tensor<?x1xi1>, %vector: tensor<2xi1>, %matrix: tensor<3x3xi1>, %points: tensor<2x2xi64>, %scalar: i1, %mask: tensor<2x1xi1>, %pair: tensor<2xi64>, %places: tensor<2x1xi32>, %count: index, %key: i64, %csr: tensor<2x3xi1, #csr>, %indptr: tensor<3xi32>, %list: !autodiff.seq<tensor<3xi1>>, %boxes: tensor<2x4xi1>, %ridge: i1) {
  autodiff.logical_and %x, %row : tensor<2x3xi1>, tensor<3xi1>
  autodiff.logical_or %x, %row : tensor<2x3xi1>, tensor<3xi1>
  autodiff.logical_not %x : tensor<2x3xi1>
  return
}
func.func private @cube(%x: f64) -> f64 attributes {autodiff.bprop = @rule} {
  %0 = autodiff.square %x : f64
  %1 = autodiff.mul %0, %x : f64
  return %1 : f64
}
func.func private @rule(%x: f64, %y: f64, %dy: f64) -> f64 {
  %0 = arith.mulf %y, %dy : f64
  return %0 : f64
}
func.func private @twice(%x: f64) -> f64 attributes {autodiff.recompute} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %0 = scf.for %i = %c0 to %c2 step %c1 iter_args(%y = %x) -> f64 {
    %1 = autodiff.square %y : f64
    scf.yield %1 : f64
  } {autodiff.checkpoints = 2}
  return %0 : f64
}
func.func @main(%x: f64) -> (f64, f64, f64) {
  %0:2 = autodiff.grad @cube(%x), wrt = [0], strong_zero : (f64) -> (f64, f64)
  %1:2 = autodiff.vjp @twice(%x, %x), wrt = [0] : (f64, f64) -> (f64, f64)
  %2:2 = autodiff.jvp @twice(%x, %0#1), wrt = [0] : (f64, f64) -> (f64, f64)
  return %0#1, %1#1, %2#1 : f64, f64, f64
}
