add_autodiff_layer(AutodiffTargetUpstream
  Buffers.cpp
  FuseElementwise.cpp
  Kernels.cpp
  ParallelLoops.cpp
  TileAndVectorize.cpp

  DEPENDS Target/Host
)
