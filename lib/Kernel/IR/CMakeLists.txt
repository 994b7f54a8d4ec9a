add_autodiff_layer(AutodiffKernelIR
  Builders.cpp
  KernelDialect.cpp
  KernelOps.cpp

  DEPENDS Support
)
