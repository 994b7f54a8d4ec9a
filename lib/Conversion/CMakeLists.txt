# The conversions share the header that declares their passes.
autodiff_declare_layer()

add_subdirectory(AutodiffToKernel)
add_subdirectory(KernelToLinalg)
add_subdirectory(UpstreamToKernel)
