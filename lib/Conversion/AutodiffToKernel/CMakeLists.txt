add_autodiff_library(AutodiffToKernel
  AutodiffToKernel.cpp
  ComplexOps.cpp
  ElementwiseOps.cpp
  Functions.cpp
  GradientOps.cpp
  IndexingOps.cpp
  KnownExtents.cpp
  LinearAlgebraOps.cpp
  Lowering.cpp
  ReductionOps.cpp
  Scalar.cpp
  ShapeOps.cpp

  LINK
  AutodiffIR
  AutodiffKernel
)
