add_autodiff_library(AutodiffKernelToLinalg
  KernelToLinalg.cpp
  Loops.cpp
  Structured.cpp

  LINK
  AutodiffKernel
  AutodiffUpstream
)
