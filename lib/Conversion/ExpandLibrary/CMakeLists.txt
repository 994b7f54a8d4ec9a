add_autodiff_layer(AutodiffConversionExpandLibrary
  ExpandLibrary.cpp
  Factorizations.cpp
  Fourier.cpp
  Solves.cpp
  Sorting.cpp

  DEPENDS Conversion Kernel/Math
)
