find_package(BZip2 REQUIRED)
find_package(ZLIB REQUIRED)

add_autodiff_layer(AutodiffIO
  ArrayFiles.cpp
  Compression.cpp
  GradientCheck.cpp
  Literal.cpp
  MatrixMarket.cpp
  Npy.cpp
  Npz.cpp
  Zip.cpp

  DEPENDS Execution
)
target_link_libraries(AutodiffIO PRIVATE BZip2::BZip2 ZLIB::ZLIB)
target_link_libraries(Autodiff PRIVATE BZip2::BZip2 ZLIB::ZLIB)
