add_autodiff_library(AutodiffUpstream
  Decompose.cpp
  Indexing.cpp
  Structured.cpp

  LINK
  AutodiffKernel
)
