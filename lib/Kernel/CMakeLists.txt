add_autodiff_library(AutodiffKernel
  Builders.cpp
  Index.cpp
  KernelDialect.cpp
  KernelOps.cpp
)
