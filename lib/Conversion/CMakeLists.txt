# What the conversions share.
add_autodiff_layer(AutodiffConversion
  KnownExtents.cpp
  MergeSort.cpp
  NestBuilder.cpp

  DEPENDS Kernel/Analysis Transforms
)

add_subdirectory(AutodiffToKernel)
add_subdirectory(ExpandLibrary)
add_subdirectory(KernelToLinalg)
add_subdirectory(UpstreamToKernel)
