add_autodiff_library(AutodiffMath
  Elementary.cpp
  ExpandMath.cpp
  Library.cpp
  Real.cpp
  Rounding.cpp
)
