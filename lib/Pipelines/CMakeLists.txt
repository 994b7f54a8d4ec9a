add_autodiff_library(AutodiffPipelines
  Registration.cpp

  LINK
  AutodiffIR
  AutodiffKernel
  AutodiffMath
  AutodiffToKernel
  AutodiffUpstreamToKernel
)
