!batch = tensor<?x6x6xf32>
!rows = tensor<?x6xf32>

func.func @loss(%a: !batch, %d: !rows) -> tensor<f32> {
  %values, %vectors = autodiff.eigh %a : !batch
  %u, %s, %vh = autodiff.svd %vectors : !batch
  %q, %r = autodiff.qr %u : !batch
  %x = autodiff.tridiagonal_solve %d, %values, %s, %q : !rows, !rows, !rows, !batch
  %w, %v = autodiff.eig %x : !batch
  %sizes = autodiff.abs %w : tensor<?x6xcomplex<f32>>
  %loss = autodiff.reduce_sum %sizes : !rows
  return %loss : tensor<f32>
}
