add_autodiff_library(AutodiffUpstreamRules
  Linalg.cpp
  Scalar.cpp
  SparseOps.cpp
  SparseStructured.cpp
  StructuredForms.cpp
  StructuredRules.cpp
  SparseSupport.cpp
  Tensor.cpp
  UpstreamRules.cpp

  LINK
  AutodiffRules
)
