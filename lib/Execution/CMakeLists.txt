find_package(ZLIB REQUIRED)

add_autodiff_library(AutodiffExecution
  Array.cpp
  ArrayFiles.cpp
  Compiler.cpp
  Executable.cpp
  GradientCheck.cpp
  HostSymbols.cpp
  Literal.cpp
  MatrixMarket.cpp
  Npy.cpp
  Npz.cpp
  Source.cpp
  SparseArrays.cpp
  Zip.cpp

  LINK
  AutodiffPipelines
  AutodiffRuntime
  ZLIB::ZLIB
  ${CMAKE_DL_LIBS}
)
