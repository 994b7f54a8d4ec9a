add_autodiff_layer(AutodiffRules
  Attention.cpp
  Complex.cpp
  Control.cpp
  DialectRules.cpp
  Einsum.cpp
  Elementwise.cpp
  Factorization.cpp
  Fourier.cpp
  Gradient.cpp
  Indexing.cpp
  LinearAlgebra.cpp
  Matrix.cpp
  Network.cpp
  Partials.cpp
  Random.cpp
  Reduction.cpp
  Sequence.cpp
  Shape.cpp
  Sparse.cpp
  Special.cpp
  Spectral.cpp
  Statistics.cpp
  Window.cpp

  DEPENDS Differentiation
)

add_subdirectory(Upstream)
