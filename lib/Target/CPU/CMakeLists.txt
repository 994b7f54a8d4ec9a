add_autodiff_layer(AutodiffTargetCPU
  LongRows.cpp
  LowerNests.cpp
  Prefetches.cpp
  Schedule.cpp
  Tasks.cpp
  Vectorizer.cpp

  DEPENDS Target/Host
)
