add_autodiff_layer(AutodiffImport
  LiftConstants.cpp
  TMTensor.cpp

  DEPENDS Differentiation
)
