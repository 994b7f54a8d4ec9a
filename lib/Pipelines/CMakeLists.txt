add_autodiff_layer(AutodiffPipelines
  CPUPipeline.cpp
  LinalgPipeline.cpp
  NVPTXPipeline.cpp
  Registration.cpp
  Stages.cpp
  UnusualTypes.cpp
  UpstreamPipeline.cpp

  DEPENDS TransformOps Conversion Import Kernel/Buffers Kernel/Math Rules Target/CPU Target/GPU Target/Upstream
)
