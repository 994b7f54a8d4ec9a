find_package(BZip2 REQUIRED)
find_package(ZLIB REQUIRED)
find_library(AUTODIFF_MINIZIP minizip REQUIRED)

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
target_link_libraries(Autodiff PRIVATE ${AUTODIFF_MINIZIP} BZip2::BZip2 ZLIB::ZLIB)
