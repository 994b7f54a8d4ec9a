add_autodiff_library(AutodiffRules
  Complex.cpp
  Control.cpp
  DialectRules.cpp
  Elementwise.cpp
  Gradient.cpp
  Indexing.cpp
  LinearAlgebra.cpp
  Random.cpp
  Reduction.cpp
  Shape.cpp
  Sparse.cpp
  Tensors.cpp

  LINK
  AutodiffDifferentiation
  AutodiffUpstream
)

add_subdirectory(Upstream)
