# This ships inside users' libraries, so it needs neither LLVM nor the C++ library.
add_compile_options($<IF:$<BOOL:${AUTODIFF_SANITIZE}>,-O1,-O3>)
add_compile_options(-fno-rtti -fno-math-errno -ffunction-sections -fdata-sections)
# A program links only the objects that it uses.
set(CMAKE_UNITY_BUILD OFF)
set(sources
  Arena.cpp
  BFloat.cpp
  Call.cpp
  Collectives.cpp
  Contraction/BFloatProducts.cpp
  Contraction/Contract.cpp
  Contraction/Epilogue.cpp
  Contraction/Gemm.cpp
  Contraction/Loops.cpp
  Contraction/Relayout.cpp
  Contraction/SmallProducts.cpp
  Contraction/Stream.cpp
  Contraction/Winograd.cpp
  Cores.cpp
  Device/Blas.cpp
  Device/Device.cpp
  Device/Driver.cpp
  Device/Entries.cpp
  Device/Fourier.cpp
  Device/Launches.cpp
  Device/Memory.cpp
  Device/Nccl.cpp
  Device/Packing.cpp
  Device/Products.cpp
  Device/Queue.cpp
  Device/Solvers.cpp
  Direct/Analysis.cpp
  Direct/Ordering.cpp
  Direct/Solvers.cpp
  Hosts.cpp
  Launcher.cpp
  Mpi.cpp
  Numeric/Decompositions.cpp
  Numeric/Lapack.cpp
  Numeric/Numeric.cpp
  Runtime.cpp
  Scatters.cpp
  SmallLaunches.cpp
  Sorting.cpp
  Sparsity/Colouring.cpp
  Sparsity/Products.cpp
  Sparsity/Sets.cpp
  Sparsity/Sparsity.cpp
  Strides.cpp
  ThreadPool.cpp
)
# These are compiled once for each instruction set.
set(kernels Contraction/Kernels.cpp Contraction/WinogradTiles.cpp Numeric/Factorizations.cpp
            Numeric/Fourier.cpp Numeric/Spectral.cpp SortingNetwork.cpp)

# The ordering of SuiteSparse's AMD goes into the archive, so that users need not link it.
find_path(AMD_INCLUDE_DIR amd.h PATH_SUFFIXES suitesparse REQUIRED)
find_library(AMD_ARCHIVE libamd.a REQUIRED)

# The runtime has one kernel of its own, which Packing.cpp includes in both forms.
set(packing ${CMAKE_CURRENT_SOURCE_DIR}/Device/Packing.ll)
set(images ${CMAKE_CURRENT_BINARY_DIR}/Packing.bc ${CMAKE_CURRENT_BINARY_DIR}/Packing.ptx)
add_custom_command(OUTPUT ${images}
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/opt ${packing} -o Packing.bc
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/opt -passes=loop-unroll,instcombine,sroa,instcombine ${packing} -o Packing.optimized.bc
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llc -mcpu=sm_80 -mattr=+ptx78 Packing.optimized.bc -o Packing.ptx
  DEPENDS ${packing}
)
add_custom_target(AutodiffRuntimeImages DEPENDS ${images})
set_source_files_properties(Device/Packing.cpp PROPERTIES OBJECT_DEPENDS "${images}"
  COMPILE_DEFINITIONS AUTODIFF_IMAGES="${CMAKE_CURRENT_BINARY_DIR}")

# add_runtime(Name libamd.a flags...)
function(add_runtime name amd)
  add_custom_command(OUTPUT ${name}Amd.o
    COMMAND ${CMAKE_C_COMPILER} ${ARGN} -r -nostdlib -u amd_2 ${amd} -o ${name}Amd.o
    DEPENDS ${amd}
    COMMENT "Extracting the ordering from ${amd}"
  )
  add_library(${name} STATIC ${sources} ${kernels} ${CMAKE_CURRENT_BINARY_DIR}/${name}Amd.o)
  add_dependencies(${name} AutodiffRuntimeImages)
  target_compile_definitions(${name} PRIVATE AUTODIFF_INSTRUCTION_SET=kPortable)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${AMD_INCLUDE_DIR})
endfunction()

add_runtime(AutodiffRuntime ${AMD_ARCHIVE})
add_library(Autodiff::Runtime ALIAS AutodiffRuntime)
set_target_properties(AutodiffRuntime PROPERTIES EXPORT_NAME Runtime)
target_include_directories(AutodiffRuntime INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)

find_package(Threads REQUIRED)
target_link_libraries(AutodiffRuntime PUBLIC Threads::Threads m ${CMAKE_DL_LIBS})

if(AUTODIFF_AARCH64_AMD)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang OR AUTODIFF_SANITIZE)
    message(FATAL_ERROR "AUTODIFF_AARCH64_AMD needs Clang, and no sanitizer")
  endif()
  add_runtime(AutodiffRuntimeAArch64 ${AUTODIFF_AARCH64_AMD} --target=aarch64-linux-gnu)
  set_target_properties(AutodiffRuntimeAArch64 PROPERTIES OUTPUT_NAME AutodiffRuntime EXPORT_COMPILE_COMMANDS OFF
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_ARCHIVE_OUTPUT_DIRECTORY}/aarch64-linux-gnu)
endif()

# add_instruction_set(Name flags...) compiles the kernels once more, as `kName`.
function(add_instruction_set name)
  add_library(AutodiffKernels${name} OBJECT ${kernels})
  target_compile_definitions(AutodiffKernels${name} PRIVATE AUTODIFF_INSTRUCTION_SET=k${name})
  target_compile_options(AutodiffKernels${name} PRIVATE ${ARGN})
  target_sources(AutodiffRuntime PRIVATE $<TARGET_OBJECTS:AutodiffKernels${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(Avx2 -mavx2 -mfma)
  add_instruction_set(Avx512 -mavx512f -mfma)
endif()

# For code that another back end has compiled.
add_library(AutodiffRuntimeShared SHARED $<TARGET_OBJECTS:AutodiffRuntime>)
set_target_properties(AutodiffRuntimeShared PROPERTIES OUTPUT_NAME AutodiffRuntime LINKER_LANGUAGE CXX)
target_link_libraries(AutodiffRuntimeShared PRIVATE AutodiffRuntime)

autodiff_declare_layer()
