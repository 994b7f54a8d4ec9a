# What `pip install` builds: the libraries that go into the package.
cmake_minimum_required(VERSION 3.25)
# The sources need Clang, and the build back end sets $CC and $CXX to Python's own compiler.
find_program(CMAKE_C_COMPILER NAMES clang-22 clang REQUIRED)
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++ REQUIRED)
# The compiler spends its time in LLVM, and the runtime has flags of its own.
set(CMAKE_CXX_FLAGS_RELEASE -O1 CACHE STRING "")
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
project(mlir_autodiff LANGUAGES C CXX)

set(destination mlir_autodiff/lib)
if(Autodiff_ROOT)
  find_package(Autodiff REQUIRED CONFIG)
  install(IMPORTED_RUNTIME_ARTIFACTS Autodiff::Autodiff Autodiff::AutodiffEmulator
    DESTINATION ${destination})
else()
  add_subdirectory(.. autodiff EXCLUDE_FROM_ALL)
  add_custom_target(libraries ALL DEPENDS Autodiff AutodiffEmulator)
  install(TARGETS Autodiff AutodiffEmulator LIBRARY DESTINATION ${destination} NAMELINK_SKIP)
endif()
