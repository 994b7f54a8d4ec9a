add_autodiff_library(AutodiffUpstream
  Decompose.cpp
  GenericBuilder.cpp
  Indexing.cpp
  Structured.cpp

  LINK
  AutodiffKernel
)
