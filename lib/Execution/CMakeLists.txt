add_autodiff_library(AutodiffExecution
  Array.cpp
  ArrayFiles.cpp
  Compiler.cpp
  Executable.cpp
  GradientCheck.cpp
  HostSymbols.cpp
  Literal.cpp
  Npy.cpp
  Source.cpp

  LINK
  AutodiffPipelines
  AutodiffRuntime
  ${CMAKE_DL_LIBS}
)
