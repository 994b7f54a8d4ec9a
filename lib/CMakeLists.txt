file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(AutodiffPrecompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(AutodiffPrecompiled PRIVATE Precompiled.h)

add_library(Autodiff SHARED $<TARGET_OBJECTS:AutodiffRuntime>)
add_library(Autodiff::Autodiff ALIAS Autodiff)
set_target_properties(Autodiff PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR})
target_compile_features(Autodiff PUBLIC cxx_std_20)
target_include_directories(Autodiff SYSTEM INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>"
)
target_link_libraries(Autodiff PUBLIC MLIR LLVM PRIVATE AutodiffRuntime)
# Binding its own calls at once spares every start of a tool that work.
target_link_options(Autodiff PRIVATE LINKER:-Bsymbolic-functions,--no-undefined)

add_subdirectory(IR)
add_subdirectory(Kernel)
add_subdirectory(Runtime)
add_subdirectory(Upstream)
add_subdirectory(Differentiation)
add_subdirectory(Rules)
add_subdirectory(Import)
add_subdirectory(Conversion)
add_subdirectory(Codegen)

add_subdirectory(Pipelines)
add_subdirectory(Execution)
add_subdirectory(Emulator)
add_subdirectory(CAPI)
add_subdirectory(Plugin)

if(AUTODIFF_SANITIZE STREQUAL address)
  # These hold the parsers, through which libFuzzer must see its way.
  foreach(name AutodiffExecution AutodiffIR)
    target_compile_options(${name} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
endif()
