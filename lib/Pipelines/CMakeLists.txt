add_autodiff_library(AutodiffPipelines
  CPUPipeline.cpp
  LinalgPipeline.cpp
  NVPTXPipeline.cpp
  Registration.cpp
  Stages.cpp
  UnusualTypes.cpp
)
