add_autodiff_layer(AutodiffKernelAnalysis
  CostModel.cpp
  LinearAccess.cpp
  Nests.cpp
  Target.cpp
  Variation.cpp

  DEPENDS Kernel/IR
)
