add_autodiff_library(AutodiffPipelines
  CPUPipeline.cpp
  LinalgPipeline.cpp
  NVPTXPipeline.cpp
  Registration.cpp
  Stages.cpp

  LINK
  AutodiffCodegen
  AutodiffIR
  AutodiffKernel
  AutodiffKernelToLinalg
  AutodiffMath
  AutodiffRules
  AutodiffToKernel
  AutodiffUpstreamRules
  AutodiffUpstreamToKernel
)
