add_autodiff_layer(AutodiffConversionKernelToLinalg
  Checks.cpp
  KernelToLinalg.cpp
  Loops.cpp
  ParallelLoops.cpp
  PrepareForSparsifier.cpp
  RuntimeCalls.cpp
  Structured.cpp

  DEPENDS Conversion Kernel/Transforms
)
