file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(AutodiffPrecompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(AutodiffPrecompiled PRIVATE Precompiled.h)

add_subdirectory(IR)
add_subdirectory(Kernel)
add_subdirectory(Runtime)
add_subdirectory(Upstream)
add_subdirectory(Conversion)
add_subdirectory(Codegen)

add_subdirectory(Pipelines)
add_subdirectory(Execution)
