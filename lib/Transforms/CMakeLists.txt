add_autodiff_layer(AutodiffTransforms
  BaseCases.cpp
  Calls.cpp
  Canonicalize.cpp
  DeadCode.cpp
  Decompose.cpp
  EqualExtents.cpp
  FoldViews.cpp
  HoistReads.cpp
  OuterProducts.cpp
  Parallelize.cpp
  Ranks.cpp
  SettledFlags.cpp
  SharedPatterns.cpp
  SliceAxes.cpp

  DEPENDS Analysis
)
