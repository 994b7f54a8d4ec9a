add_autodiff_layer(AutodiffKernelAnalysis
  Nests.cpp
  Variation.cpp

  DEPENDS Kernel/IR
)
