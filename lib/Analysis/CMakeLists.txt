add_autodiff_layer(AutodiffAnalysis
  Channels.cpp
  Dependences.cpp
  Effects.cpp
  Extents.cpp
  LoopShapes.cpp
  PartialReads.cpp

  DEPENDS IR Support
)
