add_autodiff_library(AutodiffRules
  Complex.cpp
  Control.cpp
  DialectRules.cpp
  Elementwise.cpp
  Factorization.cpp
  Fourier.cpp
  Gradient.cpp
  Indexing.cpp
  LinearAlgebra.cpp
  Matrix.cpp
  Network.cpp
  Random.cpp
  Reduction.cpp
  Sequence.cpp
  Shape.cpp
  Sparse.cpp
  Special.cpp
  Statistics.cpp
  Tensors.cpp

  LINK
  AutodiffDifferentiation
  AutodiffUpstream
)

add_subdirectory(Upstream)
