add_autodiff_layer(AutodiffKernelTransforms
  Clusters.cpp
  Contractions.cpp
  Fills.cpp
  Fuse.cpp
  Guards.cpp
  InlineMaps.cpp
  Lifetimes.cpp
  LongScatters.cpp
  Outlining.cpp
  ScalarizeLoops.cpp
  ShortAxes.cpp
  Simplify.cpp
  WidenSums.cpp

  DEPENDS Kernel/Analysis Transforms
)
