add_autodiff_layer(AutodiffConversionUpstreamToKernel
  Checks.cpp
  Constants.cpp
  Indexing.cpp
  Shapes.cpp
  Structured.cpp
  UpstreamToKernel.cpp

  DEPENDS Conversion
)
