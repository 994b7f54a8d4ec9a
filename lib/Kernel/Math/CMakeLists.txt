add_autodiff_layer(AutodiffKernelMath
  Elementary.cpp
  ExpandMath.cpp
  Library.cpp
  Real.cpp
  Rounding.cpp
)
