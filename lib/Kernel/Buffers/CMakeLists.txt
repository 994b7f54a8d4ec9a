add_autodiff_layer(AutodiffKernelBuffers
  Bufferize.cpp
  CountReferences.cpp
  ElideCounts.cpp

  DEPENDS Analysis Kernel/Analysis
)
