add_subdirectory(IR)
add_subdirectory(Conversion)
add_subdirectory(Differentiation)
add_subdirectory(Kernel)
