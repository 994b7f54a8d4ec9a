// Filters a batch of images in the frequency domain.

!images = tensor<32x256x256xf32>
!spectra = tensor<32x256x129xcomplex<f32>>
!part = tensor<256x129xf32>

func.func @loss(%x: !images, %re: !part, %im: !part) -> tensor<f32> {
  %width = arith.constant 256 : index
  %filter = autodiff.complex %re, %im : !part
  %0 = autodiff.rfft %x, signal_ndim = 2 : !images
  %1 = autodiff.mul %0, %filter : !spectra, tensor<256x129xcomplex<f32>>
  %2 = autodiff.irfft %1, %width, signal_ndim = 2 : !spectra, index
  %3 = autodiff.tanh %2 : !images
  %4 = autodiff.square %3 : !images
  %loss = autodiff.reduce_mean %4 : !images
  return %loss : tensor<f32>
}
