add_autodiff_library(AutodiffKernel
  Builders.cpp
  KernelDialect.cpp
  KernelOps.cpp
)
