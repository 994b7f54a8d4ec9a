add_subdirectory(autodiff-opt)
