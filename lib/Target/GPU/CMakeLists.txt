add_autodiff_layer(AutodiffTargetGPU
  Atomics.cpp
  Batch.cpp
  Decompositions.cpp
  Distribution.cpp
  Factorizations.cpp
  Fourier.cpp
  Gemm.cpp
  KeepScalars.cpp
  Kernel.cpp
  Layout.cpp
  LowerToNVVM.cpp
  NarrowIndices.cpp
  Normalize.cpp
  OneBlock.cpp
  Residence.cpp
  RowBuffers.cpp
  Rows.cpp
  Schedule.cpp
  Schur.cpp
  Spectra.cpp
  Stores.cpp
  Sweep.cpp
  Threads.cpp
  Tridiagonal.cpp

  DEPENDS Kernel/Math Target/Host
)
