find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_program(AUTODIFF_LIT NAMES lit llvm-lit HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

add_custom_target(check-autodiff
  COMMAND Python3::Interpreter ${AUTODIFF_LIT} -sv ${CMAKE_CURRENT_BINARY_DIR}
  USES_TERMINAL
)
add_dependencies(check-autodiff
  autodiff-compile
  autodiff-opt
  autodiff-run
  autodiff-support-table
)
add_subdirectory(Runtime)
