add_autodiff_layer(AutodiffExecution
  Array.cpp
  CodeCache.cpp
  Compiler.cpp
  Executable.cpp
  Headroom.cpp
  HostSymbols.cpp
  Parameter.cpp
  Source.cpp
  SourceModule.cpp

  DEPENDS Pipelines
)
