# The folders of lib/ are layers. Each is a library, and includes only the layers that it declares.

# add_autodiff_layer(Target sources... [DEPENDS layers...])
#
# Compiles the current folder into libAutodiff. A layer is named by its folder, such as `Kernel/IR`.
# Dependencies are transitive.
function(add_autodiff_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" DEPENDS)
  add_library(${name} OBJECT ${ARG_UNPARSED_ARGUMENTS})
  autodiff_use_mlir(${name})
  add_dependencies(${name} AutodiffLayerCheck)
  target_sources(Autodiff PRIVATE $<TARGET_OBJECTS:${name}>)
  autodiff_declare_layer(${ARG_DEPENDS})
endfunction()

# Records the current folder as a layer that may include the layers in ARGN, and all that those may.
function(autodiff_declare_layer)
  file(RELATIVE_PATH layer ${PROJECT_SOURCE_DIR}/lib ${CMAKE_CURRENT_SOURCE_DIR})
  get_property(earlier GLOBAL PROPERTY AUTODIFF_LAYERS)
  set(allowed ${layer})
  foreach(dependency ${ARGN})
    if(NOT dependency IN_LIST earlier)
      message(FATAL_ERROR "${layer} depends on ${dependency}, which is not an earlier layer")
    endif()
    get_property(inherited GLOBAL PROPERTY AUTODIFF_ALLOWED_${dependency})
    list(APPEND allowed ${inherited})
  endforeach()
  list(REMOVE_DUPLICATES allowed)
  set_property(GLOBAL APPEND PROPERTY AUTODIFF_LAYERS ${layer})
  set_property(GLOBAL PROPERTY AUTODIFF_ALLOWED_${layer} ${allowed})
endfunction()

# Adds the target that runs CheckLayers.cmake. Call it after the last layer.
function(add_autodiff_layer_check)
  get_property(layers GLOBAL PROPERTY AUTODIFF_LAYERS)
  set(table "set(layers ${layers})\n")
  foreach(layer ${layers})
    get_property(allowed GLOBAL PROPERTY AUTODIFF_ALLOWED_${layer})
    string(APPEND table "set(allowed_${layer} ${allowed})\n")
  endforeach()
  file(CONFIGURE OUTPUT LayerTable.cmake CONTENT "${table}")
  set(table_file ${CMAKE_CURRENT_BINARY_DIR}/LayerTable.cmake)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckLayers.cmake)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h
       ${PROJECT_SOURCE_DIR}/include/autodiff/*.h ${PROJECT_SOURCE_DIR}/include/autodiff/*.td)
  add_custom_command(OUTPUT layers.checked
    COMMAND ${CMAKE_COMMAND} -D ROOT=${PROJECT_SOURCE_DIR} -D TABLE=${table_file} -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch layers.checked
    DEPENDS ${script} ${table_file} ${sources}
    COMMENT "Checking the includes between layers"
  )
  add_custom_target(AutodiffLayerCheck DEPENDS layers.checked)
endfunction()
