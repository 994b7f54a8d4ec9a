add_autodiff_library(AutodiffRules
  Complex.cpp
  Control.cpp
  DialectRules.cpp
  Elementwise.cpp
  Gradient.cpp
  Indexing.cpp
  LinearAlgebra.cpp
  Reduction.cpp
  Shape.cpp

  LINK
  AutodiffDifferentiation
  AutodiffUpstream
)

add_subdirectory(Upstream)
