add_autodiff_layer(AutodiffTargetGPU
  Combining.cpp
  Gemm.cpp
  KeepScalars.cpp
  Kernel.cpp
  LowerToNVVM.cpp
  Points.cpp
  Residence.cpp
  Schedule.cpp

  DEPENDS Target/Host
)
