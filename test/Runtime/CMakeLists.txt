foreach(name contraction-test direct-test quota-test runtime-test tasks-test)
  add_executable(${name} ${name}.cpp)
  target_compile_options(${name} PRIVATE -O2)
  target_link_libraries(${name} PRIVATE AutodiffRuntime)
  add_dependencies(check-autodiff ${name})
endforeach()
target_link_options(tasks-test PRIVATE LINKER:--wrap=autodiffRtLaunch)

# It needs nothing else built, which suits ThreadSanitizer.
add_custom_target(check-autodiff-runtime COMMAND runtime-test COMMAND contraction-test USES_TERMINAL)
