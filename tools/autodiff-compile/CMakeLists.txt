# Every generated header starts with the runtime's own.
set(runtime_header ${PROJECT_SOURCE_DIR}/include/autodiff/Runtime/Runtime.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${runtime_header})
file(READ ${runtime_header} runtime_text)
file(CONFIGURE OUTPUT RuntimeText.inc CONTENT "R\"header(@runtime_text@)header\"" @ONLY)

add_autodiff_tool(autodiff-compile autodiff-compile.cpp Header.cpp)
target_include_directories(autodiff-compile PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
if(TARGET AutodiffRuntimeAArch64)
  add_dependencies(autodiff-compile AutodiffRuntimeAArch64)
endif()
