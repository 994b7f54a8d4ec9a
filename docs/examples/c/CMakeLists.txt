cmake_minimum_required(VERSION 3.25)
project(FromC LANGUAGES C CXX)
find_package(Autodiff REQUIRED CONFIG)

add_executable(embedded embedded.c)
target_link_libraries(embedded PRIVATE Autodiff::CAPI)

add_custom_command(OUTPUT loss.o loss.h DEPENDS loss.mlir
  COMMAND Autodiff::autodiff-compile ${CMAKE_CURRENT_SOURCE_DIR}/loss.mlir --grad --wrt=1
          --emit=object -o loss.o)
add_executable(ahead ahead.c loss.o)
target_include_directories(ahead PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(ahead PRIVATE Autodiff::Runtime)
