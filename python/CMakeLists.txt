# What `pip install` builds: the libraries and tools that go into the package.
cmake_minimum_required(VERSION 3.25)
# The sources need Clang, and the build back end sets $CC and $CXX to Python's own compiler.
find_program(CMAKE_C_COMPILER NAMES clang-22 clang REQUIRED)
find_program(CMAKE_CXX_COMPILER NAMES clang++-22 clang++ REQUIRED)
# The compiler spends its time in LLVM, and the runtime has flags of its own.
set(CMAKE_CXX_FLAGS_RELEASE -O1 CACHE STRING "")
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
project(mlir_autodiff LANGUAGES C CXX)

if(Autodiff_ROOT)
  # These need the installation's MLIR.
  find_package(Autodiff REQUIRED CONFIG)
  install(IMPORTED_RUNTIME_ARTIFACTS Autodiff::Autodiff Autodiff::AutodiffEmulator
    Autodiff::autodiff-compile Autodiff::autodiff-opt Autodiff::autodiff-run
    LIBRARY DESTINATION mlir_autodiff/lib RUNTIME DESTINATION mlir_autodiff/bin)
  install(FILES $<TARGET_FILE:Autodiff::Runtime> DESTINATION mlir_autodiff/lib)
else()
  # `tools/quickstart wheel` names the bundle of its own build.
  if(NOT AUTODIFF_BUNDLE)
    add_subdirectory(.. autodiff EXCLUDE_FROM_ALL)
    add_custom_target(bundle ALL DEPENDS autodiff-bundle)
    set(AUTODIFF_BUNDLE ${CMAKE_CURRENT_BINARY_DIR}/autodiff/bundle)
  endif()
  install(DIRECTORY ${AUTODIFF_BUNDLE}/bin ${AUTODIFF_BUNDLE}/lib DESTINATION mlir_autodiff USE_SOURCE_PERMISSIONS)
  install(DIRECTORY ${AUTODIFF_BUNDLE}/licenses DESTINATION ${SKBUILD_METADATA_DIR} OPTIONAL)
endif()
install(FILES _mlir_autodiff_tools.py DESTINATION .)
