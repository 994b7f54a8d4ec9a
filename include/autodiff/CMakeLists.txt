add_subdirectory(IR)

# generate(Folder/File.td Output.inc flags...) makes `autodiff/Folder/Output.inc`.
macro(generate source output)
  set(LLVM_TARGET_DEFINITIONS ${source})
  cmake_path(GET LLVM_TARGET_DEFINITIONS PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  mlir_tablegen(${folder}/${output} ${ARGN})
endmacro()

foreach(layer Analysis Batching Differentiation Support Transforms)
  generate(${layer}/Interfaces.td Interfaces.h.inc -gen-op-interface-decls)
  generate(${layer}/Interfaces.td Interfaces.cpp.inc -gen-op-interface-defs)
endforeach()

foreach(layer Conversion Differentiation Import Kernel/Buffers Kernel/Math Kernel/Transforms
              Raising Target/CPU Target/GPU Target/Host Target/Upstream Transforms)
  string(REPLACE / "" group Autodiff${layer})
  generate(${layer}/Passes.td Passes.h.inc -gen-pass-decls -name ${group})
endforeach()

generate(TransformOps/TransformOps.td TransformOps.h.inc -gen-op-decls)
generate(TransformOps/TransformOps.td TransformOps.cpp.inc -gen-op-defs)

generate(Import/TMTensor.td TMTensorDialect.h.inc -gen-dialect-decls -dialect=tm_tensor)
generate(Import/TMTensor.td TMTensorDialect.cpp.inc -gen-dialect-defs -dialect=tm_tensor)
generate(Import/TMTensor.td TMTensor.h.inc -gen-op-decls)
generate(Import/TMTensor.td TMTensor.cpp.inc -gen-op-defs)

generate(Kernel/IR/KernelOps.td KernelDialect.h.inc -gen-dialect-decls -dialect=ad_kernel)
generate(Kernel/IR/KernelOps.td KernelDialect.cpp.inc -gen-dialect-defs -dialect=ad_kernel)
generate(Kernel/IR/KernelOps.td KernelOps.h.inc -gen-op-decls)
generate(Kernel/IR/KernelOps.td KernelOps.cpp.inc -gen-op-defs)
add_autodiff_headers(AutodiffLayerHeaders)

# forward_header(Old.h New.h...) keeps a released header working after it has moved.
function(forward_header old)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"autodiff/\\0\"\n")
  list(JOIN ARGN "" includes)
  file(CONFIGURE OUTPUT ${old} CONTENT "// This header has moved.\n${includes}")
endfunction()

forward_header(Differentiation/Extents.h Analysis/Extents.h)
forward_header(Differentiation/Ranks.h Transforms/Ranks.h)
forward_header(Differentiation/Val.h Utils/Val.h)
forward_header(Execution/ArrayIO.h IO/ArrayIO.h)
forward_header(Execution/GradientCheck.h IO/GradientCheck.h)
forward_header(Execution/SparseArrays.h Execution/Parameter.h IO/ArrayIO.h)
forward_header(Upstream/Decompose.h Support/Decompose.h Transforms/DeadCode.h)
foreach(name GenericBuilder Indexing Resources Structured)
  forward_header(Upstream/${name}.h Support/${name}.h)
endforeach()
