add_autodiff_library(AutodiffUpstream
  Decompose.cpp
  GenericBuilder.cpp
  Indexing.cpp
  Resources.cpp
  Structured.cpp
)
