add_autodiff_layer(AutodiffAnalysis
  Channels.cpp
  Effects.cpp
  Extents.cpp
  LoopShapes.cpp
  PartialReads.cpp

  DEPENDS IR Support
)
