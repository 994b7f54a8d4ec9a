add_autodiff_layer(AutodiffTargetHost
  CompactCalls.cpp
  Contractions.cpp
  ExportEntries.cpp
  Failures.cpp
  Frame.cpp
  LowerToLLVM.cpp
  Origins.cpp
  PlaceResults.cpp
  Polls.cpp
  Profile.cpp
  Routines.cpp
  RuntimeCalls.cpp
  SetTarget.cpp
  ShareKernels.cpp
  SplitBlocks.cpp
  Transfers.cpp

  DEPENDS Raising Kernel/Transforms Runtime
)
