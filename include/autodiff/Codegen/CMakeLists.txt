set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name AutodiffCodegen)
add_autodiff_headers(AutodiffCodegenHeaders)

add_subdirectory(Math)
