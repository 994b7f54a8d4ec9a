set(LLVM_TARGET_DEFINITIONS Passes.td)
mlir_tablegen(Passes.h.inc -gen-pass-decls -name AutodiffConversion)
add_autodiff_headers(AutodiffConversionHeaders)
