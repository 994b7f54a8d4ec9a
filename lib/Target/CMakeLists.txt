add_subdirectory(Host)
add_subdirectory(CPU)
add_subdirectory(GPU)
add_subdirectory(Upstream)
