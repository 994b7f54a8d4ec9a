add_autodiff_library(AutodiffImport
  LiftConstants.cpp
  TMTensor.cpp
)
