set(LLVM_TARGET_DEFINITIONS Base.td)
mlir_tablegen(Dialect.h.inc -gen-dialect-decls -dialect=autodiff)
mlir_tablegen(Dialect.cpp.inc -gen-dialect-defs -dialect=autodiff)

set(LLVM_TARGET_DEFINITIONS Attributes.td)
mlir_tablegen(Enums.h.inc -gen-enum-decls)
mlir_tablegen(Enums.cpp.inc -gen-enum-defs)
mlir_tablegen(Attributes.h.inc -gen-attrdef-decls -attrdefs-dialect=autodiff)
mlir_tablegen(Attributes.cpp.inc -gen-attrdef-defs -attrdefs-dialect=autodiff)

set(LLVM_TARGET_DEFINITIONS Types.td)
mlir_tablegen(Types.h.inc -gen-typedef-decls -typedefs-dialect=autodiff)
mlir_tablegen(Types.cpp.inc -gen-typedef-defs -typedefs-dialect=autodiff)

set(LLVM_TARGET_DEFINITIONS Interfaces.td)
mlir_tablegen(Interfaces.h.inc -gen-op-interface-decls)
mlir_tablegen(Interfaces.cpp.inc -gen-op-interface-defs)

set(LLVM_TARGET_DEFINITIONS TypeInterfaces.td)
mlir_tablegen(TypeInterfaces.h.inc -gen-type-interface-decls)
mlir_tablegen(TypeInterfaces.cpp.inc -gen-type-interface-defs)

foreach(family Complex Elementwise Factorization Fourier Gradient LinearAlgebra Network Random
               Reduction Sequence Shape Sparse Sparsity Special Spectral Statistics Window)
  set(LLVM_TARGET_DEFINITIONS ${family}Ops.td)
  mlir_tablegen(${family}Ops.h.inc -gen-op-decls)
  mlir_tablegen(${family}Ops.cpp.inc -gen-op-defs)
endforeach()
add_autodiff_headers(AutodiffIRHeaders)
