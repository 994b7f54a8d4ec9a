file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
add_library(AutodiffPrecompiled OBJECT ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp)
target_precompile_headers(AutodiffPrecompiled PRIVATE Precompiled.h)

# add_shared_library(Name ExportedName objects...)
function(add_shared_library name exported)
  add_library(${name} SHARED ${ARGN})
  add_library(Autodiff::${exported} ALIAS ${name})
  set_target_properties(${name} PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR} EXPORT_NAME ${exported})
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_include_directories(${name} SYSTEM INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
    "$<BUILD_INTERFACE:${LLVM_INCLUDE_DIRS};${MLIR_INCLUDE_DIRS}>"
  )
  target_link_libraries(${name} PUBLIC MLIR LLVM)
  # Binding its own calls at once spares every start of a tool that work.
  target_link_options(${name} PRIVATE LINKER:-Bsymbolic-functions,--no-undefined)
endfunction()

# Everything. Each layer adds its objects.
add_shared_library(Autodiff Autodiff $<TARGET_OBJECTS:AutodiffRuntime>)
target_link_libraries(Autodiff PRIVATE AutodiffRuntime)

# A layer may depend only on those above it in this list.
foreach(folder Runtime Support IR Analysis Transforms Utils Batching Raising Differentiation Rules
               TransformOps Import Kernel Conversion Target Pipelines Execution IO Emulator CAPI Plugin)
  add_subdirectory(${folder})
endforeach()
add_autodiff_layer_check()

# For a compiler that wants only the gradient. It is a part of libAutodiff, not a dependency of it, so
# that `-lAutodiff` stays enough.
set(gradient_layers Support IR Analysis Transforms Utils Batching Raising DifferentiationObjects
                    Rules RulesUpstream TransformOps)
list(TRANSFORM gradient_layers REPLACE ".+" "$<TARGET_OBJECTS:Autodiff\\0>")
add_shared_library(AutodiffDifferentiation Differentiation ${gradient_layers})

if(AUTODIFF_SANITIZE STREQUAL address)
  # These hold the parsers, through which libFuzzer must see its way.
  foreach(name AutodiffIO AutodiffIR)
    target_compile_options(${name} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
  endforeach()
endif()
