cmake_minimum_required(VERSION 3.25)
project(Autodiff VERSION 0.1.0 DESCRIPTION "Automatic differentiation for MLIR" LANGUAGES C CXX)

option(AUTODIFF_WERROR "Treat compiler warnings as errors" OFF)
option(AUTODIFF_BUILD_TESTS "Add the check-autodiff target" ${PROJECT_IS_TOP_LEVEL})
option(AUTODIFF_INSTALL "Add the install rules and the packages" ${PROJECT_IS_TOP_LEVEL})
set(AUTODIFF_AARCH64_AMD "" CACHE FILEPATH "SuiteSparse's libamd.a for AArch64, to build a runtime for it too")
set(AUTODIFF_SANITIZE "" CACHE STRING "Build with sanitizers: address (with undefined), or thread")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include(GNUInstallDirs)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
list(APPEND CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${bin_to_lib})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "autodiff needs MLIR 22, but ${MLIR_DIR} is ${LLVM_VERSION}")
endif()
if(NOT TARGET MLIR)
  message(FATAL_ERROR "autodiff needs libMLIR.so; build MLIR with -DLLVM_LINK_LLVM_DYLIB=ON")
endif()
list(APPEND CMAKE_MODULE_PATH ${MLIR_CMAKE_DIR} ${LLVM_CMAKE_DIR})
include(TableGen)
include(AddLLVM)
include(AddMLIR)

include_directories(SYSTEM ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)
include_directories(include)
add_compile_options(-Wall -Wextra -Wno-unused-parameter -fno-exceptions
                    $<$<BOOL:${AUTODIFF_WERROR}>:-Werror>)
if(AUTODIFF_SANITIZE)
  include(cmake/Sanitizers.cmake)
endif()

# Every generated header. Libraries wait for all of them, so none lists its own.
add_custom_target(AutodiffHeaders)

# Ends a directory's mlir_tablegen calls.
macro(add_autodiff_headers name)
  add_public_tablegen_target(${name})
  add_dependencies(AutodiffHeaders ${name})
endmacro()

# Gives a target MLIR, the generated headers and the shared precompiled header.
function(autodiff_use_mlir target)
  add_dependencies(${target} AutodiffHeaders)
  target_link_libraries(${target} PUBLIC MLIR LLVM)
  target_precompile_headers(${target} REUSE_FROM AutodiffPrecompiled)
  # A precompiled header serves only code built with its own flags.
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${target} PRIVATE -fPIC)
endfunction()

include(cmake/Layers.cmake)

# add_autodiff_tool(name sources...)
function(add_autodiff_tool name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE AutodiffToolSupport)
  autodiff_use_mlir(${name})
endfunction()

add_subdirectory(include/autodiff)
add_subdirectory(lib)
add_subdirectory(python/mlir_autodiff)
add_subdirectory(tools)
add_subdirectory(tools/bundle EXCLUDE_FROM_ALL)
if(AUTODIFF_INSTALL)
  include(cmake/Install.cmake)
endif()
if(AUTODIFF_BUILD_TESTS)
  add_subdirectory(test)
endif()
