set(LLVM_TARGET_DEFINITIONS Base.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=autodiff)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=autodiff)

set(LLVM_TARGET_DEFINITIONS Interfaces.td)
mlir_tablegen(Interfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Interfaces.cpp.inc -gen-op-interface-defs)

foreach(family Complex Elementwise Gradient LinearAlgebra Random Reduction Shape Sparse)
  set(LLVM_TARGET_DEFINITIONS ${family}Ops.td)
  mlir_tablegen(${family}Ops.h.inc -gen-op-decls)
  mlir_tablegen(${family}Ops.cpp.inc -gen-op-defs)
endforeach()
add_autodiff_headers(AutodiffIRHeaders)
