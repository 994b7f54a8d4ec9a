add_autodiff_layer(AutodiffTransformOps
  TransformOps.cpp

  DEPENDS Differentiation
)

# With assertions, upstream's header calls a function that a release build of libMLIR lacks.
if(NOT LLVM_ENABLE_ASSERTIONS)
  target_compile_definitions(AutodiffTransformOps PRIVATE NDEBUG)
  set_target_properties(AutodiffTransformOps PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
