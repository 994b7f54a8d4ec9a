find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(AUTODIFF_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# add_suite(target folder [lit options...])
function(add_suite target folder)
  add_custom_target(${target}
    COMMAND Python3::Interpreter ${AUTODIFF_LIT} -sv ${ARGN} ${CMAKE_CURRENT_BINARY_DIR}/${folder}
    USES_TERMINAL
  )
  add_dependencies(${target} AutodiffDifferentiation AutodiffPlugin AutodiffRuntimeShared autodiff-compile autodiff-lsp-server
                   autodiff-opt autodiff-run autodiff-support-table)
endfunction()

add_suite(check-autodiff .)
add_suite(check-autodiff-consumers Consumers)
add_suite(check-autodiff-frameworks Frameworks)
add_suite(check-autodiff-distribution Distribution -j1)
add_subdirectory(Fuzz)
add_subdirectory(Runtime)

# The tests build these examples outside. Here they only get what clang-tidy needs.
add_subdirectory(../docs/examples/cpp example EXCLUDE_FROM_ALL)
add_custom_target(example-headers ALL DEPENDS PlanarHeaders ToyHeaders)
add_executable(gradient-only-example EXCLUDE_FROM_ALL ../docs/examples/gradient_only/differentiate.cpp)
target_link_libraries(gradient-only-example PRIVATE Autodiff::Differentiation)
