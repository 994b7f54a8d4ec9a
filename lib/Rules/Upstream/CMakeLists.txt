add_autodiff_library(AutodiffUpstreamRules
  Linalg.cpp
  Scalar.cpp
  StructuredForms.cpp
  StructuredRules.cpp
  Tensor.cpp
  UpstreamRules.cpp

  LINK
  AutodiffDifferentiation
  AutodiffUpstream
)
