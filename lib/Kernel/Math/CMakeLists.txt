add_autodiff_layer(AutodiffKernelMath
  Elementary.cpp
  ExpandMath.cpp
  Floats.cpp
  Functions.cpp
  Library.cpp
  Rotations.cpp
  Rounding.cpp
  Special/Bessel.cpp
  Special/Gamma.cpp
  Special/Incomplete.cpp
  Trigonometric.cpp

  DEPENDS Kernel/Analysis
)
