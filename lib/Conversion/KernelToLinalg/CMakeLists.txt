add_autodiff_layer(AutodiffConversionKernelToLinalg
  KernelToLinalg.cpp
  Loops.cpp
  SparseSignatures.cpp
  Structured.cpp

  DEPENDS Conversion
)
