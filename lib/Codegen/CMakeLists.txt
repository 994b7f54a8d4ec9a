add_subdirectory(Math)

add_autodiff_library(AutodiffCodegen
  Bufferize.cpp
  CPU/Prefetches.cpp
  Clusters.cpp
  CountReferences.cpp
  ExportEntries.cpp
  Fuse.cpp
  InlineMaps.cpp
  Nests.cpp
  Profile.cpp
  Simplify.cpp
  Variation.cpp
  WidenSums.cpp
  CPU/Contractions.cpp
  CPU/Fills.cpp
  CPU/LowerNests.cpp
  CPU/LowerToLLVM.cpp
  CPU/RuntimeCalls.cpp
  CPU/Schedule.cpp
  CPU/Tasks.cpp
  CPU/Vectorizer.cpp

  LINK
  AutodiffKernel
)
