add_autodiff_layer(AutodiffTargetCPU
  Accumulator.cpp
  Borders.cpp
  ComplexParts.cpp
  CostlyArms.cpp
  DirectRows.cpp
  Epilogues.cpp
  HoistBuffers.cpp
  LongRows.cpp
  LowerNests.cpp
  OwnedScatters.cpp
  Prefetches.cpp
  Schedule.cpp
  StackBuffers.cpp
  StoreGroups.cpp
  Tasks.cpp
  Vectorizer.cpp

  DEPENDS Target/Host
)
