add_autodiff_layer(AutodiffConversionUpstreamToKernel
  Constants.cpp
  Converter.cpp
  Indexing.cpp
  Shapes.cpp
  Structured.cpp
  UpstreamToKernel.cpp

  DEPENDS Conversion IR Kernel/IR
)
