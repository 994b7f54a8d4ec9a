add_subdirectory(Support)
add_subdirectory(autodiff-opt)
add_subdirectory(autodiff-run EXCLUDE_FROM_ALL)
add_subdirectory(benchmark)
