add_autodiff_layer(AutodiffConversionExpandLibrary
  ExpandLibrary.cpp
  Factorizations.cpp
  Fourier.cpp
  Qr.cpp
  Schur.cpp
  Solves.cpp
  Sorting.cpp
  Sparse.cpp
  Spectral.cpp

  DEPENDS Conversion Kernel/Math Utils
)
