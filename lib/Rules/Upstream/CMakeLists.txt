add_autodiff_layer(AutodiffRulesUpstream
  Linalg.cpp
  Scalar.cpp
  SparseBody.cpp
  SparseDensify.cpp
  SparseOps.cpp
  SparsePresence.cpp
  SparseSegments.cpp
  SparseStructured.cpp
  SparseSupport.cpp
  StructuredForms.cpp
  StructuredRules.cpp
  Tensor.cpp
  UpstreamRules.cpp

  DEPENDS Rules
)
