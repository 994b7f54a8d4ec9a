add_autodiff_layer(AutodiffExecution
  Array.cpp
  CodeCache.cpp
  Compiler.cpp
  Executable.cpp
  Headroom.cpp
  HostSymbols.cpp
  Machine.cpp
  Parameter.cpp
  Progress.cpp
  Source.cpp
  SourceModule.cpp

  DEPENDS Pipelines
)
target_compile_definitions(AutodiffExecution PRIVATE AUTODIFF_VERSION="${PROJECT_VERSION}")
