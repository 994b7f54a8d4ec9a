add_autodiff_layer(AutodiffUtils
  Regions.cpp
  Tensors.cpp
  Val.cpp

  DEPENDS Transforms
)
