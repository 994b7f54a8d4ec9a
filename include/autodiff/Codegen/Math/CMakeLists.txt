set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name AutodiffMath)
add_autodiff_headers(AutodiffMathHeaders)
