add_autodiff_layer(AutodiffConversionUpstreamToKernel
  Checks.cpp
  Constants.cpp
  Convolutions.cpp
  Indexing.cpp
  Shapes.cpp
  Structured.cpp
  UpstreamToKernel.cpp

  DEPENDS Conversion
)
