add_autodiff_library(AutodiffKernelToLinalg
  KernelToLinalg.cpp
  Loops.cpp
  SparseSignatures.cpp
  Structured.cpp
)
