find_package(BZip2 REQUIRED)
find_package(ZLIB REQUIRED)

add_autodiff_library(AutodiffExecution
  Array.cpp
  ArrayFiles.cpp
  Compiler.cpp
  Compression.cpp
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
target_link_libraries(AutodiffExecution PRIVATE BZip2::BZip2 ZLIB::ZLIB)
target_link_libraries(Autodiff PRIVATE BZip2::BZip2 ZLIB::ZLIB)
