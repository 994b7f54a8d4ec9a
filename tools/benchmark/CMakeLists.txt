add_executable(gemm-benchmark EXCLUDE_FROM_ALL gemm-benchmark.cpp)
target_link_libraries(gemm-benchmark PRIVATE AutodiffRuntime)
