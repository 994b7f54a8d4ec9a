add_subdirectory(Conversion)
add_subdirectory(Kernel)
