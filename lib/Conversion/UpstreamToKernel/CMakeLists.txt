add_autodiff_library(AutodiffUpstreamToKernel
  Constants.cpp
  Converter.cpp
  Indexing.cpp
  Shapes.cpp
  Structured.cpp
  UpstreamToKernel.cpp
)
