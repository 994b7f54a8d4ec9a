add_autodiff_layer(AutodiffKernelBuffers
  Bufferize.cpp
  CountReferences.cpp

  DEPENDS Kernel/Analysis
)
