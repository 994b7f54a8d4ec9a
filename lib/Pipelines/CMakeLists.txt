add_autodiff_library(AutodiffPipelines
  CPUPipeline.cpp
  Registration.cpp

  LINK
  AutodiffCodegen
  AutodiffIR
  AutodiffKernel
  AutodiffMath
  AutodiffToKernel
  AutodiffUpstreamToKernel
)
