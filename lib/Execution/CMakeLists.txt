find_package(ZLIB REQUIRED)

add_autodiff_library(AutodiffExecution
  Array.cpp
  ArrayFiles.cpp
  Compiler.cpp
  Executable.cpp
  GradientCheck.cpp
  Headroom.cpp
  HostSymbols.cpp
  Literal.cpp
  MatrixMarket.cpp
  Npy.cpp
  Npz.cpp
  Source.cpp
  SourceModule.cpp
  SparseArrays.cpp
  Zip.cpp
)
target_link_libraries(AutodiffExecution PRIVATE ZLIB::ZLIB)
target_link_libraries(Autodiff PRIVATE ZLIB::ZLIB)
